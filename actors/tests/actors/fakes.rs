//! In-memory ports, which record when they are called. The model never replies, so a run stays in
//! its first session until it is cancelled or times out.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::future::pending;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use chrono::NaiveDate;
use serde_json::Value;
use tokio::time::{Instant, sleep};
use url::Url;
use worktrain_actors::Run;
use worktrain_actors::domain::*;
use worktrain_actors::ports::*;
use worktrain_config::ModelSettings;
use worktrain_workflows::{Catalog, Workflow};

pub const REPOSITORY: &str = "acme/app";
pub const LABEL_WRITE_SECONDS: u64 = 2;

/// Implements every port.
#[derive(Default)]
pub struct Fakes {
    state: Mutex<State>,
    /// A test holds this lock to block a session's runner in `record_time`.
    pub record_time_lock: tokio::sync::Mutex<()>,
}

#[derive(Default)]
pub struct State {
    pub runs: Vec<Run>,
    pub memos: HashMap<String, String>,
    claims: HashSet<(String, String)>,
    pub entries: Vec<Entry>,
    pub outbox: BTreeMap<u64, OutboxMessage>,
    last_outbox_number: u64,
    pub outbox_reads: usize,
    /// The id and time of each attempt at a notice.
    pub notice_attempts: Vec<(String, Instant)>,
    /// The notices of this run are refused.
    pub refused_run: Option<RunId>,
    /// The ids of the callbacks that were posted. None is ever answered.
    pub callback_attempts: Vec<String>,
    /// The answers to the next calls of `issues`. After them, the list is empty.
    pub listing_script: VecDeque<Listing>,
    pub listing_starts: Vec<Instant>,
    pub label_writes: Vec<(IssueKey, Instant)>,
    pub failing_issue: Option<IssueKey>,
    pub next_checkout_panics: bool,
    pub capacity: MachineCapacity,
    /// The digit that the base's commit id repeats.
    pub base_digit: u8,
    /// The worktree of each command that has ended.
    pub commands: Vec<RunId>,
    /// The worktrees that were removed with their refs.
    pub forgotten: Vec<RunId>,
    pub model_call_starts: Vec<Instant>,
    /// When each model call's future was dropped.
    pub model_call_ends: Vec<Instant>,
}

impl State {
    pub fn add_to_outbox(&mut self, message: OutboxMessage) {
        self.last_outbox_number += 1;
        self.outbox.insert(self.last_outbox_number, message);
    }
}

#[derive(Clone, Copy)]
pub enum Listing {
    Empty,
    Unavailable,
    Hang,
    PanicAfter(Duration),
}

impl Fakes {
    pub fn state(&self) -> MutexGuard<'_, State> {
        // A failed assertion may hold the lock, and the fakes are still used during teardown.
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn summaries(&self) -> Vec<RunSummary> {
        self.state().runs.iter().map(Run::summary).collect()
    }

    pub fn summary_of(&self, id: &RunId) -> RunSummary {
        self.stored(id).expect("the run is stored").summary()
    }

    pub fn model_calls(&self) -> usize {
        self.state().model_call_starts.len()
    }

    fn stored(&self, id: &RunId) -> Option<Run> {
        self.state().runs.iter().find(|run| run.id() == id).cloned()
    }
}

fn outage() -> ForgeError {
    ForgeError::Unavailable {
        reason: "the tracker is down".to_owned(),
        retry_after: None,
    }
}

/// Implements a port. The async methods under `unused` panic.
macro_rules! fake {
    (
        impl $port:ident for $fake:ident { $($used:tt)* }
        unused { $(fn $name:ident($($argument:ty),*) -> $result:ty;)* }
    ) => {
        #[async_trait]
        impl $port for $fake {
            $($used)*
            $(async fn $name(&self, $(_: $argument),*) -> $result {
                unimplemented!("{}", stringify!($name))
            })*
        }
    };
}

