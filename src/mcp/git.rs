//! What git says about a client's workspace. Nothing here writes to it.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;
use worktrain_config::Environment;

use crate::store::mcp::Checkout;

const DEADLINE: Duration = Duration::from_secs(10);
/// Enough to find git and the user's `safe.directory`. `GIT_DIR` would name another repository.
const VARIABLES: [&str; 3] = ["PATH", "HOME", "XDG_CONFIG_HOME"];

#[derive(Clone)]
pub struct Git {
    env: Environment,
}

impl Git {
    pub fn new(env: Environment) -> Self {
        Self { env }
    }

    /// None outside a repository.
    pub async fn checkout(&self, workspace: &Path) -> Option<Checkout> {
        let (branch, head) = tokio::join!(
            self.ask(workspace, &["branch", "--show-current"]),
            self.ask(workspace, &["rev-parse", "--verify", "HEAD"]),
        );
        Some(Checkout {
            branch: Some(branch?).filter(|name| !name.is_empty()),
            head,
        })
    }

    /// Newest first.
    pub async fn commits_since(&self, workspace: &Path, start: &Checkout) -> Option<Vec<String>> {
        let range = match &start.head {
            Some(head) => format!("{head}..HEAD"),
            None => "HEAD".to_owned(),
        };
        let arguments = [
            "log",
            "--no-merges",
            "--first-parent",
            "--no-show-signature",
            "--max-count=1000",
            "--format=%H",
            range.as_str(),
            "--",
        ];
        let log = self.ask(workspace, &arguments).await?;
        Some(log.lines().map(str::to_owned).collect())
    }

    /// A session needs no repository, so a failure only leaves a fact unknown.
    async fn ask(&self, workspace: &Path, arguments: &[&str]) -> Option<String> {
        self.run(workspace, arguments)
            .await
            .inspect_err(
                |error| tracing::info!(%error, ?arguments, ?workspace, "git gave no answer"),
            )
            .ok()
    }

    async fn run(&self, workspace: &Path, arguments: &[&str]) -> io::Result<String> {
        let mut command = Command::new("git");
        command
            .args(arguments)
            .current_dir(workspace)
            .env_clear()
            .envs(
                VARIABLES
                    .into_iter()
                    .filter_map(|name| Some((name, self.env.get(name)?))),
            )
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = tokio::time::timeout(DEADLINE, command.output()).await??;
        if !output.status.success() {
            return Err(io::Error::other(text(&output.stderr)));
        }
        Ok(text(&output.stdout))
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim().to_owned()
}
