use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, Executor, Row, SqliteConnection};
use worktrain_actors::Run;
use worktrain_actors::domain::{Entry, RunSummary, SessionEnd, Task, ThreadCursors};

use super::rewrite::{BATCH_ROWS, Rule, apply};
use super::{MIGRATIONS, format_4};
use crate::adapters::store::columns::decode;
use crate::adapters::store::schema::migrate;

/// For each type, a `base` record of format 3 and its `cases`. A case's `old` values replace parts
/// of the base, and its `new` values are expected after the migration. The keys are JSON pointers.
fn samples() -> Value {
    serde_json::from_str(include_str!("format_3_samples.json")).unwrap()
}

/// The fields that a summary leaves out when they are null.
const OPTIONAL_SUMMARY_FIELDS: &[&str] = &[
    "issue",
    "wait_kind",
    "detail",
    "pull_request",
    "approval_target",
    "merge_requested_at",
    "reverted_by",
    "red_base",
];

fn assert_migrates<T: Serialize + DeserializeOwned>(
    samples: &Value,
    rules: &[Rule],
    optional_fields: &[&str],
) {
    for case in samples["cases"].as_array().unwrap() {
        let mut record = samples["base"].clone();
        for (pointer, old) in case["old"].as_object().unwrap() {
            *record.pointer_mut(pointer).unwrap() = old.clone();
        }
        apply(rules, &mut record);
        let decoded: T = serde_json::from_value(record.clone())
            .unwrap_or_else(|error| panic!("{error}: {record}"));
        let mut encoded = serde_json::to_value(decoded).unwrap();
        for field in optional_fields {
            let fields = encoded.as_object_mut().unwrap();
            fields.entry(*field).or_insert(Value::Null);
        }
        assert_no_field_is_lost(&record, &encoded);
        for (pointer, new) in case["new"].as_object().unwrap() {
            assert_eq!(encoded.pointer(pointer), Some(new), "{case}");
        }
    }
}

/// Serde ignores an unknown field, so a missed rename of an `Option` would decode as `None`.
fn assert_no_field_is_lost(migrated: &Value, encoded: &Value) {
    match migrated {
        Value::Object(fields) => {
            for (key, field) in fields {
                assert!(encoded.get(key).is_some(), "{key} is not in {encoded}");
                assert_no_field_is_lost(field, &encoded[key]);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                assert_no_field_is_lost(item, &encoded[index]);
            }
        }
        _ => assert_eq!(migrated, encoded),
    }
}

async fn store_of_version(version: usize, rows: &str) -> SqliteConnection {
    let mut store = SqliteConnection::connect("sqlite::memory:").await.unwrap();
    let schema: String = MIGRATIONS[..version].iter().map(|(sql, _)| *sql).collect();
    let script = format!("{schema} PRAGMA user_version = {version}; {rows}");
    store.execute(AssertSqlSafe(script)).await.unwrap();
    store
}

async fn texts(store: &mut SqliteConnection, query: &'static str) -> Vec<String> {
    sqlx::query_scalar(query).fetch_all(store).await.unwrap()
}

#[test]
fn every_effect_stage_fix_and_wait_of_format_3_decodes() {
    assert_migrates::<Run>(&samples()["run"], format_4::RUN, &[]);
    let summary = &samples()["summary"];
    assert_migrates::<RunSummary>(summary, format_4::SUMMARY, OPTIONAL_SUMMARY_FIELDS);
}

#[test]
fn every_entry_of_format_3_decodes() {
    assert_migrates::<Entry>(&samples()["entry"], format_4::ENTRY, &[]);
}

