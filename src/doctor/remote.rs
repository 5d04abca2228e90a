//! Fetching from the remote, and asking whether it would take a push.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use secrecy::ExposeSecret;
use tokio::process::Command;
use url::Url;
use worktrain_actors::Site;
use worktrain_actors::domain::{CommitId, RunId};
use worktrain_actors::ports::{GitError, Remote};
use worktrain_config::ForgeKind;

use super::Finding;
use crate::forge::{GitHub, Gitea};

const DEADLINE: Duration = Duration::from_secs(120);
const TOKEN_HELPER: &str = r#"!f() { test "$1" != get || printf 'username=x-access-token\npassword=%s\n' "$WORKTRAIN_GIT_PASSWORD"; }; f"#;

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
    let mut git = Command::new("git");
    let mut settings = vec![("remote.doctor.url".to_owned(), origin)];
    let address = site.workspace.key();
    if let Some(source) = &site.trigger.forge
        && let Ok(url) = Url::parse(address)
        && matches!(url.scheme(), "http" | "https")
    {
        let token = match source.kind {
            ForgeKind::GitHub => GitHub::new(source)?.token().await?,
            ForgeKind::Gitea => Gitea::new(source)?.token().await?,
        };
        git.env("WORKTRAIN_GIT_PASSWORD", token.expose_secret());
        let helper = format!("credential.{}.helper", url.origin().ascii_serialization());
        // The empty value drops the user's own helpers.
        settings = vec![
            ("remote.doctor.url".to_owned(), address),
            (helper.clone(), ""),
            (helper, TOKEN_HELPER),
        ];
    }
    git.env("GIT_CONFIG_COUNT", settings.len().to_string());
    for (index, (key, value)) in settings.into_iter().enumerate() {
        git.env(format!("GIT_CONFIG_KEY_{index}"), key);
        git.env(format!("GIT_CONFIG_VALUE_{index}"), value);
    }
    let prefix = &site.trigger.delivery.branch_prefix;
    git.arg("--git-dir")
        .arg(repository)
        .args(["push", "--dry-run", "--no-verify", "--no-signed", "doctor"])
        .arg(format!("{}:refs/heads/{prefix}{id}", base.commit))
        .env("GIT_TERMINAL_PROMPT", "0")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = tokio::time::timeout(DEADLINE, git.output())
        .await
        .context("the remote did not answer")??;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", said.trim());
    Ok(())
}