fake! {
    impl Store for Fakes {
        async fn create_run(&self, run: &Run, claim: Option<&Claim>) -> Result<bool, StoreError> {
            let mut state = self.state();
            let key = claim.map(|claim| (claim.scope.clone(), claim.item.clone()));
            let is_free = key.is_none_or(|key| state.claims.insert(key));
            if is_free {
                state.runs.push(run.clone());
            }
            Ok(is_free)
        }
        async fn save_run(
            &self,
            run: &Run,
            _: &[String],
            messages: &[OutboxMessage],
        ) -> Result<(), StoreError> {
            let mut state = self.state();
            for stored in state.runs.iter_mut().filter(|stored| stored.id() == run.id()) {
                stored.clone_from(run);
            }
            for message in messages {
                state.add_to_outbox(message.clone());
            }
            Ok(())
        }
        async fn outbox_after(&self, number: u64) -> Result<Vec<(u64, OutboxMessage)>, StoreError> {
            let mut state = self.state();
            state.outbox_reads += 1;
            let newer = state.outbox.range(number + 1..);
            Ok(newer.map(|(number, message)| (*number, message.clone())).collect())
        }
        async fn remove_from_outbox(&self, number: u64) -> Result<(), StoreError> {
            self.state().outbox.remove(&number);
            Ok(())
        }
        async fn run(&self, id: &RunId) -> Result<Option<Run>, StoreError> {
            Ok(self.stored(id))
        }
        async fn summary(&self, id: &RunId) -> Result<Option<RunSummary>, StoreError> {
            Ok(self.stored(id).map(|run| run.summary()))
        }
        async fn open_runs(&self, trigger: Option<&str>) -> Result<Vec<RunSummary>, StoreError> {
            let mut runs = self.summaries();
            runs.retain(|run| !run.closed && trigger.is_none_or(|id| run.trigger == id));
            Ok(runs)
        }
        async fn failed_runs(
            &self,
            trigger: &str,
            since: Timestamp,
        ) -> Result<Vec<RunSummary>, StoreError> {
            let mut runs = self.summaries();
            runs.retain(|run| {
                let kind = run.outcome.as_ref().map(PipelineOutcome::kind);
                matches!(kind, Some(OutcomeKind::Escalated | OutcomeKind::Cancelled))
                    && run.trigger == trigger
                    && run.ended_at >= Some(since)
            });
            runs.sort_by_key(|run| run.ended_at);
            Ok(runs)
        }
        async fn merged_runs(
            &self,
            _: &str,
            _: Timestamp,
            _: usize,
        ) -> Result<Vec<RunSummary>, StoreError> {
            Ok(Vec::new())
        }
        async fn entry_count(&self, _: &RunId) -> Result<u64, StoreError> {
            Ok(0)
        }
        async fn finished_sessions(
            &self,
            _: &str,
            _: Option<&IssueKey>,
            _: usize,
        ) -> Result<Vec<SessionSummary>, StoreError> {
            Ok(Vec::new())
        }
        async fn spent_on(&self, _: NaiveDate) -> Result<Spend, StoreError> {
            Ok(Spend::default())
        }
        async fn spent_by_open_runs(&self) -> Result<HashMap<String, Spend>, StoreError> {
            Ok(HashMap::new())
        }
        async fn lessons(&self, _: Option<&str>) -> Result<Vec<Lesson>, StoreError> {
            Ok(Vec::new())
        }
        async fn get_value(&self, key: &str) -> Result<Option<String>, StoreError> {
            Ok(self.state().memos.get(key).cloned())
        }
        async fn set_value(&self, key: &str, value: &str) -> Result<(), StoreError> {
            self.state().memos.insert(key.to_owned(), value.to_owned());
            Ok(())
        }
        async fn expired_runs(&self, _: Timestamp) -> Result<Vec<RunSummary>, StoreError> {
            Ok(Vec::new())
        }
    }
    unused {
        fn claim_holder(&str, &str) -> Result<Option<RunSummary>, StoreError>;
        fn had_critical_finding(&str, u64) -> Result<bool, StoreError>;
        fn run_sessions(&RunId) -> Result<Vec<SessionSummary>, StoreError>;
        fn save_lesson(&Lesson) -> Result<(), StoreError>;
        fn drop_transcripts(&RunId) -> Result<(), StoreError>;
    }
}

// No test resumes a session, so each attempt starts with an empty log.
fake! {
    impl SessionStore for Fakes {
        async fn create_session(&self, _: &SessionInput, _: &Workflow) -> Result<(), StoreError> {
            Ok(())
        }
        async fn session(&self, _: &SessionId) -> Result<Option<StoredSession>, StoreError> {
            Ok(None)
        }
        async fn start_attempt(
            &self,
            session: &SessionId,
            _: Option<&Attempt>,
        ) -> Result<(Attempt, SessionLog), WriteError> {
            let attempt = Attempt { session: session.clone(), number: 1 };
            Ok((attempt, SessionLog { entries: Vec::new(), used: Duration::ZERO }))
        }
        async fn append(&self, _: &Attempt, entry: &Entry) -> Result<(), WriteError> {
            self.state().entries.push(entry.clone());
            Ok(())
        }
        async fn record_time(&self, _: &Attempt, _: Duration) -> Result<(), WriteError> {
            drop(self.record_time_lock.lock().await);
            Ok(())
        }
        async fn reserve(
            &self,
            _: &Charge,
            _: &SpendLimits,
        ) -> Result<Result<(), Exceeded>, WriteError> {
            Ok(Ok(()))
        }
    }
    unused {
        fn settle(&Charge, Spend, &Entry) -> Result<(), WriteError>;
    }
}

