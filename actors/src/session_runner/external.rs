//! The loop for an external agent. It performs the built-in loop's actions, but in place of a
//! model call it reads the agent's events and records them as replies.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::Utc;
use serde_json::Value;
use worktrain_config::{AgentLogin, ExternalAgent};

use super::agent_connection::{AgentConnection, TurnState, UsageDelta, UsageSource};
use super::agent_loop::{ActionResult, Agent, waiting_for_budget};
use super::gateway_meter::{GatewayMeter, Refusal};
use crate::domain::{Entry, Exceeded, Part, Spend, ToolCall, Usage};
use crate::policy::session::Stop;
use crate::policy::session::next_action::{NextAction, environment_failure, failure, over_budget};
use crate::policy::session::{external_prompt, images, tools};
use crate::policy::supervision::backoff;

use crate::policy::text::abridge;
use crate::ports::{AgentError, AgentEvent, ResumeFrom, StartOptions, WriteError};
use crate::telemetry;

/// Agents time out a tool call after a minute, so the agent is stopped during a slower call.
const TOOL_CALL_TIMEOUT: Duration = Duration::from_secs(45);
/// How much of a text, an input or an output of the agent's own is stored.
const MAX_STORED_BYTES: usize = 24_000;
/// How often an agent that exceeds a limit of the sandbox is told so and started again.
const MAX_LIMIT_RESTARTS: u32 = 3;
const CHECKPOINT_TOPIC: &str = "checkpoint:failed";

pub(super) async fn run(agent: Agent, program: ExternalAgent) -> Result<Stop, WriteError> {
    let mut session = ExternalLoop {
        meter: GatewayMeter::new(&agent),
        agent,
        program,
        connection: None,
        limit_restarts: 0,
    };
    let stop = loop {
        session.agent.update_status();
        let parked = match session.agent.next_action().await {
            NextAction::Stop(stop) => break stop,
            // The agent keeps its own context small.
            NextAction::AskModel | NextAction::Record(Entry::Compacted(_)) => {
                session.check_budget_and_listen().await?
            }
            NextAction::Record(entry @ Entry::Ended(_)) => session.end(entry).await?,
            NextAction::Record(entry) => session.agent.record(entry).await?,
            NextAction::Call(call) => session.call(&call).await?,
            NextAction::Delegate(delegations) => {
                session.close().await?;
                session.agent.delegate_step(delegations).await?
            }
        };
        if let Some(parked) = parked {
            break Stop::Parked(parked);
        }
    };
    session.close().await?;
    Ok(stop)
}

struct ExternalLoop {
    agent: Agent,
    program: ExternalAgent,
    meter: GatewayMeter,
    connection: Option<AgentConnection>,
    limit_restarts: u32,
}

impl ExternalLoop {
    async fn check_budget_and_listen(&mut self) -> ActionResult {
        if let Some(refusal) = self.meter.refusal() {
            return self.handle_refusal(refusal).await;
        }
        if let Some((model, amount)) = self.agent.conversation.gateway_calls.deferred.clone() {
            return self.check_deferred_call(model, amount).await;
        }
        if self.connection.is_some() && self.usage_source() == UsageSource::Gateway {
            return self.listen().await;
        }
        // Nothing is reserved for a call that does not pass the gateway, so a limit applies to such
        // calls only once it is exceeded.
        let zero_charge = self.agent.charge(self.program_name(), Spend::default());
        match self.agent.reserve(&zero_charge).await? {
            Ok(()) if self.connection.is_none() => self.start().await,
            Ok(()) => self.listen().await,
            Err(Exceeded::Run(limit)) => {
                let reason = format!("the agent has exceeded the run's budget of {limit}");
                let limit = self.agent.settings.spend_limit;
                self.end(over_budget(reason, limit, Spend::default())).await
            }
            Err(Exceeded::Day(cap)) => Ok(Some(waiting_for_budget(&cap))),
        }
    }

