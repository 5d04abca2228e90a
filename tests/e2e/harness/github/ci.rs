//! Continuous integration: a function from a commit to its result.

use crate::harness::Git;

/// The name of the one Actions job.
pub const CHECK_NAME: &str = "build";
pub const STATUS_NAME: &str = "external";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ci {
    Absent,
    Pending,
    Passed,
    /// With the job's log.
    Failed(String),
}

/// The two APIs that report on a commit.
#[derive(Clone, Copy, Debug)]
pub enum Reporter {
    Actions,
    CommitStatus,
}

/// What a CI function is asked about.
pub struct Commit<'a> {
    pub id: &'a str,
    /// How often its job has been rerun.
    pub reruns: usize,
    pub(super) origin: &'a Git,
}

impl Commit<'_> {
    pub fn file(&self, path: &str) -> Option<String> {
        self.origin.file(self.id, path)
    }
}

type Judge = Box<dyn Fn(&Commit<'_>) -> Ci + Send>;

pub struct CiState {
    pub(super) actions: Judge,
    pub(super) commit_status: Judge,
    /// Oldest first. A rerun is a new job, with a new id.
    pub jobs: Vec<Job>,
}

#[derive(Clone)]
pub struct Job {
    pub id: u64,
    /// The workflow run, which a rerun keeps.
    pub run: u64,
    pub commit: String,
    pub reruns: usize,
    /// A rerun is seen running once before it has a result.
    pub starting: bool,
}

impl Default for CiState {
    fn default() -> Self {
        Self {
            actions: Box::new(|_| Ci::Passed),
            commit_status: Box::new(|_| Ci::Absent),
            jobs: Vec::new(),
        }
    }
}

impl CiState {
    pub fn set(&mut self, reporter: Reporter, judge: Judge) {
        match reporter {
            Reporter::Actions => self.actions = judge,
            Reporter::CommitStatus => self.commit_status = judge,
        }
    }
}
