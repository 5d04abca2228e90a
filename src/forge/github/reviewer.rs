//! Reviews that are drafted, and left for their author to submit.

use async_trait::async_trait;
use http::Method;
use serde_json::{Value, json};
use worktrain_actors::ports::{ForgeError, NewReview, Reviewer};

use super::route::Route;
use super::{GitHub, wire};

#[async_trait]
impl Reviewer for GitHub {
    /// GitHub lists a pending review only to its author.
    async fn pending_review(&self, pull: u64) -> Result<Option<String>, ForgeError> {
        let reviews: Vec<wire::Review> = self.api.history(Route::pull(pull).at("reviews")).await?;
        Ok(reviews.into_iter().find_map(wire::Review::pending_body))
    }

    async fn draft_review(&self, pull: u64, review: NewReview<'_>) -> Result<(), ForgeError> {
        let route = Route::pull(pull).at("reviews");
        self.api
            .write(Method::POST, route, unsubmitted(review))
            .await?
            .check()
    }
}

/// With no `event`, a review stays pending.
pub(super) fn unsubmitted(review: NewReview<'_>) -> Value {
    let notes: Vec<Value> = review
        .notes
        .iter()
        .map(|note| json!({"path": note.path, "line": note.line, "side": "RIGHT", "body": note.body}))
        .collect();
    json!({"commit_id": review.commit, "body": review.body, "comments": notes})
}