    async fn handle_refusal(&mut self, refusal: Refusal) -> ActionResult {
        match refusal {
            Refusal::Store(error) => Err(error),
            Refusal::OverLimit {
                exceeded: Exceeded::Run(limit),
                amount,
                ..
            } => {
                let ending = self.agent.call_over_budget(&limit, amount);
                self.end(ending).await
            }
            Refusal::OverLimit {
                exceeded: Exceeded::Day(cap),
                model,
                amount,
            } => {
                let entry = Entry::CallDeferred { model, amount };
                self.agent.record(entry).await?;
                Ok(Some(waiting_for_budget(&cap)))
            }
        }
    }

    /// Starting the agent only to refuse its call again would use up the session's time.
    async fn check_deferred_call(&mut self, model: String, amount: Spend) -> ActionResult {
        let charge = self.agent.charge(model, amount);
        match self.agent.reserve(&charge).await? {
            Ok(()) => {
                let (store, entry) = (&self.agent.deps.store, Entry::DeferralEnded);
                store.settle(&charge, Spend::default(), &entry).await?;
                self.agent.conversation.apply(entry);
                Ok(None)
            }
            Err(Exceeded::Run(limit)) => {
                let ending = self.agent.call_over_budget(&limit, amount);
                self.end(ending).await
            }
            Err(Exceeded::Day(cap)) => Ok(Some(waiting_for_budget(&cap))),
        }
    }

    /// An agent's reports include its calls through the gateway, so after one such call they would
    /// count it twice. A loaded conversation reports the calls of earlier attempts too.
    fn usage_source(&self) -> UsageSource {
        let had_calls = self.agent.conversation.gateway_calls.has_any;
        if self.meter.has_calls() || (had_calls && self.program.login == AgentLogin::Key) {
            UsageSource::Gateway
        } else {
            UsageSource::AgentReports
        }
    }

    async fn start(&mut self) -> ActionResult {
        let (deps, conversation) = (&self.agent.deps, &self.agent.conversation);
        // Before its first reply, the agent may never have seen the task.
        let id = conversation.reported_usage.conversation.as_deref();
        let id = id.filter(|_| conversation.turns > 0);
        let microdollars = conversation.reported_usage.microdollars;
        let mut served = self.agent.tools.clone();
        served.retain(|tool| tools::is_served(&tool.name));
        let start_options = StartOptions {
            agent: &self.program,
            effort: self.agent.settings.agent.effort,
            session: &conversation.input.id,
            worktree: deps.worktree.clone(),
            rights: external_prompt::rights(&self.agent.tool_kinds),
            tools: served,
            resume_from: id.map(|id| ResumeFrom { id, microdollars }),
            stall_timeout: self.agent.settings.agent.model.stall_timeout,
            meter: Arc::new(self.meter.clone()),
        };
        let started_at = Instant::now();
        let started = deps.agents.start(start_options).await;
        let session = match started {
            Ok(session) => session,
            Err(error) => return self.handle_error(&error, started_at.elapsed()).await,
        };
        while !session.accepts_images() && self.agent.conversation.has_images() {
            self.agent.record(Entry::ImagesDropped).await?;
        }
        let (prompt, unseen) = if session.is_loaded() {
            let conversation = &self.agent.conversation;
            let unseen = external_prompt::since_last_reply(conversation);
            (external_prompt::resumption(conversation), unseen)
        } else {
            let conversation = session.id().to_owned();
            self.agent
                .record(Entry::AgentStarted { conversation })
                .await?;
            let conversation = &self.agent.conversation;
            let unseen = conversation.messages.as_slice();
            (external_prompt::introduction(conversation), unseen)
        };
        let screenshots = external_prompt::screenshots(unseen);
        let messages_sent = self.agent.conversation.messages.len();
        self.connection = Some(AgentConnection::open(
            session,
            prompt,
            screenshots,
            messages_sent,
        ));
        Ok(None)
    }

