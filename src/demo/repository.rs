//! The demo's remote, and a checkout of it.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

/// What the remote holds at first.
pub enum Project {
    /// Names and contents.
    Files(&'static [(&'static str, &'static str)]),
    /// The commit that this checkout is at. The checkout is only read.
    CopyOf(PathBuf),
}

pub struct Repository {
    pub checkout: PathBuf,
    remote: PathBuf,
    start: String,
}

impl Repository {
    pub async fn create(root: &Path, project: &Project) -> Result<Self> {
        git(root, ["init", "--bare", "-b", "main", "remote.git"]).await?;
        let remote = root.join("remote.git");
        let source = match project {
            Project::Files(files) => commit(root, files).await?,
            Project::CopyOf(checkout) => {
                let shallow = git(checkout, ["rev-parse", "--is-shallow-repository"]).await?;
                ensure!(
                    shallow == "false",
                    "{} is a shallow clone; run `git fetch --unshallow` there",
                    checkout.display()
                );
                checkout.clone()
            }
        };
        let fetch = [
            OsStr::new("fetch"),
            source.as_os_str(),
            OsStr::new("HEAD:refs/heads/main"),
        ];
        git(&remote, fetch)
            .await
            .with_context(|| format!("cannot copy the last commit of {}", source.display()))?;
        git(root, ["clone", "remote.git", "checkout"]).await?;
        Ok(Self {
            checkout: root.join("checkout"),
            start: git(&remote, ["rev-parse", "main"]).await?,
            remote,
        })
    }

    pub async fn diff(&self) -> Result<String> {
        git(&self.remote, ["diff", self.start.as_str(), "main"]).await
    }
}

async fn commit(root: &Path, files: &[(&str, &str)]) -> Result<PathBuf> {
    git(root, ["init", "project"]).await?;
    let project = root.join("project");
    for (name, text) in files {
        fs::write(project.join(name), text)?;
    }
    git(&project, ["add", "."]).await?;
    git(&project, ["commit", "-m", "Start the project"]).await?;
    Ok(project)
}

/// Runs with none of the user's configuration.
async fn git(
    folder: &Path,
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Result<String> {
    let output = Command::new("git")
        .args(["-c", "user.name=Demo", "-c", "user.email=demo@localhost"])
        .args(["-c", "gc.auto=0", "-c", "maintenance.auto=false"])
        .args(arguments)
        .current_dir(folder)
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output()
        .await
        .context("cannot run git; install it")?;
    ensure!(
        output.status.success(),
        "git failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().into())
}
