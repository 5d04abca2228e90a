//! The examples that people copy: they load, and they fit the schema.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::User;
use crate::triggers_schema;

#[test]
fn every_yaml_block_in_the_manual_loads_without_a_warning() {
    for (page, block) in blocks() {
        let user = user_with_the_variables_of(&block);
        let mut complaints = readings(&block)
            .into_iter()
            .map(|file| complaints_about(&user, &file));
        let first = complaints.next().unwrap();
        assert!(
            first.is_empty() || complaints.any(|it| it.is_empty()),
            "{}:\n{block}\n{first:#?}",
            page.display()
        );
    }
}

#[test]
fn every_example_fits_the_schema() {
    let examples = files_in("examples", "yml").into_iter().map(|file| {
        let text = fs::read_to_string(&file).unwrap();
        (file, text)
    });
    let schema = schema();
    for (file, text) in examples.chain(blocks()) {
        let value = parse(&readings(&text)[0]);
        let faults: Vec<_> = schema
            .iter_errors(&value)
            .map(|it| it.to_string())
            .collect();
        assert!(faults.is_empty(), "{}: {faults:#?}", file.display());
    }
}

#[test]
fn the_schema_refuses_an_unknown_key_and_an_unknown_word() {
    let schema = schema();
    let fits = |key: &str, value: &str| {
        schema.is_valid(&json!({"triggers": [{"id": "app", "provider": "generic", key: value}]}))
    };
    assert!(fits("mode", "full"));
    assert!(!fits("mood", "full") && !fits("mode", "fool"));
}

#[test]
fn the_schema_takes_only_known_providers_forges_and_phases() {
    let schema = schema();
    let fits = |provider: &str, forge: &str, phase: &str| {
        schema.is_valid(&json!({"triggers": [{
            "id": "app", "provider": provider, "source": {"forge": forge}, "phases": {phase: {}},
        }]}))
    };
    assert!(fits("gitea_queue_poll", "gitea", "rootCause"));
    assert!(!fits("manual", "gitea", "rootCause"));
    assert!(!fits("gitea_queue_poll", "gitte", "rootCause"));
    assert!(!fits("gitea_queue_poll", "gitea", "workflow"));
}

fn schema() -> jsonschema::Validator {
    jsonschema::validator_for(&triggers_schema()).unwrap()
}

fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let files = entries.map(|entry| entry.unwrap().path());
    files
        .filter(|file| file.extension().is_some_and(|it| it == extension))
        .collect()
}

/// Every fenced block of YAML in the README and the docs, with its page.
fn blocks() -> Vec<(PathBuf, String)> {
    let mut blocks = Vec::new();
    for page in [files_in("..", "md"), files_in("../docs", "md")].concat() {
        let text = fs::read_to_string(&page).unwrap();
        for rest in text.split("```yaml\n").skip(1) {
            blocks.push((page.clone(), rest.split_once("```").unwrap().0.to_owned()));
        }
    }
    assert!(!blocks.is_empty());
    blocks
}

/// The whole files that a block may stand for. Loose keys are put in triggers of several kinds.
fn readings(block: &str) -> Vec<String> {
    let keys = match parse(block) {
        Value::Object(keys) if keys.contains_key("triggers") => return vec![block.to_owned()],
        Value::Object(keys) => keys,
        list => return vec![json!({"triggers": list}).to_string()],
    };
    let source = json!({"repo": "acme/app", "token": "$GITHUB_TOKEN"});
    let minimal = [
        json!({"provider": "github_queue_poll", "source": source}),
        json!({"provider": "generic", "workflowId": "wr.mr-review"}),
        json!({"provider": "schedule", "cron": "0 3 * * *", "goal": "Tidy up"}),
        json!({"provider": "grooming", "cron": "0 3 * * *"}),
    ];
    let file = |mut trigger: Value| {
        trigger["id"] = json!("app");
        trigger["workspacePath"] = json!("~/src/app");
        trigger.as_object_mut().unwrap().extend(keys.clone());
        json!({"triggers": [trigger]}).to_string()
    };
    minimal.map(file).into()
}

fn parse(yaml: &str) -> Value {
    let options = serde_saphyr::options! { strict_booleans: true, };
    serde_saphyr::from_str_with_options(yaml, options).unwrap()
}

fn user_with_the_variables_of(block: &str) -> User {
    let ends_name = |letter: char| !letter.is_ascii_uppercase() && letter != '_';
    let named = block
        .split('$')
        .skip(1)
        .filter_map(|rest| rest.trim_start_matches('{').split(ends_name).next());
    named
        .chain(["OPENAI_API_KEY", "GEMINI_API_KEY", "BEDROCK_API_KEY"])
        .filter(|name| !matches!(*name, "" | "HOME"))
        .fold(User::new(), |user, name| user.with(name, "hush-example"))
}

/// An example's paths are the reader's own, so they need not exist here.
fn complaints_about(user: &User, file: &str) -> Vec<String> {
    let diagnostics = user
        .parse(file)
        .map_or_else(|error| error.diagnostics, |config| config.warnings);
    let messages = diagnostics.into_iter().map(|it| it.message);
    messages
        .filter(|it| !it.contains("which does not exist"))
        .collect()
}
