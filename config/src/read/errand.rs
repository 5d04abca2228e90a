//! What a run of one workflow is told, and what follows it.

use std::collections::BTreeMap;
use std::path::Path;

use super::field::Field;
use super::section::Section;
use crate::diagnostic::Report;
use crate::payload::check_template;
use crate::{Diagnostic, Errand, OnComplete, RunOn};

/// For a schedule, whose runs have no payload.
pub(super) fn fixed(section: Section<'_>) -> Errand {
    let goal = section.read("goal", Field::text);
    Errand {
        goal: goal.unwrap_or_else(|| "Autonomous task".to_owned()),
        goal_template: None,
        context_mapping: BTreeMap::new(),
        callback_url: section.read("callbackUrl", Field::url),
        on_complete: section.read("onComplete", on_complete),
    }
}

pub(super) fn from_payload(section: Section<'_>) -> Errand {
    let usual_template = section
        .get("goal")
        .is_none()
        .then(|| "{{$.goal}}".to_owned());
    let mapping = section.section("contextMapping").fields();
    Errand {
        goal_template: section.read("goalTemplate", template).or(usual_template),
        context_mapping: mapping
            .filter_map(|field| Some((field.key.to_owned(), field.parsed()?)))
            .collect(),
        ..fixed(section)
    }
}

fn template(field: Field<'_>) -> Option<String> {
    let template = field.text()?;
    match check_template(&template) {
        Ok(()) => Some(template),
        Err(error) => field.refuse(format!("is wrong: {error}")),
    }
}

fn on_complete(field: Field<'_>) -> Option<OnComplete> {
    let section = field.section();
    Some(OnComplete {
        run_on: section
            .read("runOn", Field::keyword)
            .unwrap_or(RunOn::Success),
        goal: section.read("goal", Field::text),
        workflow_id: section.require("workflowId", "wr.mr-review")?.text()?,
    })
}

/// To YAML, ` #12` starts a comment. WorkRail kept it as text, and so would most people.
pub(super) fn warn_about_cut_goals(file: &Path, yaml: &str, report: &Report) {
    for (line, number) in yaml.lines().zip(1..) {
        let Some((key @ ("goal" | "goalTemplate"), value)) =
            line.trim_start_matches([' ', '-']).split_once(':')
        else {
            continue;
        };
        let is_plain = !value.trim_start().starts_with(['"', '\'', '|', '>', '#']);
        let comment = value.split_once(" #").map(|(_, comment)| comment);
        if is_plain && comment.is_some_and(|it| it.starts_with(|c: char| !c.is_whitespace())) {
            let message = format!("`{key}` ends at ` #`, which starts a comment; put it in quotes");
            report.warn(Diagnostic::new(message).at(file, number));
        }
    }
}
