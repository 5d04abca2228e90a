//! Standard and parallel steps, and the steps that they add after themselves.

use super::compiler::{Compiler, Site};
use crate::Contract;
use crate::assessment::Assessment;
use crate::definition::{Audit, OutputContract, StepDefinition, Verification};
use crate::markdown::{paragraphs, section};
use crate::plan::{Output, Step};

impl Compiler<'_> {
    /// The steps that one written step, other than a loop, stands for.
    pub(super) fn expand(&mut self, written: &StepDefinition, site: Site<'_>) -> Vec<Step> {
        let sources = [
            written.prompt.is_some(),
            written.prompt_blocks.is_some(),
            written.template_call.is_some(),
            written.template_id.is_some(),
            !written.parallel_delegations.is_empty(),
        ];
        if sources.into_iter().filter(|&present| present).count() != 1 {
            self.error(
                site.pointer,
                "a step needs exactly one of `prompt`, `promptBlocks` and `templateCall`",
            );
            return Vec::new();
        }
        let mut steps = match written.call() {
            Some((template_id, arguments)) => self.inject(written, template_id, arguments, site),
            None => vec![self.step(written, site)],
        };
        for added in added_steps(written) {
            steps.push(self.step(&added, site));
        }
        steps
    }

    fn step(&mut self, written: &StepDefinition, site: Site<'_>) -> Step {
        self.claim_id(&written.id, site);
        self.check_unique(
            &site.at("promptFragments"),
            written.prompt_fragments.iter().map(|fragment| &fragment.id),
        );
        self.step_count += 1;
        let instructions = match &written.prompt_blocks {
            Some(blocks) => Some(self.render_blocks(blocks, &site.at("promptBlocks"))),
            None => written.prompt.clone(),
        };
        let notes_optional = written
            .notes_optional
            .or(site.enclosing.and_then(|repeat| repeat.notes_optional))
            .unwrap_or(written.output_contract.is_some());
        let mut step = Step {
            id: written.id.clone(),
            title: written.title.clone(),
            position: self.step_count,
            injected_from: site.routine.map(|routine| routine.id.clone()),
            condition: written.run_condition.clone(),
            role: written.agent_role.clone(),
            model_tier: written.model_tier.or(self.definition.model_tier),
            prompt: paragraphs([
                instructions,
                section("Guidance", &written.guidance),
                self.functions(written, site),
            ]),
            fragments: written.prompt_fragments.clone(),
            delegations: written.parallel_delegations.clone(),
            notes_required: !notes_optional,
            output: written
                .output_contract
                .as_ref()
                .and_then(|contract| self.output(contract, site)),
            assessments: self.assessments(written, site),
            consequences: written.assessment_consequences.clone(),
            criteria: written.validation_criteria.clone(),
            gate: written.require_confirmation.0.clone(),
        };
        self.check_consequences(&step, site);
        self.bind_step(&mut step, site);
        step
    }

    fn output(&mut self, written: &OutputContract, site: Site<'_>) -> Option<Output> {
        let contract = Contract::from_reference(&written.contract_ref);
        if contract.is_none() {
            self.error(
                site.at("outputContract/contractRef"),
                format!("there is no contract `{}`", written.contract_ref),
            );
        }
        Some(Output {
            contract: contract?,
            required: written.required.unwrap_or(true),
        })
    }

    fn assessments(&mut self, written: &StepDefinition, site: Site<'_>) -> Vec<Assessment> {
        let definition = self.definition;
        let from_routine = site
            .routine
            .into_iter()
            .flat_map(|routine| &routine.assessments);
        let declared: Vec<&Assessment> = from_routine.chain(&definition.assessments).collect();
        let mut found = Vec::new();
        for (index, id) in written.assessment_refs.iter().enumerate() {
            match declared
                .iter()
                .copied()
                .find(|assessment| assessment.id == *id)
            {
                Some(assessment) => found.push(assessment.clone()),
                None => self.error(
                    site.at(&format!("assessmentRefs/{index}")),
                    format!("the assessment `{id}` is not declared in `assessments`"),
                ),
            }
        }
        found
    }

    fn check_consequences(&mut self, step: &Step, site: Site<'_>) {
        for (index, consequence) in step.consequences.iter().enumerate() {
            let pointer = site.at(&format!("assessmentConsequences/{index}/when"));
            let trigger = &consequence.when;
            if !step
                .assessments
                .iter()
                .any(|assessment| assessment.can_fire(trigger))
            {
                let level = &trigger.any_equals_level;
                self.error(pointer, format!("no assessment in `assessmentRefs` fits this rule and has the level `{level}`"));
            } else if step.consequences[..index]
                .iter()
                .any(|earlier| earlier.when == *trigger)
            {
                self.error(pointer, "an earlier consequence has the same `when`");
            }
        }
    }
}

fn added_steps(written: &StepDefinition) -> Vec<StepDefinition> {
    let added = |suffix: &str, prompt: String| StepDefinition {
        id: format!("{}__{suffix}", written.id),
        title: format!("{} ({suffix})", written.title),
        run_condition: written.run_condition.clone(),
        notes_optional: Some(true),
        prompt: Some(prompt),
        ..StepDefinition::default()
    };
    let verification = written
        .verification
        .as_ref()
        .map(|settings| added("verification", verification_prompt(settings)));
    let audit = written
        .audit
        .as_ref()
        .map(|settings| added("audit", audit_prompt(settings)));
    let synthesis = written.synthesis.as_ref().map(|settings| {
        let default = "Bring the delegated results together, and settle where they disagree.";
        StepDefinition {
            output_contract: settings.output_contract.clone(),
            ..added(
                "synthesis",
                settings.prompt.as_deref().unwrap_or(default).to_owned(),
            )
        }
    });
    [verification, audit, synthesis]
        .into_iter()
        .flatten()
        .collect()
}

fn verification_prompt(Verification { command, prompt }: &Verification) -> String {
    let default =
        "Check that the previous step's work does what it should, and fix it if it does not.";
    let command = command
        .as_ref()
        .map(|command| format!("Run this, and go on only once it passes:\n```sh\n{command}\n```"));
    paragraphs([
        Some(prompt.as_deref().unwrap_or(default).to_owned()),
        command,
    ])
}

fn audit_prompt(Audit { prompt, rubric }: &Audit) -> String {
    let default =
        "Audit the previous step's work as if someone else had done it, and fix what falls short.";
    paragraphs([
        Some(prompt.as_deref().unwrap_or(default).to_owned()),
        section("Rubric", rubric),
    ])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::{Session, step};

    #[test]
    fn verification_and_audit_follow_their_step() {
        let fields = json!({"verification": {"command": "make test"}, "audit": {"rubric": ["No dead code"]}});
        let steps = Session::of(json!([step("build", fields)]), json!({})).finish();
        let ids: Vec<&str> = steps.iter().map(|step| step.id.as_str()).collect();
        assert_eq!(ids, ["build", "build__verification", "build__audit"]);
        assert!(steps[1].prompt.contains("make test"));
        assert!(steps[2].prompt.contains("- No dead code"));
    }
}
