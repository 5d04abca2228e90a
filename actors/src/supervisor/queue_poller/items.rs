//! Pollers that start one run for each new issue, pull request or merge request. The run is stored
//! at once and waits its turn, so nothing is lost however many arrive.

use worktrain_config::{GitLabPoll, ItemPoll, Phase};

use super::poll::Poll;
use super::preview::{Preview, Start};
use crate::common::{lookup, memos};
use crate::domain::{Job, Origin, RunSummary};
use crate::policy::items::{self, Baseline, Item};
use crate::policy::routing::Maturity;
use crate::policy::selection::Skip;
use crate::policy::trust::Warrant;
use crate::policy::{errand, text};
use crate::ports::{Claim, Issue, IssueFilter, Pull, PullFilter};
use crate::runtime::Setback;

impl Poll {
    pub(super) async fn survey_issues(
        &mut self,
        poll: &ItemPoll,
        open: Option<&[RunSummary]>,
    ) -> Result<Preview, Setback> {
        let issues = self.site.forge()?.issues(IssueFilter::Open).await?;
        let items: Vec<_> = issues.iter().map(Item::from_issue).collect();
        let baseline = self.baseline(&items, open).await?;
        let mut preview = Preview::default();
        for (issue, item) in issues
            .iter()
            .zip(&items)
            .rev()
            .filter(|(_, item)| item.passes_filters(poll) && item.is_news(poll, &baseline))
        {
            let Some(claim) = self.unclaimed(item.number.to_string()).await? else {
                continue;
            };
            let is_ordered = match self.is_ordered(poll, issue).await {
                Err(Setback::Lasting(reason)) => Err(Skip::Unusable(reason)),
                is_ordered => is_ordered?,
            };
            let verdict = is_ordered.map(|()| {
                let mut task = item.task(&poll.errand, Origin::Event);
                task.body = format!(
                    "{}\n\n{}\n\n{}",
                    task.body,
                    text::visible_title(&issue.title),
                    text::visible(&issue.body)
                );
                Start::New {
                    job: errand::job_of(&self.site.trigger),
                    task,
                    claim,
                }
            });
            preview.add(Some(issue.number), &issue.title, Maturity::Idea, verdict);
        }
        Ok(preview)
    }

    async fn is_ordered(
        &self,
        poll: &ItemPoll,
        issue: &Issue,
    ) -> Result<Result<(), Skip>, Setback> {
        let forge = self.site.forge()?;
        let dossier = lookup::dossier(&self.world, forge, issue).await?;
        let approval = match dossier.warrant(&poll.label_filter) {
            None => return Ok(Err(Skip::Unapproved)),
            Some(Warrant::Author) => return Ok(Ok(())),
            Some(Warrant::Label(approval)) => approval,
        };
        let is_tampered =
            dossier.is_tampered(&approval, forge.last_edit(issue.number).await?.as_ref());
        Ok(if is_tampered {
            Err(Skip::Tampered)
        } else {
            Ok(())
        })
    }

    pub(super) async fn survey_pulls(
        &mut self,
        poll: &ItemPoll,
        open: Option<&[RunSummary]>,
    ) -> Result<Preview, Setback> {
        let pulls = self.site.forge()?.pulls(PullFilter::Open).await?;
        let items: Vec<_> = pulls.iter().map(Item::from_pull).collect();
        let baseline = self.baseline(&items, open).await?;
        let us = lookup::roster(self.site.forge()?, Vec::new()).await?;
        let mut preview = Preview::default();
        for (pull, item) in
            pulls.iter().zip(&items).rev().filter(|(pull, item)| {
                items::wants_pull(poll, pull, &us) && item.passes_filters(poll)
            })
        {
            if !item.is_news(poll, &baseline) {
                continue;
            }
            let start = if self
                .site
                .trigger
                .phase(Phase::Workflow)
                .workflow_id
                .is_some()
            {
                let task = item.task(
                    &poll.errand,
                    Origin::Pull {
                        number: pull.number,
                    },
                );
                self.unclaimed(pull.number.to_string())
                    .await?
                    .map(|claim| Start::New {
                        job: errand::job_of(&self.site.trigger),
                        task,
                        claim,
                    })
            } else {
                self.review_of(pull, item, poll, &baseline, open.unwrap_or_default())
                    .await?
            };
            if let Some(start) = start {
                preview.add(Some(pull.number), &pull.title, Maturity::Idea, Ok(start));
            }
        }
        Ok(preview)
    }

    async fn review_of(
        &self,
        pull: &Pull,
        item: &Item,
        poll: &ItemPoll,
        baseline: &Baseline,
        open: &[RunSummary],
    ) -> Result<Option<Start>, Setback> {
        let job = Job::Review { pull: pull.number };
        let reviewed = memos::reviewed_head(self.site.workspace.key(), pull.number)
            .get(&self.world)
            .await?;
        let Some(name) = items::review_due(poll, pull, baseline, reviewed.as_ref(), open) else {
            return Ok(None);
        };
        let mut task = item.task(&poll.errand, Origin::Event);
        task.body = format!("{}\n\n{}", task.title, task.body);
        task.title = job.title();
        Ok(self
            .unclaimed(name)
            .await?
            .map(|claim| Start::New { job, task, claim }))
    }

    pub(super) async fn survey_gitlab(
        &mut self,
        GitLabPoll { source, poll }: &GitLabPoll,
        open: Option<&[RunSummary]>,
    ) -> Result<Preview, Setback> {
        let requests = self.world.web.merge_requests(source).await?;
        let items: Vec<_> = requests.iter().map(Item::from_merge_request).collect();
        let baseline = self.baseline(&items, open).await?;
        let mut preview = Preview::default();
        for (request, item) in requests
            .iter()
            .zip(&items)
            .filter(|(_, item)| item.passes_filters(poll) && item.is_news(poll, &baseline))
        {
            if let Some(claim) = self.unclaimed(request.id.to_string()).await? {
                let start = Start::New {
                    job: errand::job_of(&self.site.trigger),
                    task: item.task(&poll.errand, Origin::Event),
                    claim,
                };
                preview.add(Some(request.iid), &request.title, Maturity::Idea, Ok(start));
            }
        }
        Ok(preview)
    }

    async fn baseline(
        &self,
        items: &[Item],
        open: Option<&[RunSummary]>,
    ) -> Result<Baseline, Setback> {
        let memo = memos::baseline(&self.site.trigger.id);
        if let Some(baseline) = memo.get(&self.world).await? {
            return Ok(baseline);
        }
        let baseline = Baseline::of(items);
        if open.is_some() {
            memo.set(&self.world, &Some(baseline.clone())).await?;
        }
        Ok(baseline)
    }

    async fn unclaimed(&self, item: String) -> Result<Option<Claim>, Setback> {
        let claim = Claim {
            scope: format!("poll/{}", self.site.trigger.id),
            item,
            replaces: None,
        };
        Ok(self
            .world
            .store
            .claimant(&claim.scope, &claim.item)
            .await?
            .is_none()
            .then_some(claim))
    }
}
