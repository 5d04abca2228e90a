//! Finds reverts and people's corrections of a trigger's merges, and records each as a miss.
//!
//! The scan reads only git and the store. It has its own timer, so that it costs a poll nothing.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use tokio::time::Instant;

use super::poll::Poll;
use crate::domain::run::Branch;
use crate::domain::{CommitId, Correction, CorrectionSource, Issue, IssueKey, RunId, RunSummary};
use crate::policy::corrections::{self, Footprint};
use crate::policy::pipeline::Event;
use crate::policy::queue::outcome::was_moved_since_done;
use crate::policy::text::clip;
use crate::policy::{labels, lessons};
use crate::ports::{LogRange, LoggedCommit, Remote};
use crate::run_supervisor;
use crate::runtime::{OpError, Shared, TriggerContext, lookup};

const SCAN_INTERVAL: Duration = Duration::from_hours(1);
/// Each merge costs a scan one git process.
const MAX_MERGES: usize = 200;
const FAILURE_BYTES: usize = 8_000;
/// An analysis that takes longer is probably parked, and the scan goes on without it.
const ANALYSIS_WAIT: Duration = Duration::from_mins(5);
const ANALYSIS_POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Scans now, and then at every interval. It never returns.
pub(super) async fn watch(shared: Arc<Shared>, context: Arc<TriggerContext>) {
    let mut scanner = Scanner {
        shared,
        context,
        scanned: None,
    };
    loop {
        if scanner.shared.polls_for_work()
            && let Err(error) = scanner.scan().await
        {
            let reason = scanner.context.secrets.redact(&error.to_string());
            tracing::warn!(reason, "merges could not be checked for corrections");
        }
        tokio::time::sleep(SCAN_INTERVAL).await;
    }
}

struct Scanner {
    shared: Arc<Shared>,
    context: Arc<TriggerContext>,
    /// The base's head and the watched runs at the last scan.
    scanned: Option<(CommitId, Vec<RunId>)>,
}

/// A run with the commits of its branch.
struct RunBranch {
    summary: RunSummary,
    branch: Branch,
    commits: Vec<LoggedCommit>,
}

struct Found {
    correction: Correction,
    /// The text that an analysis gets. `None` if there is nothing to analyse.
    details: Option<String>,
}

impl Scanner {
    async fn scan(&mut self) -> Result<(), OpError> {
        let now = Utc::now();
        let mut watched = self.merged_runs().await?;
        watched.retain(|run| {
            run.trigger == self.context.trigger.id && corrections::is_watched(run, now)
        });
        if watched.is_empty() {
            return Ok(());
        }
        for run in &watched {
            if let Some(found) = self.own_revert(run).await? {
                self.record_in_turn(&run.id, found).await?;
            }
        }
        let base_branch = self.context.base_branch().await?;
        let head = lookup::fetch_base(&*self.context.repo, &base_branch).await?;
        let state = (
            head,
            watched.into_iter().map(|run| run.id).collect::<Vec<_>>(),
        );
        if self.scanned.as_ref() != Some(&state) {
            self.scan_history(&state.0, &state.1).await?;
            self.scanned = Some(state);
        }
        Ok(())
    }

    async fn scan_history(&self, head: &CommitId, watched: &[RunId]) -> Result<(), OpError> {
        let since = Utc::now() - corrections::WINDOW;
        let range = LogRange::FirstParents { head, since };
        let history = self.context.repo.log(range).await?;
        let runs = self.own_branches().await?;
        let footprints: Vec<_> = runs.iter().map(|run| Footprint::of(&run.commits)).collect();
        let mut by_people = HashMap::new();
        for commit in &history {
            let is_own_merge = runs.iter().zip(&footprints).any(|(run, footprint)| {
                footprint.is_merged_by(commit, corrections::merged_at(&run.summary))
            });
            if !is_own_merge && !corrections::is_by_bot(commit) {
                by_people.insert(&commit.id, Footprint::of(std::slice::from_ref(commit)));
            }
        }
        for (run, footprint) in runs.iter().zip(&footprints) {
            if !watched.contains(&run.summary.id) {
                continue;
            }
            let mut found = Vec::from_iter(self.commit_on_branch(run).await?);
            let fork = history.iter().position(|it| it.id == run.branch.base);
            for commit in history[..fork.unwrap_or(history.len())].iter().rev() {
                let Some(later) = by_people.get(&commit.id) else {
                    continue;
                };
                let source = if footprint.is_reverted_by(later) {
                    CorrectionSource::Revert
                } else if self
                    .has_new_line(run, footprint.rewritten_by(later))
                    .await?
                {
                    CorrectionSource::Rewrite
                } else {
                    continue;
                };
                found.push(in_commit(source, commit));
            }
            for correction in found {
                self.record_in_turn(&run.summary.id, correction).await?;
            }
        }
        Ok(())
    }

