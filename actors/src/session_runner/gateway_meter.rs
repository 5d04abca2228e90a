//! Reserves and settles the model calls that an external agent makes through the gateway.
//!
//! The gateway calls this directly, because the session's loop does not listen while it runs a gate
//! or stops the agent.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use tokio::sync::{OwnedRwLockReadGuard, RwLock, watch};
use worktrain_config::SpendLimit;

use super::agent_loop::{Agent, PROVIDER_OVERHEAD_TOKENS};
use super::deps::SessionHost;
use crate::domain::{Entry, Exceeded, Spend};
use crate::policy::session::external_usage::{maximum_cost, settled_cost};
use crate::policy::text::secrets::Secrets;
use crate::ports::{CallUsage, Charge, Meter, PlannedCall, Reservation, SessionStore, WriteError};
use crate::telemetry::ModelCallSpan;

/// The meter of one attempt at a session.
#[derive(Clone)]
pub(super) struct GatewayMeter {
    store: Arc<dyn SessionStore>,
    host: Arc<dyn SessionHost>,
    /// Names the session, the run and the phase.
    empty_charge: Charge,
    run_limit: SpendLimit,
    secrets: Secrets,
    /// Each unsettled call holds a read guard, so the write guard waits for all of them.
    in_flight: Arc<RwLock<()>>,
    has_calls: Arc<AtomicBool>,
    refusal: watch::Sender<Option<Refusal>>,
}

/// Why the meter allows no more calls.
#[derive(Clone)]
pub(super) enum Refusal {
    OverLimit {
        exceeded: Exceeded,
        model: String,
        amount: Spend,
    },
    Store(WriteError),
}

struct ReservedCall {
    meter: GatewayMeter,
    call: PlannedCall,
    charge: Charge,
    span: ModelCallSpan,
    _in_flight: OwnedRwLockReadGuard<()>,
}

impl GatewayMeter {
    pub fn new(agent: &Agent) -> Self {
        Self {
            store: agent.deps.store.clone(),
            host: agent.deps.host.clone(),
            empty_charge: agent.charge(String::new(), Spend::default()),
            run_limit: agent.settings.spend_limit,
            secrets: agent.deps.secrets.clone(),
            in_flight: Arc::default(),
            has_calls: Arc::default(),
            refusal: watch::Sender::new(None),
        }
    }

    pub fn has_calls(&self) -> bool {
        self.has_calls.load(Ordering::SeqCst)
    }

    pub fn refusal(&self) -> Option<Refusal> {
        self.refusal.borrow().clone()
    }

    pub async fn until_refused(&self) {
        let mut refusal = self.refusal.subscribe();
        // Waiting cannot fail, since `self` holds the sender.
        drop(refusal.wait_for(Option::is_some).await);
    }

    pub async fn until_settled(&self) {
        drop(self.in_flight.write().await);
    }

    fn refuse(&self, refusal: Refusal) {
        self.refusal.send_modify(|first| {
            first.get_or_insert(refusal);
        });
    }

    async fn try_reserve(&self, call: &PlannedCall) -> Result<Charge, Refusal> {
        if let Some(earlier) = self.refusal() {
            return Err(earlier);
        }
        let charge = Charge {
            day: self.host.today(),
            model: call.model.clone(),
            amount: maximum_cost(call),
            ..self.empty_charge.clone()
        };
        let limits = self.host.spend_limits(self.run_limit);
        match self.store.reserve(&charge, &limits).await {
            Ok(Ok(())) => Ok(charge),
            Ok(Err(exceeded)) => Err(Refusal::OverLimit {
                exceeded,
                model: charge.model,
                amount: charge.amount,
            }),
            Err(error) => Err(Refusal::Store(error)),
        }
    }
}

#[async_trait]
impl Meter for GatewayMeter {
    async fn reserve(&self, mut call: PlannedCall) -> Option<Box<dyn Reservation>> {
        self.has_calls.store(true, Ordering::SeqCst);
        call.max_prompt_tokens = call
            .max_prompt_tokens
            .saturating_add(PROVIDER_OVERHEAD_TOKENS);
        let mut in_flight = Arc::clone(&self.in_flight).read_owned().await;
        let mut reserved = self.try_reserve(&call).await;
        if matches!(reserved, Err(Refusal::OverLimit { .. })) {
            // The agent's other calls will mostly cost less than they reserved.
            drop(in_flight);
            let alone = Arc::clone(&self.in_flight).write_owned().await;
            reserved = self.try_reserve(&call).await;
            in_flight = alone.downgrade();
        }
        match reserved {
            Ok(charge) => Some(Box::new(ReservedCall {
                meter: self.clone(),
                span: ModelCallSpan::start(
                    &charge,
                    &self.secrets.redact(&call.model),
                    call.max_output_tokens,
                ),
                call,
                charge,
                _in_flight: in_flight,
            })),
            Err(refusal) => {
                self.refuse(refusal);
                None
            }
        }
    }
}

#[async_trait]
impl Reservation for ReservedCall {
    async fn settle(self: Box<Self>, usage: CallUsage) {
        let cost = settled_cost(&self.call, usage);
        self.span.finish_gateway_call(usage, cost);
        let entry = Entry::CallSettled {
            model: self.charge.model.clone(),
            cost,
        };
        if let Err(error) = self.meter.store.settle(&self.charge, cost, &entry).await {
            tracing::debug!(%error, "an agent's model call is not in its session's log");
            self.meter.refuse(Refusal::Store(error));
        }
    }
}