fake! {
    impl Accounts for Fakes {
        async fn identity(&self) -> Result<Identity, ForgeError> {
            Ok(Identity { scope: REPOSITORY.to_owned(), login: "daemon".to_owned() })
        }
    }
    unused {
        fn can_write(&str) -> Result<bool, ForgeError>;
    }
}

fake! {
    impl Tracker for Fakes {
        async fn issues(&self, _: IssueFilter<'_>) -> Result<Vec<Issue>, ForgeError> {
            self.state().listing_starts.push(Instant::now());
            let listing = self.state().listing_script.pop_front();
            match listing.unwrap_or(Listing::Empty) {
                Listing::Empty => Ok(Vec::new()),
                Listing::Unavailable => Err(outage()),
                Listing::Hang => pending().await,
                Listing::PanicAfter(delay) => {
                    sleep(delay).await;
                    panic!("a scripted panic in the tracker")
                }
            }
        }
        async fn issue(&self, _: &IssueKey) -> Result<Option<Issue>, ForgeError> {
            Ok(None)
        }
        async fn comments(&self, _: &IssueKey) -> Result<Vec<Comment>, ForgeError> {
            Ok(Vec::new())
        }
        async fn add_comment(&self, _: &IssueKey, _: &str) -> Result<PostedComment, ForgeError> {
            Ok(PostedComment { id: CommentId("1".into()), cursor: Cursor::default() })
        }
        async fn add_label(&self, issue: &IssueKey, _: &str) -> Result<(), ForgeError> {
            self.state().label_writes.push((issue.clone(), Instant::now()));
            sleep(Duration::from_secs(LABEL_WRITE_SECONDS)).await;
            let fails = self.state().failing_issue.as_ref() == Some(issue);
            if fails { Err(outage()) } else { Ok(()) }
        }
    }
    unused {
        fn events(&IssueKey) -> Result<Vec<IssueEvent>, ForgeError>;
        fn last_edit(&IssueKey) -> Result<Option<Edit>, ForgeError>;
        fn issue_versions(&IssueKey) -> Result<IssueVersions, ForgeError>;
        fn blockers(&IssueKey) -> Result<Vec<IssueKey>, ForgeError>;
        fn attached_image(&str) -> Result<Image, ForgeError>;
        fn edit_comment(&IssueKey, &CommentId, &str) -> Result<(), ForgeError>;
        fn remove_label(&IssueKey, &str) -> Result<(), ForgeError>;
        fn close_issue(&IssueKey) -> Result<(), ForgeError>;
        fn reopen(&IssueKey) -> Result<(), ForgeError>;
        fn create_issue(&str, &str) -> Result<IssueKey, ForgeError>;
    }
}