    /// Waits for the analysis, because the next can name its lesson as repeated only once it exists.
    async fn record_in_turn(&self, id: &RunId, found: Found) -> Result<(), OpError> {
        if !record(&self.shared, &self.context, id, found).await? {
            return Ok(());
        }
        let deadline = Instant::now() + ANALYSIS_WAIT;
        while Instant::now() < deadline {
            let run = self.shared.store.stored_run(id).await?;
            if !run.has_background_session() {
                break;
            }
            tokio::time::sleep(ANALYSIS_POLL_INTERVAL).await;
        }
        Ok(())
    }

    async fn merged_runs(&self) -> Result<Vec<RunSummary>, OpError> {
        let (repository, since) = (self.context.repo.key(), Utc::now() - corrections::WINDOW);
        Ok(self
            .shared
            .store
            .merged_runs(repository, since, MAX_MERGES)
            .await?)
    }

    /// The runs whose work may be on the base. One that is open or has failed may have merged
    /// without the store knowing yet.
    async fn own_branches(&self) -> Result<Vec<RunBranch>, OpError> {
        let (store, repo) = (&self.shared.store, &self.context.repo);
        let since = Utc::now() - corrections::WINDOW;
        let mut unmerged = store.open_runs(None).await?;
        unmerged.extend(store.failed_runs(&self.context.trigger.id, since).await?);
        unmerged.retain(|run| run.repository == repo.key() && !run.commits.is_empty());
        let mut summaries = self.merged_runs().await?;
        summaries.extend(unmerged.into_iter().rev().take(MAX_MERGES));
        let mut seen = HashSet::new();
        summaries.retain(|run| corrections::is_own_work(run) && seen.insert(run.id.clone()));

        let mut runs = Vec::new();
        for summary in summaries {
            let Some(branch) = store.stored_run(&summary.id).await?.work.branch else {
                continue;
            };
            let range = LogRange::Between {
                start: &branch.base,
                head: &branch.head,
            };
            let logged = repo.log(range).await;
            match logged {
                Ok(commits) => runs.push(RunBranch {
                    summary,
                    branch,
                    commits,
                }),
                // An expired run's commits may have been pruned, which must not hide the others'.
                Err(error) => {
                    tracing::warn!(run = %summary.id, %error, "a run's commits cannot be read")
                }
            }
        }
        Ok(runs)
    }

    async fn own_revert(&self, run: &RunSummary) -> Result<Option<Found>, OpError> {
        let Some(id) = &run.reverted_by else {
            return Ok(None);
        };
        let revert = self.shared.store.stored_run(id).await?;
        let summary = revert.summary();
        Ok(corrections::confirms_defect(&summary).then(|| Found {
            correction: Correction {
                source: CorrectionSource::OwnRevert,
                commit: summary.head,
            },
            details: Some(clip(&revert.task.body, FAILURE_BYTES)),
        }))
    }

    async fn commit_on_branch(&self, run: &RunBranch) -> Result<Option<Found>, OpError> {
        let unseen = self.commits_after_failure(run).await?;
        let seen: &[LoggedCommit] = if run.branch.has_only_own_commits {
            &[]
        } else {
            &run.commits
        };
        let commit = corrections::first_by_person(seen).or(corrections::first_by_person(&unseen));
        Ok(commit.map(|it| in_commit(CorrectionSource::BranchCommit, it)))
    }

