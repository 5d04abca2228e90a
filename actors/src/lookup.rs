//! Questions that several actors ask, and writes that look first.

use std::collections::BTreeSet;

use crate::domain::CommitId;
use crate::memos;
use crate::policy::bumps;
use crate::policy::text::Marker;
use crate::policy::trust::{Dossier, Roster};
use crate::ports::{Comment, Forge, Issue, User, Workspace};
use crate::runtime::{Setback, Site, World, outside_write};

/// Asks which of `users` may write.
pub async fn roster(forge: &dyn Forge, users: Vec<&Option<User>>) -> Result<Roster, Setback> {
    let logins: BTreeSet<_> = users
        .into_iter()
        .flatten()
        .filter(|user| !user.is_bot)
        .map(|user| &user.login)
        .collect();
    let mut roster = Roster {
        own_login: forge.identity().await?.login,
        ..Roster::default()
    };
    for login in logins {
        if forge.can_write(login).await? {
            roster.writers.insert(login.clone());
        }
    }
    Ok(roster)
}

pub async fn dossier(world: &World, forge: &dyn Forge, issue: &Issue) -> Result<Dossier, Setback> {
    let events = forge.events(issue.number).await?;
    let comments = forge.comments(issue.number).await?;
    let actors = events.iter().map(|event| &event.actor);
    let users = actors
        .chain(comments.iter().map(|comment| &comment.author))
        .chain([&issue.author])
        .collect();
    let roster = roster(forge, users).await?;
    let own_labels = memos::own_labels(&forge.identity().await?.scope, issue.number)
        .get(world)
        .await?;
    Ok(Dossier {
        issue: issue.clone(),
        events,
        comments,
        roster,
        own_labels,
    })
}

pub async fn only_bumps(
    workspace: &dyn Workspace,
    base: &CommitId,
    head: &CommitId,
) -> Result<bool, Setback> {
    let files = workspace.diff(base, head).await?.files;
    for file in files.iter().filter(|file| !bumps::is_lock_file(file)) {
        if !bumps::is_manifest(file) {
            return Ok(false);
        }
        let after = workspace.read(head, file).await?.unwrap_or_default();
        if workspace
            .read(base, file)
            .await?
            .is_some_and(|before| !bumps::changes_only_versions(&before, &after))
        {
            return Ok(false);
        }
    }
    Ok(!files.is_empty())
}

/// Our comment with this marker. Anyone can type a marker, so the author counts too.
pub async fn own_comment(
    forge: &dyn Forge,
    number: u64,
    marker: &Marker,
) -> Result<Option<Comment>, Setback> {
    let us = roster(forge, Vec::new()).await?;
    let comments = forge.comments(number).await?;
    Ok(comments
        .into_iter()
        .find(|comment| marker.is_on(&comment.body) && us.is_us(comment.author.as_ref())))
}

/// A comment that exists once, however often it is posted.
pub struct Note<'a> {
    pub on: u64,
    pub marker: Marker,
    pub text: &'a str,
    pub closing: &'a str,
}

impl Note<'_> {
    /// Returns the comment's id.
    pub async fn post(&self, site: &Site) -> Result<u64, Setback> {
        let forge = site.forge()?;
        match own_comment(forge, self.on, &self.marker).await? {
            Some(comment) => Ok(comment.id),
            None => Ok(outside_write(
                "forge.comment",
                forge.add_comment(self.on, &self.body(site)),
            )
            .await?),
        }
    }

    pub async fn post_or_edit(&self, site: &Site) -> Result<(), Setback> {
        let (forge, body) = (site.forge()?, self.body(site));
        match own_comment(forge, self.on, &self.marker).await? {
            Some(comment) if comment.body.trim() == body => {}
            Some(comment) => {
                outside_write("forge.edit", forge.edit_comment(comment.id, &body)).await?
            }
            None => drop(outside_write("forge.comment", forge.add_comment(self.on, &body)).await?),
        }
        Ok(())
    }

    fn body(&self, site: &Site) -> String {
        self.marker
            .body(&site.secrets.redact_for_public(self.text), self.closing)
    }
}
