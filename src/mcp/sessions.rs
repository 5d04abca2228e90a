//! Moves sessions on. A step is one write; the way to a node is replayed only if it is not cached.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hashlink::LruCache;
use serde_json::json;
use uuid::Uuid;
use worktrain_workflows::{Blocked, Progress, Submission, Workflow};

use super::error::ToolError;
use super::git::Git;
use super::place::{ONBOARDING, Place, Session};
use super::token::Token;
use crate::store::SqlStore;
use crate::store::mcp::{Heading, Node, NodeId, Outcome, Reason, Summary};

const CACHED_PLACES: usize = 128;
const EXCERPT_CHARACTERS: usize = 2000;
const RECAP_STEPS: usize = 10;
const RESERVED_KEYS: [&str; 4] = [
    "eat_token",
    "parent_eat_token",
    "metrics_harness",
    "metrics_active_model",
];

pub struct Sessions {
    store: Arc<SqlStore>,
    git: Git,
    /// A node never changes, so no other server can make an entry stale.
    places: Mutex<LruCache<NodeId, Arc<Place>>>,
}

pub enum Advance {
    Reached(Arc<Place>),
    Blocked(Arc<Place>, Vec<Reason>),
}

impl Sessions {
    pub fn new(store: Arc<SqlStore>, git: Git) -> Self {
        Self {
            store,
            git,
            places: Mutex::new(LruCache::new(CACHED_PLACES)),
        }
    }

    pub async fn start(
        &self,
        heading: Heading,
        workflow: Arc<Workflow>,
    ) -> Result<Arc<Place>, ToolError> {
        let root = Node {
            id: new_node_id(),
            session: heading.id.clone(),
            submission: Submission::default(),
            summary: Summary {
                pending_step: Some(ONBOARDING.to_owned()),
                ..Summary::default()
            },
        };
        self.store.mcp_start(&heading, &workflow, &root).await?;
        let session = Arc::new(Session::new(heading, workflow));
        Ok(self.remember(root, session, None))
    }

    /// An attempt has one outcome: using its token again gives that, whatever is submitted.
    pub async fn advance(
        &self,
        token: Token,
        submission: Submission,
    ) -> Result<Advance, ToolError> {
        let outcome = match self
            .store
            .mcp_outcome(token.node, token.attempt.number())
            .await?
        {
            Some(outcome) => outcome,
            None => self.attempt(token, submission).await?,
        };
        Ok(match outcome {
            Outcome::Advanced(child) => Advance::Reached(self.place(child).await?),
            Outcome::Blocked(reasons) => Advance::Blocked(self.place(token.node).await?, reasons),
        })
    }

    pub async fn place(&self, node: NodeId) -> Result<Arc<Place>, ToolError> {
        let cached = self.places().get(&node).cloned();
        match cached {
            Some(place) => Ok(place),
            None => self.replay(node).await,
        }
    }

    /// From the last steps on the way to `node`, oldest first.
    pub async fn recent_notes(&self, node: NodeId) -> Result<Vec<String>, ToolError> {
        let path = self.store.mcp_path(node, RECAP_STEPS).await?;
        let excerpts = path.into_iter().map(|node| node.summary.excerpt);
        Ok(excerpts.filter(|excerpt| !excerpt.is_empty()).collect())
    }

    async fn attempt(&self, token: Token, submission: Submission) -> Result<Outcome, ToolError> {
        if let Some(key) = RESERVED_KEYS
            .into_iter()
            .find(|&key| submission.context.contains_key(key))
        {
            return Err(ToolError::invalid(format!(
                "the context key `{key}` is reserved; use another name"
            )));
        }
        let (node, attempt) = (token.node, token.attempt.number());
        let place = self.place(node).await?;
        let progress = match place.after(&submission) {
            Ok(progress) => progress,
            Err(blocked) => {
                let outcome = Outcome::Blocked(reasons(blocked));
                return Ok(self.store.mcp_settle(node, attempt, outcome, None).await?);
            }
        };
        let child = Node {
            id: new_node_id(),
            session: place.session.heading.id.clone(),
            summary: self.summarise(&place.session, &progress, &submission).await,
            submission: match place.progress {
                Some(_) => submission,
                // Of onboarding's submission, only the context was checked or is ever used.
                None => Submission {
                    context: submission.context,
                    ..Submission::default()
                },
            },
        };
        let outcome = Outcome::Advanced(child.id);
        let outcome = self
            .store
            .mcp_settle(node, attempt, outcome, Some(&child))
            .await?;
        // If another call won the attempt, no token names this child and the entry just ages out.
        self.remember(child, Arc::clone(&place.session), Some(progress));
        Ok(outcome)
    }

    async fn summarise(
        &self,
        session: &Session,
        progress: &Progress,
        submission: &Submission,
    ) -> Summary {
        let heading = &session.heading;
        let pending_step = session.workflow.pending(progress).map(|step| step.id);
        let commits = match (&pending_step, &heading.checkout) {
            (None, Some(start)) => self.git.commits_since(&heading.workspace, start).await,
            _ => None,
        };
        let excerpt = submission
            .notes
            .trim()
            .chars()
            .take(EXCERPT_CHARACTERS)
            .collect();
        Summary {
            pending_step,
            excerpt,
            commits,
        }
    }

    async fn replay(&self, node: NodeId) -> Result<Arc<Place>, ToolError> {
        let mut path = self.store.mcp_path(node, usize::MAX).await?;
        let root = path.first().ok_or(ToolError::UnknownNode)?;
        let (heading, pinned) = self.store.mcp_session(&root.session).await?;
        let workflow = Workflow::from_pinned(&pinned).map_err(unhealthy)?;
        let session = Session::new(heading, Arc::new(workflow));
        let mut progress = None;
        for node in path.iter().skip(1) {
            progress = Some(
                session
                    .apply(progress, &node.submission)
                    .map_err(unhealthy)?,
            );
        }
        let last = path.pop().ok_or(ToolError::UnknownNode)?;
        Ok(self.remember(last, Arc::new(session), progress))
    }

    fn remember(
        &self,
        node: Node,
        session: Arc<Session>,
        progress: Option<Progress>,
    ) -> Arc<Place> {
        let place = Arc::new(Place {
            node: node.id,
            session,
            progress,
            commits: node.summary.commits,
        });
        self.places().insert(place.node, Arc::clone(&place));
        place
    }

    fn places(&self) -> MutexGuard<'_, LruCache<NodeId, Arc<Place>>> {
        self.places.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Random, so that after a backup is restored an old token cannot name a new node.
fn new_node_id() -> NodeId {
    let (high, low) = Uuid::new_v4().as_u64_pair();
    NodeId((high ^ low).cast_signed())
}

fn reasons(blocked: Blocked) -> Vec<Reason> {
    let reasons = blocked.blockers.into_iter().map(|blocker| Reason {
        code: json!(blocker.code)
            .as_str()
            .expect("a code is a name")
            .to_owned(),
        message: blocker.message,
    });
    reasons.collect()
}

fn unhealthy(cause: impl std::error::Error) -> ToolError {
    ToolError::Unhealthy(cause.to_string())
}
