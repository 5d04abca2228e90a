//! The built-in agent's loop: choose an action, perform it, and record its result.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use chrono::Utc;
use ractor::ActorCell;
use worktrain_config::ModelSettings;

use super::deps::SessionDeps;
use super::mcp_tools::McpRoute;
use super::time_budget::TimeBudget;
use crate::domain::run::Parked;
use crate::domain::{Entry, Exceeded, SessionSettings, SessionSpec, Spend, Usage};
use crate::policy::cluster::relocation;
use crate::policy::session::Stop;
use crate::policy::session::conversation::Conversation;
use crate::policy::session::model_chain::{Failed, ModelChain};
use crate::policy::session::next_action::{self, ActionInputs, NextAction, failure, over_budget};
use crate::policy::session::{images, tools};
use crate::ports::{
    Attempt, Charge, ModelError, Prompt, Reply, StopReason, ToolDefinition, ToolKind, ToolSession,
    WriteError,
};
use crate::runtime::{ActorState, StatusHandle};
use crate::telemetry::ModelCallSpan;

/// The daily cap frees up at midnight, and also whenever another call costs less than it reserved.
const BUDGET_RECHECK: Duration = Duration::from_secs(30);
/// Room for the instructions that a provider adds to a prompt with tools.
pub(super) const PROVIDER_OVERHEAD_TOKENS: u64 = 1_000;

pub(super) struct Agent {
    pub deps: SessionDeps,
    pub settings: SessionSettings,
    pub attempt: Attempt,
    pub conversation: Conversation,
    pub budget: TimeBudget,
    pub runner: ActorCell,
    pub status: StatusHandle,
    pub tool_session: Box<dyn ToolSession>,
    pub tools: Vec<ToolDefinition>,
    pub tool_kinds: HashMap<String, ToolKind>,
    /// By the name that the model calls.
    pub mcp_routes: HashMap<String, McpRoute>,
    preamble_bytes: usize,
    models_that_replied: HashSet<String>,
    /// The entry that tells the model that its worktree has moved, until it is recorded.
    relocation: Option<Entry>,
}

/// `Some` if the session must park before the action can be performed.
pub(super) type ActionResult = Result<Option<Parked>, WriteError>;

impl Agent {
    /// Replays the log. The error says why the session cannot be resumed.
    pub fn resume(
        deps: SessionDeps,
        spec: SessionSpec,
        attempt: Attempt,
        entries: Vec<Entry>,
        budget: TimeBudget,
        runner: ActorCell,
        status: StatusHandle,
    ) -> Result<Self, String> {
        let tool_session = deps.tools.open(&spec.input.id, deps.worktree.clone());
        let worktree_tools = tool_session.definitions();
        let tools = tools::offered(&spec.input, &worktree_tools);
        let tool_kinds = tools::kinds(&spec.input, &worktree_tools);
        let tool_bytes: usize = tools
            .iter()
            .map(|tool| tool.description.len() + tool.parameters.to_string().len())
            .sum();
        let preamble_bytes = spec.input.system.len() + tool_bytes;
        let relocation = deps.host.worktree_origin().and_then(|origin| {
            let path = deps.worktree.path.to_string_lossy();
            relocation::notice(&spec.input, &entries, &path, &origin)
        });
        let mut conversation = Conversation::begin(spec.input, &spec.workflow)?;
        for entry in entries {
            conversation.apply(entry);
        }
        Ok(Self {
            deps,
            settings: spec.settings,
            attempt,
            conversation,
            budget,
            runner,
            status,
            tool_session,
            tools,
            tool_kinds,
            mcp_routes: HashMap::new(),
            preamble_bytes,
            models_that_replied: HashSet::new(),
            relocation,
        })
    }

    /// Adds a tool that is known only once the attempt has begun.
    pub fn offer(&mut self, tool: ToolDefinition) {
        self.preamble_bytes += tool.description.len() + tool.parameters.to_string().len();
        self.tools.push(tool);
    }

    pub async fn run(mut self) -> Result<Stop, WriteError> {
        loop {
            self.update_status();
            let parked = match self.next_action().await {
                NextAction::Stop(stop) => return Ok(stop),
                NextAction::Record(entry) => self.record(entry).await?,
                NextAction::Call(call) => self.call(&call).await?,
                NextAction::Delegate(delegations) => self.delegate_step(delegations).await?,
                NextAction::AskModel => self.ask_model().await?,
            };
            if let Some(parked) = parked {
                return Ok(Stop::Parked(parked));
            }
        }
    }