fake! {
    impl GitRepo for Fakes {
        fn key(&self) -> &str {
            REPOSITORY
        }
        fn worktree(&self, run: &RunId) -> Worktree {
            let path = PathBuf::from("/nonexistent");
            Worktree {
                run: run.clone(),
                temp: path.clone(),
                cache: path.clone(),
                objects: path.clone(),
                large_files: path.clone(),
                path,
            }
        }
        async fn has_worktree(&self, _: &RunId) -> bool {
            true
        }
        async fn worktree_folder(&self, _: &RunId) -> WorktreeFolder {
            WorktreeFolder::Present { created_at: None }
        }
        async fn default_branch(&self) -> Result<String, GitError> {
            Ok("main".to_owned())
        }
        async fn fetch(&self, what: Remote<'_>) -> Result<Option<CommitId>, GitError> {
            let head: CommitId = self.state().base_digit.to_string().repeat(40).parse().expect("a full commit id");
            Ok(matches!(what, Remote::Branch("main")).then_some(head))
        }
        async fn check_out(
            &self,
            _: &RunId,
            _: &CommitId,
            _: &CommitId,
            _: &BranchNames,
        ) -> Result<(), GitError> {
            let panics = std::mem::take(&mut self.state().next_checkout_panics);
            assert!(!panics, "a scripted panic in git");
            Ok(())
        }
        async fn save_worktree(&self, _: &RunId, _: &CommitId) -> Result<(), GitError> {
            Ok(())
        }
        async fn remove_worktree(&self, _: &RunId, _: &CommitId) -> Result<(), GitError> {
            Ok(())
        }
        async fn discard_worktree(&self, _: &RunId) -> Result<(), GitError> {
            Ok(())
        }
        async fn forget(&self, run: &RunId) -> Result<(), GitError> {
            self.state().forgotten.push(run.clone());
            Ok(())
        }
        async fn release_state(&self, _: &RunId) -> Result<Option<ReleaseState>, GitError> {
            Ok(None)
        }
        async fn keep_untracked(&self, _: &RunId, _: &CommitId) -> Result<(), GitError> {
            Ok(())
        }
        async fn publish_cache(&self, _: &RunId, _: &str, _: CacheLimits) -> Result<(), GitError> {
            Ok(())
        }
        async fn prune_caches(&self, _: CacheLimits) -> Result<(), GitError> {
            Ok(())
        }
        async fn restore(&self, _: &RunId, _: &CommitId) -> Result<(), GitError> {
            Ok(())
        }
        async fn clean(
            &self,
            _: &RunId,
            _: &CommitId,
            _: Option<&PathFilter>,
        ) -> Result<(), GitError> {
            Ok(())
        }
        async fn uncommittable(&self, _: &RunId) -> Result<Uncommittable, GitError> {
            Ok(Uncommittable::default())
        }
        async fn changes(&self, _: &CommitId, _: &CommitId) -> Result<Vec<FileChange>, GitError> {
            Ok(Vec::new())
        }
        async fn paths(&self, _: &CommitId) -> Result<Vec<String>, GitError> {
            Ok(Vec::new())
        }
        async fn merge_base(
            &self,
            one: &CommitId,
            _: &CommitId,
        ) -> Result<Option<CommitId>, GitError> {
            Ok(Some(one.clone()))
        }
        async fn contains(&self, _: &CommitId, _: &CommitId) -> Result<bool, GitError> {
            Ok(true)
        }
        fn saved_work(&self, _: &RunId) -> (PathBuf, String) {
            unimplemented!("saved_work")
        }
    }
    unused {
        fn branches() -> Result<Vec<(String, CommitId)>, GitError>;
        fn grep(&CommitId, &[String]) -> Result<Vec<MatchedLine>, GitError>;
        fn is_dirty(&RunId, &CommitId) -> Result<bool, GitError>;
        fn commit(&RunId, &[CommitId], &str) -> Result<Option<CommitId>, GitError>;
        fn merge_in(&RunId, &CommitId, &CommitId, &str) -> Result<Merged, GitError>;
        fn write_temp_file(&RunId, &str, String) -> Result<PathBuf, GitError>;
        fn snapshot(&RunId, &CommitId, Option<&CommitId>) -> Result<CommitId, GitError>;
        fn restore_snapshot(&RunId, &Checkout, &CommitId, &CommitId) -> Result<(), GitError>;
        fn pack(PackRequest<'_>) -> Result<Option<Vec<u8>>, GitError>;
        fn unpack(Vec<u8>) -> Result<(), GitError>;
        fn has_commits(&[CommitId]) -> Result<bool, GitError>;
        fn marker(&RunId, WorktreeMarker) -> Result<String, GitError>;
        fn set_marker(&RunId, WorktreeMarker, &str) -> Result<(), GitError>;
        fn release_worktree(&RunId, &CommitId, ReleaseScope) -> Result<bool, GitError>;
        fn restore_released(&RunId, RestorePoint<'_>) -> Result<(), GitError>;
        fn commits(&CommitId, &CommitId) -> Result<Vec<CommitId>, GitError>;
        fn diff(&CommitId, &CommitId) -> Result<Diff, GitError>;
        fn find_added_line(&CommitId, &CommitId, &LineFlag) -> Result<Option<FlaggedLine>, GitError>;
        fn read(&CommitId, &str) -> Result<Option<String>, GitError>;
        fn list_files(&CommitId, &[&str]) -> Result<Vec<String>, GitError>;
        fn history(&CommitId, usize) -> Result<String, GitError>;
        fn log(LogRange<'_>) -> Result<Vec<LoggedCommit>, GitError>;
        fn committed_at(&CommitId) -> Result<Timestamp, GitError>;
        fn parent(&CommitId) -> Result<Option<CommitId>, GitError>;
        fn patch_id(&CommitId, &CommitId) -> Result<String, GitError>;
        fn cherry_pick(&RunId, CherryPick<'_>) -> Result<Merged, GitError>;
        fn overlay(&RunId, &CommitId, &[(String, FileSource)]) -> Result<CommitId, GitError>;
        fn push(&CommitId, &str, Option<&CommitId>) -> Result<Pushed, GitError>;
        fn try_push(&CommitId, &str) -> Result<(), GitError>;
        fn delete_branch(&str, &CommitId) -> Result<(), GitError>;
        fn merge_direct(&RunId, DirectMerge<'_>) -> Result<DirectMergeResult, GitError>;
        fn is_merged_directly(&RunId, &str) -> Result<bool, GitError>;
    }
}

/// Records the end of a model call when it is dropped.
struct ModelCall<'a>(&'a Fakes);

impl Drop for ModelCall<'_> {
    fn drop(&mut self) {
        self.0.state().model_call_ends.push(Instant::now());
    }
}

#[async_trait]
impl Model for Fakes {
    async fn reply(&self, _: &ModelSettings, _: Prompt<'_>) -> Result<Reply, ModelError> {
        self.state().model_call_starts.push(Instant::now());
        let _call = ModelCall(self);
        pending().await
    }
}

fake! {
    impl Files for Fakes {
        async fn agent_rules(
            &self,
            _: &dyn GitRepo,
            _: Option<&CommitId>,
        ) -> Result<String, GitError> {
            Ok(String::new())
        }
        async fn guides(&self, _: &dyn GitRepo, _: &CommitId) -> Result<Guides, GitError> {
            Ok(Guides::default())
        }
        async fn workflows(&self) -> io::Result<Arc<Catalog>> {
            static BUNDLED: LazyLock<Arc<Catalog>> =
                LazyLock::new(|| Arc::new(Catalog::load(&[], None)));
            Ok(Arc::clone(&BUNDLED))
        }
    }
    unused {
        fn queue() -> io::Result<Vec<QueueFile>>;
    }
}

fake! {
    impl Tools for Fakes {
        fn open(&self, _: &SessionId, _: Worktree) -> Box<dyn ToolSession> {
            Box::new(NoTools)
        }
        async fn run(
            &self,
            worktree: &Worktree,
            command: &str,
            _: Duration,
        ) -> Result<CommandOutput, SandboxError> {
            let seconds = command.strip_prefix("sleep ").and_then(|it| it.parse().ok());
            sleep(Duration::from_secs(seconds.expect("every command is a sleep"))).await;
            self.state().commands.push(worktree.run.clone());
            Ok(CommandOutput { exit: Exit::Code(0), text: String::new() })
        }
    }
    unused {
        fn start(&Worktree, &str, &str) -> Result<Box<dyn BackgroundCommand>, SandboxError>;
    }
}

struct NoTools;

fake! {
    impl ToolSession for NoTools {
        fn definitions(&self) -> Vec<WorktreeTool> {
            Vec::new()
        }
    }
    unused {
        fn call(&str, &Value) -> Vec<Content>;
    }
}

fake! {
    impl Agents for Fakes {}
    unused {
        fn start(StartOptions<'_>) -> Result<Box<dyn AgentSession>, AgentError>;
    }
}

#[async_trait]
impl McpServers for Fakes {
    async fn connect(&self) -> Vec<Result<McpConnection, McpOutage>> {
        Vec::new()
    }
}

fake! {
    impl Pages for Fakes {}
    unused {
        fn fetch(&Url) -> Result<Page, String>;
    }
}

#[async_trait]
impl Machine for Fakes {
    async fn capacity(&self) -> MachineCapacity {
        self.state().capacity
    }
}

#[async_trait]
impl Web for Fakes {
    async fn post(&self, _: &Url, id: &str, _: &Value) -> Result<(), ForgeError> {
        self.state().callback_attempts.push(id.to_owned());
        pending().await
    }
}

#[async_trait]
impl Notifier for Fakes {
    fn channel(&self) -> NoticeChannel {
        NoticeChannel::Webhook
    }

    async fn send(&self, message: &OutboxMessage) -> Result<(), SendError> {
        let mut state = self.state();
        let attempt = (message.id.clone(), Instant::now());
        state.notice_attempts.push(attempt);
        if state.refused_run.as_ref() == Some(&message.run) {
            return Err(SendError::new("the receiver answered 400"));
        }
        Ok(())
    }
}
