//! The input, the progress and the result of a remote effect, which the store keeps as JSON.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use worktrain_config::{Agent, Phase, Trigger};

use crate::domain::run::{CheckFailure, CommandResult, EffectId, Parked, ReviewFocus, StepFailure};
use crate::domain::{SessionEnd, SessionSettings};
use crate::policy::pipeline::{EffectResult, Event};
use crate::ports::Checkout;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A remote effect is replaced when its request changes. The worker reads the rest from the store.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RemoteRequest {
    version: String,
    /// A digest, because a command may hold a secret.
    settings: String,
    pub session: Option<SessionSettings>,
    pub setup: Option<Setup>,
}

/// The worker's part of `Effect::Prepare`, whose run may have no branch yet.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub checkout: Checkout,
    pub publishes_cache: bool,
}

impl RemoteRequest {
    pub fn new(trigger: &Trigger, session: Option<SessionSettings>, setup: Option<Setup>) -> Self {
        Self {
            version: VERSION.to_owned(),
            settings: shared_settings(trigger),
            session,
            setup,
        }
    }

    /// The error completes a sentence whose subject is the worker.
    pub fn accept(input: &str, trigger: &Trigger) -> Result<Self, String> {
        let unreadable = |error: serde_json::Error| format!("cannot read the request: {error}");
        let value: Value = serde_json::from_str(input).map_err(unreadable)?;
        let version = value["version"].as_str().unwrap_or_default();
        if version != VERSION {
            return Err(format!(
                "runs WorkTrain {VERSION}, and the daemon runs {version}"
            ));
        }
        let mut request: Self = serde_json::from_value(value).map_err(unreadable)?;
        if request.settings != shared_settings(trigger) {
            let reason = "has other `setup`, `checks`, `services`, time limit, path patterns or \
                          network than the daemon; give it the daemon's triggers.yml, and send \
                          it SIGHUP";
            return Err(reason.to_owned());
        }
        if let Some(session) = &mut request.session {
            use_own_addresses(session, trigger)?;
        }
        Ok(request)
    }
}

/// A worker's key goes only to an address that its own settings name for that provider.
fn use_own_addresses(session: &mut SessionSettings, trigger: &Trigger) -> Result<(), String> {
    let agents = [&mut session.agent, &mut session.judge].into_iter();
    let built_in = agents.filter(|agent| agent.external.is_none());
    for model in built_in.flat_map(Agent::models_mut) {
        let phases = Phase::ALL.into_iter();
        let nearest = phases
            .flat_map(|phase| trigger.phase(phase).agent.models())
            .filter(|own| own.provider == model.provider)
            .min_by_key(|own| (own.base_url != model.base_url, own.name != model.name));
        let own = nearest.ok_or_else(|| {
            let provider = model.provider;
            format!("has no model of {provider}; give it the daemon's triggers.yml")
        })?;
        model.base_url.clone_from(&own.base_url);
    }
    Ok(())
}

/// The digest of the settings that a worker's copy must share with the daemon: those that decide
/// whether a commit passes, and what commands may reach.
fn shared_settings(trigger: &Trigger) -> String {
    let (verification, sandbox) = (&trigger.verification, &trigger.sandbox);
    digest(&json!([
        verification.fingerprint(),
        verification.check_timeout,
        sandbox.network,
        sandbox.allow_hosts,
    ]))
}

pub(crate) fn digest(value: &Value) -> String {
    format!("{:x}", Sha256::digest(value.to_string()))
}

/// The events that an effect sends to its coordinator.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum RemoteEvent {
    Resumed,
    ModelUsed(String),
    StepFailed(StepFailure),
    Crashed(String),
}

impl RemoteEvent {
    /// `None` for an event that no effect sends.
    pub fn of(event: Event) -> Option<Self> {
        match event {
            Event::Resumed => Some(Self::Resumed),
            Event::ModelUsed(model) => Some(Self::ModelUsed(model)),
            Event::StepFailed { failure, .. } => Some(Self::StepFailed(failure)),
            Event::Crashed { reason } => Some(Self::Crashed(reason)),
            _ => None,
        }
    }

    pub fn into_event(self, id: EffectId) -> Event {
        match self {
            Self::Resumed => Event::Resumed,
            Self::ModelUsed(model) => Event::ModelUsed(model),
            Self::StepFailed(failure) => Event::StepFailed { id, failure },
            Self::Crashed(reason) => Event::Crashed { reason },
        }
    }
}

/// How a worker's attempt ended.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RemoteReport {
    pub events: Vec<RemoteEvent>,
    pub result: Result<RemoteResult, RemoteError>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum RemoteError {
    Transient {
        reason: String,
        retry_after: Option<Duration>,
    },
    Permanent(String),
    /// The worker may not perform the effect, and another may.
    Refused(String),
    /// The checkpoints build on commits that the base branch no longer has.
    MissingCommits,
}