    /// Returns once there may be another action to perform.
    async fn listen(&mut self) -> ActionResult {
        let source = self.usage_source();
        let Some(connection) = &mut self.connection else {
            return Ok(None);
        };
        if !connection.session.accepts_images() && self.agent.conversation.has_images() {
            return self.agent.record(Entry::ImagesDropped).await;
        }
        connection.send_new_messages(&self.agent.conversation.messages, source);
        let started_at = Instant::now();
        let received = loop {
            let received = tokio::select! {
                event = connection.session.next() => event,
                Ok(()) = self.agent.deps.user_messages.changed() => return Ok(None),
                () = self.meter.until_refused() => return Ok(None),
            };
            match received {
                Ok(AgentEvent::Text(text)) => connection.pending_text.push_str(&text),
                Ok(AgentEvent::Heartbeat) => {}
                other => break other,
            }
        };
        match received {
            Ok(event) => {
                let delta = connection.turn.take_usage(&event);
                self.record_usage(delta).await?;
                self.handle_event(event).await
            }
            Err(error) => self.handle_error(&error, started_at.elapsed()).await,
        }
    }

    async fn handle_event(&mut self, event: AgentEvent) -> ActionResult {
        let Some(AgentConnection { turn, .. }) = &mut self.connection else {
            return Ok(None);
        };
        let is_interrupted = matches!(turn.state, TurnState::Interrupted);
        match event {
            AgentEvent::ToolFinished { mut call, output } => {
                turn.actions += 1;
                telemetry::tool_call(&self.agent.conversation.input, Some(call.name.as_str()))
                    .finish(None);
                call.arguments = self.stored_arguments(&call.arguments);
                let warning = self.agent.deps.host.checkpoint().await?;
                self.record_reply(Some(call.clone())).await?;
                let output = self.redact_and_truncate(&output);
                self.agent.answer(&call, output).await?;
                // The agent has its own result already, so the warning is a message.
                match warning.map(|it| self.redact_and_truncate(&it)) {
                    Some(text) => self.agent.inform_once(CHECKPOINT_TOPIC, text).await,
                    None => Ok(None),
                }
            }
            // A call that raced with an interruption was made without the new messages. Drop it.
            AgentEvent::ToolRequested {
                tool,
                arguments,
                answer,
            } if !is_interrupted => {
                turn.state = TurnState::Waiting(answer);
                let call = ToolCall {
                    id: format!("call-{}", self.agent.conversation.calls_answered),
                    name: tool,
                    arguments: self.redacted(&arguments),
                };
                self.record_reply(Some(call)).await
            }
            AgentEvent::TurnEnded { .. } => {
                turn.state = TurnState::Ended;
                // A turn that ended on a refused call is not the model's reply.
                if is_interrupted || self.meter.refusal().is_some() {
                    return Ok(None);
                }
                self.record_reply(None).await
            }
            AgentEvent::ToolRequested { .. }
            | AgentEvent::Usage { .. }
            | AgentEvent::Text(_)
            | AgentEvent::Heartbeat => Ok(None),
        }
    }

    async fn record_reply(&mut self, call: Option<ToolCall>) -> ActionResult {
        let pending_text = self
            .connection
            .as_mut()
            .map(|connection| std::mem::take(&mut connection.pending_text));
        let pending_text = pending_text.filter(|pending_text| !pending_text.trim().is_empty());
        let text =
            pending_text.map(|pending_text| Part::Text(self.redact_and_truncate(&pending_text)));
        let reply = Entry::Replied {
            parts: text.into_iter().chain(call.map(Part::Call)).collect(),
            usage: Usage::default(),
        };
        self.agent.record(reply).await?;
        let program = self.program_name();
        self.agent.notify_reply(&program);
        Ok(None)
    }

    async fn handle_error(&mut self, error: &AgentError, took: Duration) -> ActionResult {
        // The refusal is the cause, and the next action handles it.
        if self.meter.refusal().is_some() {
            self.connection = None;
            return Ok(None);
        }
        // Text before an outage is dropped, since it would count as a reply with no tool call.
        if matches!(error, AgentError::Failed(_) | AgentError::Exceeded(_)) {
            self.record_pending_text().await?;
        }
        self.connection = None;
        let secrets = &self.agent.deps.secrets;
        let reason = secrets.redact(&error.to_string());
        let outages = self.agent.conversation.outages + 1;
        let blames_images =
            self.agent.conversation.has_images() && images::are_mentioned_in(&reason);
        let entry = match error {
            AgentError::Failed(_) | AgentError::Unavailable(_) if blames_images => {
                Entry::ImagesDropped
            }
            AgentError::Exceeded(resource) if self.limit_restarts < MAX_LIMIT_RESTARTS => {
                self.limit_restarts += 1;
                let text = external_prompt::limit_exceeded(*resource);
                Entry::Reminded { text }
            }
            AgentError::Failed(_) => environment_failure(reason),
            AgentError::Exceeded(_) => failure(reason),
            AgentError::Unavailable(_) => Entry::Outage {
                reason,
                retry_at: Utc::now() + backoff::delay(outages, None),
                // The first failure may have come at the end of a long turn's work.
                refund: if outages > 1 { took } else { Duration::ZERO },
            },
        };
        self.agent.record(entry).await
    }