    /// What a person pushed to a failed run's pull request before they merged it.
    async fn commits_after_failure(&self, run: &RunBranch) -> Result<Vec<LoggedCommit>, OpError> {
        let retries = self.shared.store.stored_run(&run.summary.id).await?.retries;
        let Some(number) = run.summary.pull_request.filter(|_| retries > 0) else {
            return Ok(Vec::new());
        };
        let (repo, start) = (&self.context.repo, &run.branch.head);
        let Some(head) = repo.fetch(Remote::PullRequest(number)).await? else {
            return Ok(Vec::new());
        };
        // After a rebase, the new commits are the run's own and the base's.
        if head == *start || !repo.contains(&head, start).await? {
            return Ok(Vec::new());
        }
        let pushed = repo.commits(start, &head).await?;
        let mut commits = repo.log(LogRange::Between { start, head: &head }).await?;
        commits.retain(|commit| pushed.contains(&commit.id));
        Ok(commits)
    }

    /// Whether one of the lines was not in its file before the run, and so can only be the run's.
    async fn has_new_line(
        &self,
        run: &RunBranch,
        mut lines: Vec<(&str, &str)>,
    ) -> Result<bool, OpError> {
        lines.sort_unstable();
        let mut rest = lines.as_slice();
        while let Some(&(path, _)) = rest.first() {
            let (in_file, others) = rest.split_at(rest.partition_point(|line| line.0 == path));
            let before = self.context.repo.read(&run.branch.base, path).await?;
            let old: HashSet<_> = before
                .as_deref()
                .unwrap_or_default()
                .lines()
                .map(str::trim)
                .collect();
            if in_file.iter().any(|line| !old.contains(line.1)) {
                return Ok(true);
            }
            rest = others;
        }
        Ok(false)
    }
}

impl Poll {
    /// An issue gets the done label after it is closed, and loses it before WorkTrain reopens it.
    /// So a person has reopened each issue in `listed` that has the label.
    pub(super) async fn record_reopened_issues(
        &mut self,
        kept: &HashMap<&IssueKey, &Issue>,
    ) -> Result<(), OpError> {
        self.cache.reopened.retain(|key| kept.contains_key(key));
        for (&key, issue) in kept {
            if !labels::has(&issue.labels, labels::DONE) || self.cache.reopened.contains(key) {
                continue;
            }
            let tracker = self.context.tracker()?;
            let scope = tracker.identity().await?.scope;
            let holder = self.shared.store.claim_holder(&scope, key.as_str()).await?;
            let is_merged = |run: &RunSummary| {
                corrections::is_watched(run, Utc::now()) && run.reverted_by.is_none()
            };
            let mut merged = holder.filter(is_merged);
            if self.context.trigger.tracker.is_some() {
                // The triggers of other repositories list the issue too.
                merged = merged.filter(|run| run.trigger == self.context.trigger.id);
                if merged.is_some() && !was_moved_since_done(&tracker.events(key).await?) {
                    merged = None;
                }
            }
            if let Some(run) = merged {
                let comments = tracker.comments(key).await?;
                let comments = lookup::writer_comments(tracker, &comments).await?;
                let task = self.shared.store.stored_run(&run.id).await?.task;
                let found = Found {
                    correction: Correction {
                        source: CorrectionSource::ReopenedIssue,
                        commit: None,
                    },
                    details: corrections::later_comments(&comments, &task.last_comment),
                };
                record(&self.shared, &self.context, &run.id, found).await?;
            }
            self.cache.reopened.insert(key.clone());
        }
        Ok(())
    }
}

fn in_commit(source: CorrectionSource, commit: &LoggedCommit) -> Found {
    Found {
        correction: Correction {
            source,
            commit: Some(commit.id.clone()),
        },
        details: Some(corrections::excerpt(commit)),
    }
}

/// Returns whether the correction is new. The lesson is stored first, so a crash can lose an
/// analysis but never pays for two.
async fn record(
    shared: &Shared,
    context: &Arc<TriggerContext>,
    id: &RunId,
    Found {
        correction,
        details,
    }: Found,
) -> Result<bool, OpError> {
    let known = shared.store.lessons(Some(context.repo.key())).await?;
    let lesson_id = correction.lesson_id(id);
    if known.iter().any(|lesson| lesson.id == lesson_id) {
        return Ok(false);
    }
    let run = shared.store.stored_run(id).await?;
    let lesson = lessons::unanalysed(&run, correction.clone(), Utc::now());
    shared.store.save_lesson(&lesson).await?;
    tracing::info!(run = %id, "{correction}");
    let event = Event::Corrected {
        correction,
        details: details.filter(|_| corrections::may_analyse(&known, Utc::now())),
    };
    run_supervisor::send(shared, context, id, event)
        .await
        .map(|_| true)
}
