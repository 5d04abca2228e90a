-- A copy of each run's account in the ledger. A lookup for each run made lists and reports grow
-- faster than the history. The triggers keep it exact, and no limit is checked against it.
ALTER TABLE runs ADD COLUMN microdollars BIGINT;
ALTER TABLE runs ADD COLUMN tokens BIGINT;
ALTER TABLE runs ADD COLUMN unpriced_tokens BIGINT;

UPDATE runs SET (microdollars, tokens, unpriced_tokens) = (
    SELECT microdollars, tokens, unpriced_tokens FROM ledger WHERE account = 'run/' || runs.id
);

CREATE TRIGGER runs_copy_new_account AFTER INSERT ON ledger WHEN NEW.account GLOB 'run/*'
BEGIN
    UPDATE runs
    SET microdollars = NEW.microdollars, tokens = NEW.tokens, unpriced_tokens = NEW.unpriced_tokens
    WHERE id = substr(NEW.account, length('run/') + 1);
END;

CREATE TRIGGER runs_copy_changed_account AFTER UPDATE ON ledger WHEN NEW.account GLOB 'run/*'
BEGIN
    UPDATE runs
    SET microdollars = NEW.microdollars, tokens = NEW.tokens, unpriced_tokens = NEW.unpriced_tokens
    WHERE id = substr(NEW.account, length('run/') + 1);
END;

DROP VIEW run_summaries;
CREATE VIEW run_summaries AS SELECT * FROM runs;

-- This covers a report's totals. Open runs are left out, since their spending still changes.
CREATE INDEX runs_by_ending ON runs (outcome, ended_at, microdollars, tokens, unpriced_tokens)
WHERE ended_at IS NOT NULL;
