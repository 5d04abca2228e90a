//! A review's verdict, and the audits that its findings call for.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use worktrain_config::Phase;
use worktrain_workflows::Contract;

use super::pattern;
use crate::domain::Handoff;
use crate::ports::LineNote;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    /// `clean`, `minor` or `blocking`.
    pub name: String,
    pub summary: String,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    pub summary: String,
    pub category: Option<String>,
    pub file: Option<String>,
    pub line: Option<u64>,
    pub remedy: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    Nit,
    Minor,
    Major,
    Critical,
}

impl Verdict {
    pub fn in_handoff(handoff: &Handoff) -> Option<Self> {
        let artifact = handoff.artifact(Contract::ReviewVerdict)?;
        let text = |object: &Value, key: &str| object[key].as_str().map(str::to_owned);
        // The contract leaves a finding's place and remedy open, so a wrong type drops only those.
        let finding = |finding: &Value| {
            Some(Finding {
                severity: Severity::deserialize(&finding["severity"]).ok()?,
                summary: text(finding, "summary")?,
                category: text(finding, "findingCategory"),
                file: text(finding, "file"),
                line: finding["startLine"].as_u64().or(finding["line"].as_u64()),
                remedy: text(finding, "remediation"),
            })
        };
        Some(Self {
            name: text(artifact, "verdict")?,
            summary: text(artifact, "summary")?,
            findings: artifact["findings"]
                .as_array()?
                .iter()
                .map(finding)
                .collect::<Option<_>>()?,
        })
    }

    pub fn worst(&self) -> Option<Severity> {
        self.findings.iter().map(|finding| finding.severity).max()
    }

    /// The findings that are on lines which `patch` shows, each worded by `publish`.
    pub fn line_notes(&self, patch: &str, publish: impl Fn(&str) -> String) -> Vec<LineNote> {
        let note = |finding: &Finding| {
            let (path, line) = (finding.file.clone()?, finding.line?);
            is_in_patch(patch, &path, line).then(|| LineNote {
                path,
                line,
                body: publish(&finding.to_string()),
            })
        };
        self.findings.iter().filter_map(note).collect()
    }

    pub fn is_blocking(&self) -> bool {
        self.name == "blocking"
    }
}

/// In the order in which they run.
pub fn audits_for(verdicts: [&Verdict; 2]) -> Vec<Phase> {
    let findings = verdicts.into_iter().flat_map(|verdict| &verdict.findings);
    let wanted: HashSet<_> = findings
        .filter(|finding| finding.severity == Severity::Critical)
        .map(|finding| match finding.category.as_deref() {
            Some("architecture" | "design") => Phase::ArchitectureAudit,
            Some("ux") => Phase::Ux,
            _ => Phase::ProductionAudit,
        })
        .collect();
    let order = [Phase::ProductionAudit, Phase::ArchitectureAudit, Phase::Ux];
    order
        .into_iter()
        .filter(|audit| wanted.contains(audit))
        .collect()
}

/// A forge refuses a whole review if one of its notes is on a line that the diff does not show.
pub fn is_in_patch(patch: &str, file: &str, line: u64) -> bool {
    let mut is_in_file = false;
    patch.lines().any(|row| {
        if let Some(path) = row.strip_prefix("+++ ") {
            is_in_file = path.trim_end().strip_prefix("b/") == Some(file);
        }
        let hunk = is_in_file
            .then(|| pattern!(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@").captures(row))
            .flatten();
        hunk.is_some_and(|hunk| {
            let number = |group| {
                hunk.get(group)
                    .and_then(|it| it.as_str().parse::<u64>().ok())
            };
            number(1).is_some_and(|start| {
                (start..start.saturating_add(number(2).unwrap_or(1))).contains(&line)
            })
        })
    })
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Verdict: {}. {}", self.name, self.summary)?;
        self.findings
            .iter()
            .try_for_each(|finding| write!(formatter, "\n- {finding}"))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = format!("{:?}", self.severity).to_lowercase();
        let place = self.file.as_ref().map(|file| match self.line {
            Some(line) => format!("{file}:{line}"),
            None => file.clone(),
        });
        let tags: Vec<_> = [Some(severity), self.category.clone(), place]
            .into_iter()
            .flatten()
            .collect();
        write!(formatter, "({}) {}", tags.join(", "), self.summary)?;
        self.remedy
            .iter()
            .try_for_each(|remedy| write!(formatter, " Remedy: {remedy}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(findings: &[(Severity, &str)]) -> Verdict {
        let finding = |(severity, category): &(Severity, &str)| Finding {
            severity: *severity,
            summary: String::new(),
            category: Some((*category).to_owned()),
            file: None,
            line: None,
            remedy: None,
        };
        Verdict {
            name: "blocking".into(),
            summary: String::new(),
            findings: findings.iter().map(finding).collect(),
        }
    }

    #[test]
    fn both_reviews_critical_findings_choose_the_audits_in_a_fixed_order() {
        let first = verdict(&[
            (Severity::Critical, "ux"),
            (Severity::Major, "architecture"),
        ]);
        let second = verdict(&[(Severity::Critical, "testing")]);
        assert_eq!(
            audits_for([&first, &second]),
            [Phase::ProductionAudit, Phase::Ux]
        );
    }

    #[test]
    fn a_note_goes_only_on_a_line_that_the_diff_shows() {
        let patch = "--- a/a.rs\n+++ b/a.rs\n@@ -3,2 +3,3 @@\n x\n+y\n z\n--- /dev/null\n+++ b/b.rs\n@@ -0,0 +1 @@\n+w\n";
        assert!(is_in_patch(patch, "a.rs", 5) && is_in_patch(patch, "b.rs", 1));
        assert!(!is_in_patch(patch, "a.rs", 6) && !is_in_patch(patch, "a.rs", 1));
    }
}
