//! Continuous integration: a function from a commit to its result.

use super::state::State;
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
    origin: &'a Git,
}

impl Commit<'_> {
    pub fn file(&self, path: &str) -> Option<String> {
        self.origin.file(self.id, path)
    }
}

type Judge = Box<dyn Fn(&Commit<'_>) -> Ci + Send>;

pub struct CiState {
    actions: Judge,
    commit_status: Judge,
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

impl State {
    pub fn latest_job(&mut self, commit: &str) -> Job {
        if let Some(job) = self.ci.jobs.iter().rfind(|job| job.commit == commit) {
            return job.clone();
        }
        let job = Job {
            id: self.next_id(),
            run: self.next_id(),
            commit: commit.to_owned(),
            reruns: 0,
            starting: false,
        };
        self.ci.jobs.push(job.clone());
        job
    }

    pub fn job_result(&self, job: &Job) -> Ci {
        if job.starting {
            return Ci::Pending;
        }
        (self.ci.actions)(&Commit {
            id: &job.commit,
            reruns: job.reruns,
            origin: &self.origin,
        })
    }

    pub fn commit_status(&self, commit: &str) -> Ci {
        (self.ci.commit_status)(&Commit {
            id: commit,
            reruns: 0,
            origin: &self.origin,
        })
    }

    /// The result of the check or status of that name.
    pub fn named_result(&mut self, commit: &str, name: &str) -> Ci {
        match name {
            CHECK_NAME => {
                let job = self.latest_job(commit);
                self.job_result(&job)
            }
            STATUS_NAME => self.commit_status(commit),
            _ => Ci::Absent,
        }
    }
}