    /// A session whose worktree is lost ends before it uses another tool, model or child.
    pub async fn next_action(&self) -> NextAction {
        let conversation = &self.conversation;
        let is_between_turns = conversation.unanswered.is_empty()
            && conversation.step.is_some()
            && conversation.end.is_none();
        if is_between_turns && let Some(notice) = &self.relocation {
            return NextAction::Record(notice.clone());
        }
        if is_between_turns && let Some(rules) = self.new_folder_rules().await {
            return NextAction::Record(rules);
        }
        let action = self.choose_action();
        let needs_worktree = matches!(
            action,
            NextAction::Call(_) | NextAction::Delegate(_) | NextAction::AskModel
        );
        if needs_worktree && self.deps.host.is_worktree_lost().await {
            return NextAction::Record(failure("its worktree was deleted"));
        }
        if needs_worktree && self.deps.host.is_draining() {
            // Parking records nothing, in a parent session either.
            return NextAction::Stop(Stop::Parked(Parked::ModelOutage {
                reason: "the worker is stopping".to_owned(),
                until: Utc::now(),
            }));
        }
        let precedes_reply = matches!(
            action,
            NextAction::AskModel | NextAction::Record(Entry::Compacted(_))
        );
        if precedes_reply && let Some(entry) = self.fetch_screenshots().await {
            return NextAction::Record(entry);
        }
        action
    }

    fn choose_action(&self) -> NextAction {
        let inputs = ActionInputs {
            settings: &self.settings.agent,
            preamble_bytes: self.preamble_bytes,
            user_messages: &self.deps.user_messages.borrow(),
            now: Utc::now(),
        };
        next_action::next(&self.conversation, &inputs)
    }

    pub async fn record(&mut self, entry: Entry) -> ActionResult {
        self.deps.store.append(&self.attempt, &entry).await?;
        self.relocation.take_if(|notice| *notice == entry);
        self.conversation.apply(entry);
        Ok(None)
    }

    pub async fn inform_once(&mut self, topic: &str, text: String) -> ActionResult {
        // Providers accept no message between a call and its result.
        let conversation = &self.conversation;
        if !conversation.unanswered.is_empty() || conversation.topics_told.contains(topic) {
            return Ok(None);
        }
        let topics = vec![topic.to_owned()];
        self.record(Entry::Informed { topics, text }).await
    }

    /// Reserves the call's maximum cost, calls the model, and settles the actual cost.
    async fn ask_model(&mut self) -> ActionResult {
        let input = &self.conversation.input;
        let model = self.model_chain().next(Utc::now());
        let max_prompt_tokens =
            self.conversation.prompt_tokens(self.preamble_bytes, 1) + PROVIDER_OVERHEAD_TOKENS;
        let amount = Spend::at_most(
            max_prompt_tokens,
            model.max_output_tokens.into(),
            model.price(max_prompt_tokens),
        );
        let charge = self.charge(format!("{}/{}", model.provider, model.name), amount);
        match self.reserve(&charge).await? {
            Ok(()) => {}
            Err(Exceeded::Run(limit)) => {
                let ending = self.call_over_budget(&limit, amount);
                return self.record(ending).await;
            }
            Err(Exceeded::Day(cap)) => return Ok(Some(waiting_for_budget(&cap))),
        }

        let started_at = Instant::now();
        let prompt = Prompt {
            system: &input.system,
            tools: &self.tools,
            messages: &self.conversation.messages,
        };
        let span = ModelCallSpan::start(&charge, &charge.model, model.max_output_tokens.into());
        let answer = self.deps.model.reply(model, prompt).await;
        let error_type = span.record_answer(&answer);
        let has_replied = answer.is_ok();
        let (cost, entry) = match answer {
            Ok(reply) => self.handle_reply(model, reply, amount),
            Err(error) => self.handle_error(model, &error, amount, started_at.elapsed()),
        };
        span.finish(cost, error_type);
        self.deps.store.settle(&charge, cost, &entry).await?;
        self.conversation.apply(entry);
        if has_replied {
            self.notify_reply(&charge.model);
        }
        Ok(None)
    }

