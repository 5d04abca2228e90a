//! Warnings about a workflow that compiles, but may not do what its author meant.

use std::collections::{BTreeSet, HashSet};

use crate::compile::Compiled;
use crate::condition::Condition;
use crate::plan::{Driver, Loop, Node, Plan, Step};
use crate::problem::Fault;
use crate::template;

/// The variables that the daemon starts sessions with.
const PROVIDED: [&str; 7] = [
    "goal",
    "is_autonomous",
    "workspacePath",
    "triggerSource",
    "parentSessionId",
    "taskComplexity",
    "reviewDepth",
];

/// The tools that the daemon gives to sessions.
const TOOLS: [&str; 9] = [
    "complete_step",
    "Bash",
    "Read",
    "Write",
    "Edit",
    "Glob",
    "Grep",
    "spawn_agent",
    "report_issue",
];

pub(crate) fn warnings(compiled: &Compiled, workflow_exists: impl Fn(&str) -> bool) -> Vec<Fault> {
    let prose = prose(&compiled.plan);
    // Only a model sets a variable, so one that no prose names is one that nothing sets.
    let words = prose.split(|character: char| !character.is_alphanumeric() && character != '_');
    let named: HashSet<&str> = words.chain(PROVIDED).collect();
    let is_set = |name: &str| {
        named.contains(name) || (name.contains(['-', '.', ' ']) && prose.contains(name))
    };
    let warning = |id: &str, message: String| {
        Fault::warning(
            compiled.pointers.get(id).cloned().unwrap_or_default(),
            message,
        )
    };
    let unset = |id: &str, name: &str| {
        warning(
            id,
            format!(
                "`{id}` reads the variable `{name}`, which nothing sets; ask for it in an earlier step, or name it in `preconditions`"
            ),
        )
    };

    let mut warnings = compiled.warnings.clone();
    for node in &compiled.plan.nodes {
        let locals = node.as_loop().map(set_by_loop).unwrap_or_default();
        let is_unset = |name: &&str| !is_set(name) && !locals.contains(name);
        if let Some(repeat) = node.as_loop() {
            warnings.extend(
                read_by_loop(repeat)
                    .into_iter()
                    .filter(is_unset)
                    .map(|name| unset(&repeat.id, name)),
            );
        }
        for step in node.steps() {
            warnings.extend(
                read_by_step(step)
                    .into_iter()
                    .filter(is_unset)
                    .map(|name| unset(&step.id, name)),
            );
            for rule in step
                .delegations
                .iter()
                .filter(|rule| !workflow_exists(&rule.workflow_id))
            {
                let message = format!(
                    "`{}` delegates to `{}`, which is not a known workflow",
                    step.id, rule.workflow_id
                );
                warnings.push(warning(&step.id, message));
            }
            for tool in unknown_tools(step) {
                let message = format!(
                    "`{}` allows `{tool}`, which is not a tool; the tools are {}",
                    step.id,
                    TOOLS.join(", ")
                );
                warnings.push(warning(&step.id, message));
            }
        }
    }
    warnings
}

fn unknown_tools(step: &Step) -> BTreeSet<&str> {
    step.delegations
        .iter()
        .flat_map(|rule| rule.allowed_tools.iter().flatten())
        .map(String::as_str)
        .filter(|tool| !TOOLS.contains(tool))
        .collect()
}

fn prose(plan: &Plan) -> String {
    let texts = plan
        .nodes
        .iter()
        .flat_map(Node::steps)
        .flat_map(Step::templates);
    let texts = texts.chain([plan.preamble.as_str(), plan.description.as_str()]);
    texts
        .map(template::without_variables)
        .collect::<Vec<_>>()
        .join("\n")
}

fn read_by_step(step: &Step) -> BTreeSet<&str> {
    let mut conditions: Vec<&Condition> = step.condition.iter().collect();
    conditions.extend(step.gate.iter().filter_map(|gate| gate.condition.as_ref()));
    conditions.extend(
        step.fragments
            .iter()
            .filter_map(|fragment| fragment.when.as_ref()),
    );
    conditions.extend(
        step.delegations
            .iter()
            .filter_map(|rule| rule.run_condition.as_ref()),
    );
    let shown = step
        .templates()
        .into_iter()
        .flat_map(template::variables)
        .filter_map(|path| path.split('.').next());
    let mapped = step
        .delegations
        .iter()
        .flat_map(|rule| rule.context_mapping.keys())
        .map(String::as_str);
    conditions
        .into_iter()
        .flat_map(Condition::variables)
        .chain(shown)
        .chain(mapped)
        .collect()
}

fn read_by_loop(repeat: &Loop) -> BTreeSet<&str> {
    let driving = match &repeat.driver {
        Driver::Decision | Driver::Times(_) => Vec::new(),
        Driver::While(condition) | Driver::Until(condition) => condition.variables(),
        Driver::Counted(key) => vec![key.as_str()],
        Driver::Each(items) => vec![items.key.as_str()],
    };
    repeat
        .condition
        .iter()
        .flat_map(Condition::variables)
        .chain(driving)
        .collect()
}

fn set_by_loop(repeat: &Loop) -> Vec<&str> {
    let mut names = vec![repeat.iteration_variable.as_str()];
    if let Driver::Each(items) = &repeat.driver {
        names.extend([items.item_variable.as_str(), items.index_variable.as_str()]);
    }
    names
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{compile_with, document, repeat, step};

    #[test]
    fn only_a_variable_that_nothing_sets_is_reported() {
        let plan = step("plan", json!({"prompt": "For {{goal}}, set `slices`."}));
        let build = step(
            "build",
            json!({"prompt": "{{currentItem.name}} {{curentIndex}}"}),
        );
        let each = repeat(
            "each",
            json!({"type": "forEach", "items": "slices"}),
            json!([build]),
        );
        let compiled =
            compile_with(&document(json!([plan, each]), json!({})), &Value::Null).unwrap();
        let found = warnings(&compiled, |_| true);
        assert_eq!(found.len(), 1, "{found:?}");
        assert_eq!(found[0].pointer, "/steps/1/body/0");
        assert!(found[0].message.contains("`curentIndex`"));
    }

    #[test]
    fn an_allowed_tool_that_does_not_exist_is_reported() {
        let rule = json!({"workflowId": "other", "allowedTools": ["Read", "bash"]});
        let fan =
            json!({"id": "fan", "title": "Fan", "type": "parallel", "parallelDelegations": [rule]});
        let compiled = compile_with(&document(json!([fan]), json!({})), &Value::Null).unwrap();
        let found = warnings(&compiled, |_| true);
        assert_eq!(found.len(), 1, "{found:?}");
        assert!(found[0].message.contains("`bash`") && found[0].message.contains("Bash, Read"));
    }
}