/// The results that a remote effect can have.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum RemoteResult {
    Done,
    WorktreeLost,
    SetupFailed(String),
    SessionEnded(SessionEnd),
    SessionParked(Parked),
    ReviewersEnded(Vec<(ReviewFocus, SessionEnd)>),
    ChecksPassed(Vec<String>),
    CheckFailed(CheckFailure),
    CommandRan(CommandResult),
    TestsProbed(Vec<String>),
}

impl TryFrom<EffectResult> for RemoteResult {
    type Error = RemoteError;

    fn try_from(result: EffectResult) -> Result<Self, RemoteError> {
        Ok(match result {
            EffectResult::Done => Self::Done,
            EffectResult::WorktreeLost => Self::WorktreeLost,
            EffectResult::SetupFailed { reason } => Self::SetupFailed(reason),
            EffectResult::SessionEnded(end) => Self::SessionEnded(end),
            EffectResult::SessionParked(parked) => Self::SessionParked(parked),
            EffectResult::ReviewersEnded(ends) => Self::ReviewersEnded(ends),
            EffectResult::ChecksPassed { flaky } => Self::ChecksPassed(flaky),
            EffectResult::CheckFailed(failure) => Self::CheckFailed(failure),
            EffectResult::CommandRan(result) => Self::CommandRan(result),
            EffectResult::TestsProbed { not_run } => Self::TestsProbed(not_run),
            _ => {
                let reason = "the effect's result cannot be sent to the daemon";
                return Err(RemoteError::Permanent(reason.to_owned()));
            }
        })
    }
}

impl From<RemoteResult> for EffectResult {
    fn from(result: RemoteResult) -> Self {
        match result {
            RemoteResult::Done => Self::Done,
            RemoteResult::WorktreeLost => Self::WorktreeLost,
            RemoteResult::SetupFailed(reason) => Self::SetupFailed { reason },
            RemoteResult::SessionEnded(end) => Self::SessionEnded(end),
            RemoteResult::SessionParked(parked) => Self::SessionParked(parked),
            RemoteResult::ReviewersEnded(ends) => Self::ReviewersEnded(ends),
            RemoteResult::ChecksPassed(flaky) => Self::ChecksPassed { flaky },
            RemoteResult::CheckFailed(failure) => Self::CheckFailed(failure),
            RemoteResult::CommandRan(result) => Self::CommandRan(result),
            RemoteResult::TestsProbed(not_run) => Self::TestsProbed { not_run },
        }
    }
}

#[cfg(test)]
mod tests {
    use worktrain_config::{ModelProvider, NetworkAccess};

    use super::*;
    use crate::policy::samples;
    use crate::policy::session::settings;

    #[test]
    fn a_worker_refuses_another_version_or_other_settings() {
        let trigger = samples::trigger("");
        let input = serde_json::to_string(&RemoteRequest::new(&trigger, None, None)).unwrap();
        assert!(RemoteRequest::accept(&input, &trigger).is_ok());

        let older = RemoteRequest::accept(r#"{"version": "0.0.1"}"#, &trigger);
        assert!(older.unwrap_err().contains("the daemon runs 0.0.1"));
        let changes: [fn(&mut Trigger); 4] = [
            |it| it.verification.checks.push("true".to_owned()),
            |it| it.verification.check_timeout *= 2,
            |it| it.sandbox.network = NetworkAccess::Open,
            |it| it.sandbox.allow_hosts.push("example.com".parse().unwrap()),
        ];
        for change in changes {
            let mut copy = trigger.clone();
            change(&mut copy);
            let refusal = RemoteRequest::accept(&input, &copy).unwrap_err();
            assert!(refusal.contains("the daemon's triggers.yml"));
        }

        let mut session = settings::resolve(&trigger, Phase::Coding, None);
        let accept = |session: &SessionSettings| {
            let request = RemoteRequest::new(&trigger, Some(session.clone()), None);
            RemoteRequest::accept(&serde_json::to_string(&request).unwrap(), &trigger)
        };
        session.agent.model.name = "another-model".to_owned();
        session.agent.model.base_url = "http://model.invalid/".parse().unwrap();
        let model = accept(&session).unwrap().session.unwrap().agent.model;
        let own = &trigger.phase(Phase::Coding).agent.model;
        assert_eq!(model.name, "another-model");
        assert_eq!(model.base_url, own.base_url);
        session.judge.model.provider = ModelProvider::Bedrock;
        assert!(accept(&session).unwrap_err().contains("has no model of"));
    }
}