    /// The ending for a call that the run cannot pay for.
    pub fn call_over_budget(&self, limit: &str, amount: Spend) -> Entry {
        let reason = format!("the next model call could exceed the run's budget of {limit}");
        over_budget(reason, self.settings.spend_limit, amount)
    }

    pub fn charge(&self, model: String, amount: Spend) -> Charge {
        Charge {
            run: self.conversation.input.run.clone(),
            attempt: self.attempt.clone(),
            day: self.deps.host.today(),
            phase: self.conversation.input.phase,
            model,
            amount,
        }
    }

    pub async fn reserve(&self, charge: &Charge) -> Result<Result<(), Exceeded>, WriteError> {
        let limits = self.deps.host.spend_limits(self.settings.spend_limit);
        self.deps.store.reserve(charge, &limits).await
    }

    pub fn notify_reply(&mut self, model: &str) {
        if self.models_that_replied.insert(model.to_owned()) {
            self.deps.host.on_first_reply(model);
        }
    }

    fn handle_reply(&self, model: &ModelSettings, reply: Reply, reserved: Spend) -> (Spend, Entry) {
        let cost = reply.usage.map_or(reserved, |usage| {
            Spend::of(usage, model.price(usage.prompt()))
        });
        let estimate = || Usage {
            input: self.conversation.prompt_tokens(self.preamble_bytes, 3),
            ..Usage::default()
        };
        let usage = reply.usage.unwrap_or_else(estimate);
        let entry = match reply.stop_reason {
            StopReason::Complete => Entry::Replied {
                parts: reply.parts,
                usage,
            },
            StopReason::OutputLimit => Entry::OutputLimitReached,
            StopReason::Refusal => self.model_chain().after_refusal(model).unwrap_or_else(|| {
                failure(format!(
                    "the model {}/{} refused to continue",
                    model.provider, model.name
                ))
            }),
        };
        (cost, entry)
    }

    fn handle_error(
        &self,
        model: &ModelSettings,
        error: &ModelError,
        reserved: Spend,
        took: Duration,
    ) -> (Spend, Entry) {
        let reason = self.deps.secrets.redact(&error.to_string());
        let outages = self.conversation.outages + 1;
        let outage = |retry_after| {
            let failed = Failed {
                model,
                reason: reason.clone(),
                retry_after,
                refund: took,
            };
            self.model_chain().after(failed, outages, Utc::now())
        };
        let free = Spend::default();
        let has_images = self.conversation.has_images();
        let blames_images = has_images && images::may_have_caused(error);
        match error {
            ModelError::Interrupted(_) if blames_images => (reserved, Entry::ImagesDropped),
            _ if blames_images => (free, Entry::ImagesDropped),
            ModelError::Unavailable { retry_after, .. } => (free, outage(*retry_after)),
            ModelError::AccessDenied(_) => (free, outage(None)),
            ModelError::Interrupted(_) => (reserved, outage(None)),
            ModelError::TooLong => match self.conversation.compaction(true) {
                Some(compaction) => (free, Entry::Compacted(compaction)),
                None if has_images => (free, Entry::ImagesDropped),
                None => (free, failure(&reason)),
            },
            ModelError::StaleThinking(_) if self.conversation.has_thinking() => {
                (free, Entry::ThinkingDropped)
            }
            ModelError::StaleThinking(_) | ModelError::Rejected(_) => {
                (free, next_action::environment_failure(reason))
            }
        }
    }

    fn model_chain(&self) -> ModelChain<'_> {
        self.conversation.model_chain(&self.settings.agent)
    }

    pub fn update_status(&self) {
        let input = &self.conversation.input;
        let name = if input.parent.is_some() {
            input.workflow_id.clone()
        } else {
            input.phase.to_string()
        };
        let step = self
            .conversation
            .step
            .as_ref()
            .map(|step| format!(", step {} of {}", step.number, step.total));
        self.status.set(
            ActorState::Running,
            format!("{} {name}{}", self.deps.run_name, step.unwrap_or_default()),
        );
    }
}

pub(super) fn waiting_for_budget(cap: &str) -> Parked {
    Parked::Budget {
        reason: format!("the daily budget of {cap} is used up"),
        until: Utc::now() + BUDGET_RECHECK,
    }
}
