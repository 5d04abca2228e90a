//! The repository in a `source` block, and the credentials for it.

use super::daemon::Daemon;
use super::field::Field;
use super::provider::Kind;
use super::section::Section;
use crate::forge::{TOKEN_VARIABLE, WRITE_INTERVAL, github_api};
use crate::{Credentials, Environment, ForgeSource, GitLabSource};

pub(super) fn forge(kind: Kind, source: Section<'_>, daemon: &Daemon<'_>) -> Option<ForgeSource> {
    if kind == Kind::GitLab {
        return None;
    }
    let inherited = (kind == Kind::GitHubQueue).then_some(&daemon.inherited);
    let repository = source
        .get("repo")
        .or(inherited.and_then(|queue| queue.repository));
    let (token, app) = (source.get("token"), source.get("app"));
    let base_url = source.read("baseUrl", Field::base_url);
    let write_interval = source.read("writeIntervalSeconds", Field::seconds_or_zero);

    let required = matches!(
        kind,
        Kind::GitHubQueue | Kind::GitHubIssues | Kind::GitHubPulls
    );
    let is_described = repository.or(token).or(app).is_some() || base_url.is_some();
    if !required && !is_described {
        if let Some(field) = source.get("writeIntervalSeconds") {
            field.warn("has no effect without `repo`; add that, or remove this");
        }
        return None;
    }

    let base_url = base_url.unwrap_or_else(github_api);
    let on_github = base_url == github_api();
    let inherited_token = inherited.and_then(|queue| queue.token);
    let credentials = match (token, app) {
        (Some(_), Some(app)) => app.refuse("cannot be used beside `token`; remove one of them"),
        (None, Some(app)) => app_credentials(app.section(), daemon.env),
        (token, None) => match token.or(inherited_token) {
            Some(token) => token.secret(daemon.env).map(Credentials::Token),
            None if required => source.missing("token", "$GITHUB_TOKEN"),
            None => usual_token(source, on_github, daemon.env),
        },
    };
    let repository = repository.or_else(|| source.missing("repo", "acme/app"));
    Some(ForgeSource {
        repository: repository?.parsed()?,
        base_url,
        credentials: credentials?,
        write_interval: write_interval.unwrap_or(WRITE_INTERVAL),
    })
}

/// `GITHUB_TOKEN` goes to another host only if the file says so.
fn usual_token(source: Section<'_>, on_github: bool, env: &Environment) -> Option<Credentials> {
    let token = env.secret(TOKEN_VARIABLE).filter(|_| on_github);
    if token.is_none() {
        let problem =
            "has no token, so a branch is only pushed; add `token: $NAME` for pull requests";
        source.field.warn(problem);
    }
    token.map(Credentials::Token)
}

fn app_credentials(app: Section<'_>, env: &Environment) -> Option<Credentials> {
    let id = |key| app.require(key, "123456")?.whole::<u64>(1..=1 << 53);
    let (id, installation_id) = (id("id"), id("installationId"));
    let private_key_path = app
        .require("privateKeyPath", "app.pem")?
        .existing_path(env)?;
    Some(Credentials::App {
        id: id?,
        installation_id: installation_id?,
        private_key_path,
    })
}

pub(super) fn gitlab(source: Section<'_>, env: &Environment) -> Option<GitLabSource> {
    let base_url = source
        .require("baseUrl", "https://gitlab.com")
        .and_then(Field::base_url);
    let project_id = source
        .require("projectId", "acme/app")
        .and_then(Field::text);
    let token = source.require("token", "$GITLAB_TOKEN")?.secret(env)?;
    Some(GitLabSource {
        base_url: base_url?,
        project_id: project_id?,
        token,
    })
}
