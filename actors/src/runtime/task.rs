//! Background tasks that actors own, and helpers for sending messages.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use ractor::{ActorRef, Message, RpcReplyPort};
use tokio::task::AbortHandle;
use tracing::Instrument;

/// A task that an actor's state owns. Dropping it aborts the task.
pub(crate) struct OwnedTask(AbortHandle);

/// An [`OwnedTask`] panicked. Its actor fails with this error, so that the supervisor restarts it.
#[derive(Debug, thiserror::Error)]
#[error("a task panicked: {0}")]
pub(crate) struct Panicked(String);

impl OwnedTask {
    /// Runs `work`, and sends its result to `owner`.
    pub fn start<T: Send + 'static, M: Message>(
        owner: &ActorRef<M>,
        work: impl Future<Output = T> + Send + 'static,
        message: impl FnOnce(Result<T, Panicked>) -> M + Send + 'static,
    ) -> Self {
        let owner = owner.clone();
        // Unboxed, `work` would take its size twice: as a captured value, and while it is awaited.
        let work = Box::pin(work);
        let task = async move {
            let result = AssertUnwindSafe(work)
                .catch_unwind()
                .await
                .map_err(|panic| {
                    let text = panic.downcast_ref::<String>().map(String::as_str);
                    Panicked(
                        text.or(panic.downcast_ref::<&str>().copied())
                            .unwrap_or_default()
                            .to_owned(),
                    )
                });
            tell(&owner, message(result));
        };
        Self(tokio::spawn(task.in_current_span()).abort_handle())
    }

    /// Runs `work`, which has no result and does not panic.
    pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work).abort_handle())
    }

    pub fn after<M: Message>(owner: &ActorRef<M>, delay: Duration, message: M) -> Self {
        Self::start(owner, tokio::time::sleep(delay), |_| message)
    }
}

impl Drop for OwnedTask {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Sends a message, which is lost if the actor has stopped. A restarted actor recovers from the
/// store.
pub(crate) fn tell<M: Message>(actor: &ActorRef<M>, message: M) {
    if let Err(error) = actor.cast(message) {
        tracing::debug!(%error, "a message was sent to a stopped actor");
    }
}

/// Sends a request and awaits the reply. Returns `None` if the actor stops before it replies.
pub(crate) async fn ask<M: Message, T: Send + 'static>(
    actor: &ActorRef<M>,
    message: impl FnOnce(RpcReplyPort<T>) -> M + Send,
) -> Option<T> {
    let answer = actor.call(message, None).await;
    answer.ok()?.success_or(()).ok()
}
