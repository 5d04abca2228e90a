//! A queue of issues on a forge.

use std::collections::HashMap;

use tokio::sync::OnceCell;
use worktrain_config::{Queue, QueuedBy};

use super::judge::{Scene, version_of};
use super::poll::Poll;
use super::preview::Preview;
use crate::common::{lookup, memos};
use crate::domain::{Origin, RunState, RunSummary};
use crate::policy::pipeline::Event;
use crate::policy::routing::Maturity;
use crate::policy::selection::{self, Skip};
use crate::policy::{looks, slots, text};
use crate::ports::{Issue, IssueFilter};
use crate::runtime::Setback;

impl Poll {
    pub(super) async fn survey_forge(
        &mut self,
        queue: &Queue,
        open: &[RunSummary],
        room: usize,
    ) -> Result<Preview, Setback> {
        let site = self.site.clone();
        let forge = site.forge()?;
        let mut scene = Scene {
            forge,
            queue,
            identity: forge.identity().await?,
            has_room_for_drafts: slots::has_room_for_drafts(&site.trigger, open),
            running: HashMap::new(),
            outsiders: HashMap::new(),
            pulls: OnceCell::new(),
            branches: OnceCell::new(),
        };
        let filter = match &queue.by {
            _ if queue.work_on_all.is_some() => IssueFilter::Open,
            QueuedBy::Label(label) => IssueFilter::OpenWithLabel(label),
            QueuedBy::Assignee(login) => {
                IssueFilter::OpenAssignedTo(login.as_deref().unwrap_or(&scene.identity.login))
            }
        };
        let issues = forge.issues(filter).await?;
        let listed: HashMap<_, _> = issues.iter().map(|issue| (issue.number, issue)).collect();
        self.follow_all(&mut scene, open, &listed).await?;
        self.recollection
            .skipped
            .retain(|number, _| listed.contains_key(number));
        self.recollection
            .ranked
            .retain(|number, _| listed.contains_key(number));

        let mut preview = Preview::default();
        if room == 0 {
            return Ok(preview);
        }
        let mut ranked = Vec::with_capacity(issues.len());
        for issue in &issues {
            let version = version_of(issue);
            ranked.push((self.rank(queue, issue, version), issue, version));
        }
        ranked.sort_by_key(|(rank, issue, _)| (*rank, issue.created_at, issue.number));
        for ((_, maturity), issue, version) in ranked {
            let verdict = match self.judge(&mut scene, issue, version).await {
                Err(Setback::Lasting(reason)) => {
                    self.name_once(format!("issues cannot be judged: {reason}"));
                    Err(Skip::Unusable(reason))
                }
                verdict => verdict?,
            };
            preview.add(Some(issue.number), &issue.title, maturity, verdict);
            if preview.picked.len() == room {
                break;
            }
        }
        Ok(preview)
    }

    async fn follow_all<'a>(
        &mut self,
        scene: &mut Scene<'a>,
        open: &'a [RunSummary],
        listed: &HashMap<u64, &Issue>,
    ) -> Result<(), Setback> {
        // For a crowd, asking again after a restart would use up much of the hour's quota.
        let memo = (open.len() > looks::CROWD).then(|| memos::followed(&self.site.trigger.id));
        if let Some(memo) = &memo
            && self.recollection.followed.is_empty()
        {
            self.recollection.followed = memo.get(&self.world).await?;
        }
        for run in open.iter().filter(|run| run.state != RunState::Ended) {
            let Origin::Issue { number } = run.origin else {
                continue;
            };
            scene.running.insert(number, &run.id);
            self.recollection.skipped.remove(&number);
            match self
                .follow(scene, run, number, listed.get(&number).copied())
                .await
            {
                Err(Setback::Lasting(reason)) => {
                    self.name_once(format!("#{number} cannot be followed: {reason}"))
                }
                followed => followed?,
            }
        }
        let followed = &mut self.recollection.followed;
        followed.retain(|number, _| listed.contains_key(number));
        if let Some(memo) = memo {
            memo.update(&self.world, |stored| stored.clone_from(followed))
                .await?;
        }
        Ok(())
    }

    /// Cancels the run if its issue is closed or withdrawn, and passes on what writers have said.
    async fn follow(
        &mut self,
        scene: &Scene<'_>,
        run: &RunSummary,
        number: u64,
        listed: Option<&Issue>,
    ) -> Result<(), Setback> {
        // An issue can slip between the pages of a list, so its absence proves nothing.
        let issue = match listed {
            Some(issue) => Some(issue.clone()),
            None => scene.forge.issue(number).await?,
        };

        if let Some(reason) =
            selection::reason_to_cancel(issue.as_ref(), scene.queue, &scene.identity.login)
        {
            return self.cancel(&run.id, reason).await;
        }
        let version = version_of(&issue);
        if self.recollection.followed.get(&number) != Some(&version) {
            let comments = scene.forge.comments(number).await?;
            let heard = lookup::writer_comments(scene.forge, &comments).await?;
            self.send(&run.id, Event::IssueComments(heard)).await?;
            self.recollection.followed.insert(number, version);
        }
        Ok(())
    }

    fn rank(&mut self, queue: &Queue, issue: &Issue, version: u64) -> (usize, Maturity) {
        if let Some(&(seen, rank)) = self.recollection.ranked.get(&issue.number)
            && seen == version
        {
            return rank;
        }
        let rank = selection::rank(queue, &text::visible(&issue.body), &issue.labels);
        self.recollection
            .ranked
            .insert(issue.number, (version, rank));
        rank
    }
}
