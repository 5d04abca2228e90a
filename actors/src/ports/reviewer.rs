use async_trait::async_trait;

use super::{Forge, ForgeError, NewReview};

/// The forge as a person sees it, for whom reviews are drafted.
#[async_trait]
pub trait Reviewer: Forge {
    /// The body of the review that they have begun and not submitted. There is at most one.
    async fn pending_review(&self, pull: u64) -> Result<Option<String>, ForgeError>;
    async fn draft_review(&self, pull: u64, review: NewReview<'_>) -> Result<(), ForgeError>;
}
