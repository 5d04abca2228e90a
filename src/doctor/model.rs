//! Asks each model for one token.

use std::sync::Arc;
use std::time::Duration;

use worktrain_actors::domain::Message;
use worktrain_actors::ports::{Model, ModelError, Prompt};
use worktrain_config::{ModelSettings, Phase, Trigger};

use super::Finding;
use crate::model::Vendors;

const PATIENCE: Duration = Duration::from_secs(60);

/// Each of them once. An external agent brings its own.
pub fn in_use(triggers: &[Arc<Trigger>]) -> Vec<&ModelSettings> {
    let mut models: Vec<&ModelSettings> = Vec::new();
    for trigger in triggers {
        let agents = Phase::ALL.map(|phase| &trigger.phase(phase).agent);
        let built_in = agents.into_iter().filter(|agent| agent.external.is_none());
        for model in built_in.flat_map(|agent| [&agent.model].into_iter().chain(&agent.fallbacks)) {
            let is_known = models
                .iter()
                .any(|known| known.name == model.name && known.base_url == model.base_url);
            if !is_known {
                models.push(model);
            }
        }
    }
    models
}

pub async fn call(model: &ModelSettings) -> Finding {
    let settings = ModelSettings {
        max_output_tokens: 1,
        stall_timeout: model.stall_timeout.min(PATIENCE),
        ..model.clone()
    };
    let messages = [Message::User("Hi".to_owned())];
    let prompt = Prompt {
        system: "",
        tools: &[],
        messages: &messages,
    };
    let name = format!("{}/{}", model.vendor, model.name);
    match Vendors::new().reply(&settings, prompt).await {
        Ok(_) if model.price.is_some() => Finding::ok("model", format!("{name} answers")),
        Ok(_) => Finding::warning(
            "model",
            format!("{name} answers, but its price is unknown, so only limits in tokens bind"),
            "set `agentConfig.price`",
        ),
        Err(error) => explain(model, format!("{name}: {error}"), &error),
    }
}

fn explain(model: &ModelSettings, detail: String, error: &ModelError) -> Finding {
    match (error, model.vendor.key_variable()) {
        (ModelError::Refused(_), _) if model.aws.is_some() => Finding::failed(
            "model",
            detail,
            "see that `aws sts get-caller-identity` works, and that this identity may invoke the model",
        ),
        (ModelError::Refused(_), Some(variable)) => {
            let remedy = format!(
                "set {variable} in the home's .env to a key with credit, and check \
                 `agentConfig.model`"
            );
            Finding::failed("model", detail, &remedy)
        }
        (ModelError::Refused(_), None) => {
            Finding::failed("model", detail, "check `agentConfig.model`")
        }
        (ModelError::Unavailable { .. } | ModelError::Cut(_), _) => Finding::failed(
            "model",
            detail,
            "check the network and `agentConfig.baseUrl`, or try again later",
        ),
        (ModelError::Rejected(_) | ModelError::TooLong, _) => Finding::warning(
            "model",
            detail,
            "some models refuse a limit of one token; for any other cause, check `agentConfig`",
        ),
    }
}
