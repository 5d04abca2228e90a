//! Comments on issues and pull requests, and positions in their threads.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A position in one thread: an issue's comments, an issue's events, or a pull request's comments.
/// The default is the start of the thread.
///
/// An adapter makes cursors that sort in the thread's order, also after an item is deleted.
/// Cursors of different threads must not be compared.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Cursor(String);

impl Cursor {
    /// The cursor for a service that numbers a thread's items in ascending order.
    pub fn from_sequence(number: u64) -> Self {
        Self(format!("{number:020}"))
    }

    /// The position of the newest of one thread's comments.
    pub(crate) fn end_of(comments: &[Comment]) -> Self {
        let newest = comments.iter().map(|comment| &comment.cursor).max();
        newest.cloned().unwrap_or_default()
    }
}

/// A hash of each text of one thread as the run last read it, by which an edit is noticed.
/// The hashes are numbers, so that the redaction of a stored run cannot change them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TextHashes(BTreeMap<Cursor, u64>);

impl TextHashes {
    /// False for a text with no hash, such as one that an earlier release read.
    pub(crate) fn is_edited(&self, at: &Cursor, text: &str) -> bool {
        self.0.get(at).is_some_and(|known| *known != hash(text))
    }

    /// Returns whether the text was edited since it was last recorded.
    pub(crate) fn record(&mut self, at: &Cursor, text: &str) -> bool {
        let new = hash(text);
        self.0.insert(at.clone(), new).is_some_and(|old| old != new)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn hash(text: &str) -> u64 {
    let digest = Sha256::digest(text);
    let bytes = digest.iter().take(8);
    bytes.fold(0, |number, byte| (number << 8) | u64::from(*byte))
}

/// A comment's id, which only the adapter that made it interprets.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CommentId(pub String);

/// What a tracker says of a comment that it has just stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PostedComment {
    pub id: CommentId,
    pub cursor: Cursor,
}

impl From<Comment> for PostedComment {
    fn from(Comment { id, cursor, .. }: Comment) -> Self {
        Self { id, cursor }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comment {
    pub id: CommentId,
    pub cursor: Cursor,
    pub author: Option<User>,
    pub body: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct User {
    pub login: String,
    pub is_bot: bool,
}
