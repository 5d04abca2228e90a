//! A first trigger for a checkout.

mod file;
mod gitea;
mod project;
mod worker;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;
use worktrain_config::{Config, ForgeKind, QUEUE_LABEL, RepositoryName};

pub use file::TriggersFile;
use gitea::GiteaRepository;
use project::Commands;
use worker::Worker;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Draft {
    pub id: String,
    pub source: Source,
    /// The variables that the trigger needs, and that are not set.
    pub missing_variables: Vec<&'static str>,
    /// The queue is a folder, although the origin could be on Gitea.
    #[serde(skip)]
    pub may_be_on_gitea: bool,
    workspace_path: String,
    default_branch: Option<String>,
    #[serde(flatten)]
    worker: Worker,
    #[serde(flatten)]
    commands: Commands,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    /// On GitHub, as `owner/name`.
    Repo(String),
    Gitea(GiteaRepository),
    Dir(PathBuf),
}

impl Draft {
    pub async fn for_checkout(
        checkout: &Path,
        forge: ForgeKind,
        file: &TriggersFile,
        config: &Config,
    ) -> Result<Self> {
        let origin = crate::git::origin_of(checkout).await?;
        let id = file.free_id(&name_of(checkout));
        let on_gitea = GiteaRepository::behind(origin.trim());
        let is_hosted = on_gitea.is_some();
        let source = match forge {
            ForgeKind::GitHub => match RepositoryName::on_github(&origin) {
                Some(repository) => Source::Repo(repository.to_string()),
                None => Source::Dir(config.home.path().join("queues").join(&id)),
            },
            ForgeKind::Gitea => Source::Gitea(on_gitea.context(
                "the origin is no address of a repository on Gitea; see \
                 `git remote get-url origin`, or leave out --gitea",
            )?),
        };
        let is_set = |variable: &str| config.env.get(variable).is_some();
        let worker = Worker::at_hand(&config.env);
        let token = match source {
            Source::Repo(_) => Some(ForgeKind::GitHub.token_variable()),
            Source::Gitea(_) => Some(ForgeKind::Gitea.token_variable()),
            Source::Dir(_) => None,
        };
        let needed = token.into_iter().chain(worker.key_variable());
        let path = checkout.to_str();
        Ok(Self {
            id,
            may_be_on_gitea: is_hosted && matches!(source, Source::Dir(_)),
            source,
            missing_variables: needed.filter(|variable| !is_set(variable)).collect(),
            workspace_path: path
                .context("the checkout's path is not UTF-8; rename it")?
                .to_owned(),
            default_branch: crate::git::default_branch_of(checkout).await?,
            worker,
            commands: Commands::guess(checkout),
        })
    }

    /// One item of a YAML list. Values are written as JSON, which YAML reads as it is.
    pub fn yaml(&self) -> String {
        let (provider, source) = match &self.source {
            Source::Repo(repository) => (
                queue_on(ForgeKind::GitHub),
                format!(
                    "repo: {}\n    token: ${}",
                    json!(repository),
                    ForgeKind::GitHub.token_variable()
                ),
            ),
            Source::Gitea(gitea) => (
                queue_on(ForgeKind::Gitea),
                format!(
                    "baseUrl: {}\n    repo: {}\n    token: ${}",
                    json!(gitea.base_url),
                    json!(gitea.repo),
                    ForgeKind::Gitea.token_variable()
                ),
            ),
            Source::Dir(folder) => (
                "local_queue_poll  # Takes each Markdown file in `dir` as an issue.".to_owned(),
                format!("dir: {}", json!(folder.to_string_lossy())),
            ),
        };
        let branch = self.default_branch.as_deref().unwrap_or("main");
        let lines = [
            format!("- id: {}", json!(self.id)),
            format!("provider: {provider}"),
            format!(
                "workspacePath: {}  # Read, never written.",
                json!(self.workspace_path)
            ),
            format!("source:\n    {source}"),
            "# Runs start from the remote's default branch, unless this names another.".to_owned(),
            format!("# baseBranch: {}", json!(branch)),
            format!(
                "setup: {}  # Once in each worktree.",
                list(&self.commands.setup)
            ),
            format!("checks: {}  # On each commit.", list(&self.commands.checks)),
            "autoMerge: false  # If true, what passes checks, review and CI is merged.".to_owned(),
            "budget: {maxCostUsd: 10}  # The most that one run spends.".to_owned(),
            format!("agentConfig:\n    {}\n", self.worker.yaml()),
        ];
        lines.join("\n  ")
    }
}

fn queue_on(forge: ForgeKind) -> String {
    let provider = forge.queue_provider();
    format!("{provider}  # Takes the issues that a writer labels `{QUEUE_LABEL}`.")
}

fn list(commands: &[String]) -> String {
    let quoted: Vec<_> = commands.iter().map(|it| json!(it).to_string()).collect();
    format!("[{}]", quoted.join(", "))
}

/// The folder's name, as far as an id may hold it.
fn name_of(checkout: &Path) -> String {
    let name = checkout.file_name().unwrap_or_default().to_string_lossy();
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    match words.as_slice() {
        [] => "app".to_owned(),
        words => words.join("-").chars().take(60).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_folder_gives_a_valid_id() {
        assert_eq!(name_of(Path::new("/src/.my app #2")), "my-app-2");
        assert_eq!(name_of(Path::new("/src/日本")), "app");
    }
}