#[tokio::test]
async fn every_batch_is_rewritten_past_a_damaged_record_and_old_writers_are_refused() {
    let rows = format!(
        r#"INSERT INTO sessions (id, run, created_at, heading, ending)
           VALUES ('s', 'r', 0, '', '{{"format":1,"value":{{"Failed":{{"reason":"No."}}}}}}');
           INSERT INTO entries VALUES ('s', 0, 0, 'damaged');
           WITH RECURSIVE numbers (n) AS (
               SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 2 * {BATCH_ROWS}
           )
           INSERT INTO entries SELECT 's', n, 0, '{{"format":1,"value":"Overran"}}' FROM numbers;"#
    );
    let mut store = store_of_version(3, &rows).await;
    migrate(&mut store).await.unwrap();

    let query = "SELECT DISTINCT record FROM entries ORDER BY record";
    let entries = texts(&mut store, query).await;
    let rewritten = r#"{"format":2,"value":"OutputLimitReached"}"#;
    assert_eq!(entries, ["damaged", rewritten]);
    let endings = texts(&mut store, "SELECT ending FROM sessions").await;
    let ending: SessionEnd = decode(&endings[0]).unwrap();
    assert!(matches!(ending, SessionEnd::Failed { .. }));

    let old_write = r#"INSERT INTO entries VALUES ('s', -1, 0, '{"format":1,"value":"Overran"}')"#;
    let refusal = store.execute(old_write).await.unwrap_err().to_string();
    assert!(refusal.contains("newer version"), "{refusal}");
}

#[tokio::test]
async fn key_value_state_of_format_3_gets_its_new_keys_and_values() {
    let tally = json!({ "to_shape": [samples()["run"]["base"]["task"]] });
    let rows = format!(
        r#"INSERT INTO memos VALUES
           ('settling/r/0', '{{"last_event":3,"last_comment":9}}'),
           ('standstill/standstill/app', '{{}}'),
           ('tally/r/4', '{tally}');"#
    );
    let mut store = store_of_version(3, &rows).await;
    migrate(&mut store).await.unwrap();

    let keys = texts(&mut store, "SELECT name FROM memos ORDER BY name").await;
    let expected = [
        "outcome-cursors/r/0",
        "pause-state/standstill/app",
        "tally/r/4",
    ];
    assert_eq!(keys, expected);
    let values = texts(&mut store, "SELECT value FROM memos ORDER BY name").await;
    let cursors: ThreadCursors = serde_json::from_str(&values[0]).unwrap();
    assert!(cursors.issue_event < cursors.issue_comment);
    assert_eq!(cursors.issue_comment, cursors.pull_comment);
    let tally: Value = serde_json::from_str(&values[2]).unwrap();
    let task: Task = serde_json::from_value(tally["to_shape"][0].clone()).unwrap();
    assert_eq!(task.user_messages.len(), 1);
}

#[tokio::test]
async fn mcp_sessions_of_version_2_keep_their_workflows() {
    let rows = "INSERT INTO workflows VALUES ('both', 'shared');
                INSERT INTO mcp_workflows VALUES ('both', 'shared'), ('one', 'own');
                INSERT INTO mcp_sessions VALUES ('a', 'both', 0, 0, ''), ('b', 'one', 0, 0, '');
                INSERT INTO mcp_nodes (id, session, reached_at) VALUES (1, 'a', 0);";
    let mut store = store_of_version(2, rows).await;

    migrate(&mut store).await.unwrap();
    let later_step = "INSERT INTO mcp_nodes (id, session, reached_at) VALUES (2, 'b', 0)";
    store.execute(later_step).await.unwrap();

    let sessions = "SELECT pinned, tip FROM mcp_sessions JOIN workflows ON hash = workflow
                    ORDER BY id";
    let rows = store.fetch_all(sessions).await.unwrap();
    let found: Vec<(&str, i64)> = rows.iter().map(|row| (row.get(0), row.get(1))).collect();
    assert_eq!(found, [("shared", 1), ("own", 2)]);
}

#[tokio::test]
async fn runs_of_format_4_keep_their_spending() {
    let rows = "
        INSERT INTO runs (id, trigger_id, repository, subject, closed, ever_critical, for_inbox,
                          created_at, summary)
        VALUES ('free', '', '', '', 0, 0, 0, 0, '{}'), ('paid', '', '', '', 1, 0, 0, 0, '{}');
        INSERT INTO ledger VALUES ('run/paid', 1, 2, 3), ('session/paid', 7, 8, 9);";
    let mut store = store_of_version(4, rows).await;
    migrate(&mut store).await.unwrap();
    let spending = "SELECT concat_ws(' ', id, microdollars, tokens, unpriced_tokens)
                    FROM run_summaries ORDER BY id";
    assert_eq!(texts(&mut store, spending).await, ["free", "paid 1 2 3"]);
}
