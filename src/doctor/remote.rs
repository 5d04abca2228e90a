//! Fetching from the remote, and asking whether it would take a push.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;
use worktrain_actors::Site;
use worktrain_actors::domain::{CommitId, RunId};
use worktrain_actors::ports::{GitError, Remote};

use super::Finding;
use crate::forge;
use crate::git::{Address, Login, unattended};

const DEADLINE: Duration = Duration::from_secs(120);

/// Where a run would start.
pub struct Base {
    pub branch: String,
    pub commit: CommitId,
}

pub async fn fetch_base(site: &Site) -> Result<Base, Finding> {
    let failure = |error: GitError| {
        let remedy = "see that `git fetch` works in the checkout without a prompt; over HTTPS, the \
                      token needs to read Contents";
        Finding::failed("fetch", error, remedy)
    };
    let branch = match &site.trigger.delivery.base_branch {
        Some(branch) => branch.clone(),
        None => site.workspace.default_branch().await.map_err(failure)?,
    };
    let fetched = site.workspace.fetch(Remote::Branch(&branch)).await;
    let commit = fetched.map_err(failure)?.ok_or_else(|| {
        let detail = format!("the remote has no branch {branch}");
        Finding::failed("fetch", detail, "push it, or correct `baseBranch`")
    })?;
    Ok(Base { branch, commit })
}

pub async fn push_access(site: &Site, origin: &str, base: &Base) -> Finding {
    match dry_run(site, origin, base).await {
        Ok(()) => Finding::ok("push", "the remote accepts a dry run"),
        Err(error) => Finding::failed(
            "push",
            format!("{error:#}"),
            "over HTTPS, let the token write Contents; over SSH, use a key that may write",
        ),
    }
}

/// From the scratch home's bare repository, with the login that a run would use.
async fn dry_run(site: &Site, origin: &str, base: &Base) -> Result<()> {
    let id = RunId::random();
    let (repository, _) = site.workspace.saved_work(&id);
    let origin = Address::new(origin);
    let mut git = unattended(std::env::vars_os());
    if let Some(host) = &origin.web_host
        && let Some(login) = login(site, &origin).await?
    {
        login.hand_to(&mut git, host);
    }
    let mut git = Command::from(git);
    let prefix = &site.trigger.delivery.branch_prefix;
    git.arg("--git-dir")
        .arg(repository)
        .args(["push", "--dry-run", "--no-verify", "--no-signed", "--"])
        .arg(&origin.url)
        .arg(format!("{}:refs/heads/{prefix}{id}", base.commit))
        .kill_on_drop(true);
    let output = tokio::time::timeout(DEADLINE, git.output())
        .await
        .context("the remote did not answer")??;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", said.trim());
    Ok(())
}

async fn login(site: &Site, origin: &Address) -> Result<Option<Login>> {
    let Some(source) = &site.trigger.forge else {
        return Ok(origin.login.clone());
    };
    let token = forge::host(source)?.token().await?;
    Ok(Some(Login::of_token(token)))
}
