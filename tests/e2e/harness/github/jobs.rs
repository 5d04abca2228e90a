//! What CI says of a commit, as a job or as a status.

use super::ci::{CHECK_NAME, Ci, Commit, Job, STATUS_NAME};
use super::state::State;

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
