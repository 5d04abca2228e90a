//! Secret detection and redaction.

use std::fmt;

use serde::Deserialize;
use serde_json::Value;

use super::secret_rules::RuleMatcher;
use crate::domain::run::Run;
use crate::policy::pattern;

/// A shorter value is a placeholder, and would match ordinary text.
const MIN_SECRET_BYTES: usize = 8;

#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        Self(
            values
                .into_iter()
                .filter(|value| value.len() >= MIN_SECRET_BYTES)
                .collect(),
        )
    }

    pub fn redact(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| {
            text.replace(secret, "[redacted]")
        })
    }

    pub fn redact_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item)),
            Value::Object(fields) => fields
                .values_mut()
                .for_each(|field| self.redact_json(field)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// Redacts every string of a run, because people paste tokens into issues and comments.
    ///
    /// It works on the serialised run, so a new field is covered without a change here.
    pub(crate) fn redact_run(&self, run: Run) -> Run {
        let Some(mut json) = self.json_with_secret(&run) else {
            return run;
        };
        let mut redacted = run.clone();
        for pointer in self.pointers_to_secrets(&json, "") {
            let mut candidate = json.clone();
            if let Some(text) = candidate.pointer_mut(&pointer) {
                self.redact_json(text);
            }
            // A weak secret may be part of an enum variant's name, which must stay as it is.
            if let Ok(valid) = Run::deserialize(&candidate) {
                (json, redacted) = (candidate, valid);
            }
        }
        // A weak secret may also be part of an identifier, which must still name the same thing.
        redacted.id = run.id;
        redacted.trigger = run.trigger;
        redacted.repository = run.repository;
        redacted.job = run.job;
        redacted.task.origin = run.task.origin;
        redacted.task.labels = run.task.labels;
        redacted.work.branch = run.work.branch;
        redacted.progress_comment = run.progress_comment;
        redacted
    }

    /// The run as JSON, if it holds a secret. Most runs hold none, and cost one search of their text.
    fn json_with_secret(&self, run: &Run) -> Option<Value> {
        // A run that cannot be serialised cannot be stored either, and the store reports that.
        let text = serde_json::to_string(run).ok()?;
        let has_secret = self.0.iter().any(|secret| {
            let quoted = Value::from(secret.as_str()).to_string();
            text.contains(&quoted[1..quoted.len() - 1])
        });
        has_secret.then(|| serde_json::to_value(run).ok())?
    }

    /// The JSON pointers of the strings that hold a secret. `at` is the pointer of `value`.
    fn pointers_to_secrets(&self, value: &Value, at: &str) -> Vec<String> {
        let below = |key: &str, child: &Value| {
            let key = key.replace('~', "~0").replace('/', "~1");
            self.pointers_to_secrets(child, &format!("{at}/{key}"))
        };
        match value {
            Value::String(text) if self.occurs_in(text) => vec![at.to_owned()],
            Value::Array(items) => items
                .iter()
                .enumerate()
                .flat_map(|(index, item)| below(&index.to_string(), item))
                .collect(),
            Value::Object(fields) => fields
                .iter()
                .flat_map(|(key, field)| below(key, field))
                .collect(),
            Value::String(_) | Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
        }
    }

    pub(crate) fn occurs_in(&self, text: &str) -> bool {
        self.found_in(text).next().is_some()
    }

    pub(crate) fn found_in(&self, text: &str) -> impl Iterator<Item = &String> {
        self.0.iter().filter(move |secret| text.contains(*secret))
    }

    /// Redacts the daemon's secrets, and anything that the secret scan would report.
    pub(crate) fn redact_for_public(&self, text: &str) -> String {
        let text = self.redact(text);
        let text = secret_patterns().iter().fold(text, |text, (_, regex)| {
            regex.replace_all(&text, "[redacted]").into_owned()
        });
        let rules = RuleMatcher::new();
        let redact_line = |line| {
            let found = rules.secrets_in("", line);
            let values = found.map(|(_, value)| String::from_utf8_lossy(value).into_owned());
            Secrets::new(values).redact(line)
        };
        text.split_inclusive('\n').map(redact_line).collect()
    }

    /// The kind of secret in a line, and never its value.
    pub(crate) fn kind_in(&self, line: &str) -> Option<&'static str> {
        if self.occurs_in(line) {
            return Some("one of the daemon's own secrets");
        }
        let is_real = |regex: &regex::Regex| {
            regex
                .find_iter(line)
                .any(|it| !it.as_str().ends_with("EXAMPLE"))
        };
        secret_patterns()
            .into_iter()
            .find(|(_, regex)| is_real(regex))
            .map(|(kind, _)| kind)
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Secrets({})", self.0.len())
    }
}