    /// An agent that has sent text has used its model, so its cost must not show as zero.
    async fn record_pending_text(&mut self) -> ActionResult {
        let delta = match &mut self.connection {
            Some(connection) if !connection.pending_text.trim().is_empty() => connection
                .turn
                .take_usage(&AgentEvent::TurnEnded { tokens: None }),
            _ => return Ok(None),
        };
        self.record_usage(delta).await?;
        self.record_reply(None).await
    }

    /// Runs a session tool. A gate's judge or a child session may take minutes.
    async fn call(&mut self, call: &ToolCall) -> ActionResult {
        // The agent ran this tool itself, and a crash kept its result from being stored.
        if self.connection.is_none() && !tools::is_served(&call.name) {
            return self
                .agent
                .answer(call, external_prompt::OUTPUT_LOST.to_owned())
                .await;
        }
        let (result, delta) = {
            let mut calling = pin!(self.agent.call(call));
            let in_time = tokio::time::timeout(TOOL_CALL_TIMEOUT, &mut calling).await;
            match in_time {
                Ok(result) => (result, UsageDelta::default()),
                Err(_) => tokio::join!(calling, final_usage(self.connection.take())),
            }
        };
        self.record_usage(delta).await?;
        result
    }

    async fn end(&mut self, ending: Entry) -> ActionResult {
        self.close().await?;
        self.agent.record(ending).await
    }

    async fn close(&mut self) -> Result<(), WriteError> {
        let delta = final_usage(self.connection.take()).await;
        self.meter.until_settled().await;
        self.record_usage(delta).await
    }

    async fn record_usage(&mut self, delta: UsageDelta) -> Result<(), WriteError> {
        let UsageDelta {
            tokens,
            microdollars,
        } = delta;
        let reported_usage = &self.agent.conversation.reported_usage;
        if self.usage_source() == UsageSource::Gateway
            || !reported_usage.is_changed_by(tokens, microdollars)
        {
            return Ok(());
        }
        let ledger_change = reported_usage.ledger_change(tokens, microdollars);
        let entry = Entry::UsageReported {
            tokens,
            microdollars,
        };
        let released = self
            .agent
            .charge(self.program_name(), ledger_change.released);
        let store = &self.agent.deps.store;
        store
            .settle(&released, ledger_change.charged, &entry)
            .await?;
        self.agent.conversation.apply(entry);
        Ok(())
    }

    /// An external agent does not say which model it uses, so its program stands for the model.
    fn program_name(&self) -> String {
        let path = self.program.command.first().map_or("", String::as_str);
        path.rsplit('/').next().unwrap_or_default().to_owned()
    }

    fn redact_and_truncate(&self, text: &str) -> String {
        let secrets = &self.agent.deps.secrets;
        abridge(&secrets.redact(text), MAX_STORED_BYTES)
    }

    fn stored_arguments(&self, input: &Value) -> Value {
        let text = input.to_string();
        if text.len() > MAX_STORED_BYTES {
            return self.redact_and_truncate(&text).into();
        }
        self.redacted(input)
    }

    /// An external agent can read its own credentials, so its tool arguments are redacted.
    fn redacted(&self, value: &Value) -> Value {
        let mut value = value.clone();
        self.agent.deps.secrets.redact_json(&mut value);
        value
    }
}

async fn final_usage(connection: Option<AgentConnection>) -> UsageDelta {
    match connection {
        Some(connection) => connection.close().await,
        None => UsageDelta::default(),
    }
}