/// The most common formats. Unlike those in `secret_rules`, they also apply to lock files.
fn secret_patterns() -> [(&'static str, &'static regex::Regex); 8] {
    [
        (
            "a GitHub token",
            pattern!(
                r"gh[pousr]_[A-Za-z0-9]{36,}|ghs_[0-9]+_[A-Za-z0-9_.-]{36,}|github_pat_[A-Za-z0-9_]{40,}"
            ),
        ),
        ("a GitLab token", pattern!(r"glpat-[A-Za-z0-9_-]{20,}")),
        (
            "a model provider's key",
            pattern!(r"(?-u:\b)sk-(?:(?:ant|proj)-[A-Za-z0-9_-]{20,}|[A-Za-z0-9]{40,})"),
        ),
        (
            "an AWS key",
            pattern!(r"(?-u:\b)(?:AKIA|ASIA)[0-9A-Z]{16}(?-u:\b)"),
        ),
        ("a Google key", pattern!(r"(?-u:\b)AIza[A-Za-z0-9_-]{35}")),
        (
            "a Slack token",
            pattern!(r"xox[abprs]-[0-9]+-[A-Za-z0-9-]{10,}"),
        ),
        (
            "an npm or Stripe token",
            pattern!(r"(?-u:\b)(?:npm_[A-Za-z0-9]{36}|[sr]k_live_[A-Za-z0-9]{20,})"),
        ),
        (
            "a private key",
            pattern!(concat!(
                r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----",
                r"(?:[A-Za-z0-9+/=\s]*-----END [A-Z ]*PRIVATE KEY(?: BLOCK)?-----)?"
            )),
        ),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Job, Origin, Task};
    use crate::policy::samples::at;

    #[test]
    fn any_text_of_a_run_is_redacted_but_no_identifier_or_variant() {
        let secrets = Secrets::new([r#"can"ary-1"#, "worktrain", "Pipeline"].map(str::to_owned));
        let task = Task::new("Pipeline", "", Origin::Operator);
        let mut run = Run::new("worktrain", "acme/worktrain", Job::Pipeline, task, at(0));
        run.work.spec = Some(r#"Use can"ary-1."#.to_owned());
        run.task.context.insert("a/b".into(), "worktrain".into());

        let mut expected = run.clone();
        expected.task.title = "[redacted]".to_owned();
        expected.work.spec = Some("Use [redacted].".to_owned());
        expected
            .task
            .context
            .insert("a/b".into(), "[redacted]".into());
        assert_eq!(secrets.redact_run(run), expected);
    }

    #[test]
    fn public_text_loses_a_token_that_only_the_scans_rules_know() {
        let token = format!("shpat_{}", "0123456789abcdef".repeat(2));
        let text = format!("é\r\nlogin with {token} failed\n");
        assert_eq!(
            Secrets::default().redact_for_public(&text),
            "é\r\nlogin with [redacted] failed\n"
        );
    }

    #[test]
    fn a_secret_is_detected_by_its_pattern_or_its_value() {
        let secrets = Secrets::new(["plain-canary".to_owned(), "x".to_owned()]);
        assert_eq!(
            secrets.kind_in(&format!("token = ghp_{}", "a1".repeat(18))),
            Some("a GitHub token")
        );
        assert!(secrets.kind_in("key: plain-canary").is_some());
        assert_eq!(
            secrets.kind_in("x = 'ghp_short' # task-runner, AKIAIOSFODNN7EXAMPLE"),
            None
        );
        assert_eq!(secrets.redact("x plain-canary"), "x [redacted]");
    }
}
