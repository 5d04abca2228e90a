//! The repository in a `source` block, and the credentials for it.

use std::time::Duration;

use url::Url;

use super::daemon::Daemon;
use super::field::Field;
use super::section::Section;
use crate::forge::{TOKEN_VARIABLE, WRITE_INTERVAL, gitea_api, github_api, is_gitea_api};
use crate::provider::ProviderKind;
use crate::{Credentials, Environment, ForgeKind, ForgeSource, GitLabSource};

pub(super) fn forge(
    kind: ProviderKind,
    source: Section<'_>,
    daemon: &Daemon<'_>,
) -> Option<ForgeSource> {
    if kind == ProviderKind::GitLab {
        return None;
    }
    let inherited = (kind == ProviderKind::GitHubQueue).then_some(&daemon.inherited);
    let repository = source
        .get("repo")
        .or(inherited.and_then(|queue| queue.repository));
    let (token, app) = (source.get("token"), source.get("app"));
    let base_url = source.read("baseUrl", Field::base_url);
    let write_interval = source.read("writeIntervalSeconds", Field::seconds_or_zero);
    let forge_kind = forge_kind(kind, source, base_url.as_ref());
    let on_gitea = forge_kind == ForgeKind::Gitea;
    if on_gitea && source.get("baseUrl").is_none() {
        source.missing::<()>("baseUrl", "https://git.example.com");
    }

    let required = matches!(
        kind,
        ProviderKind::GitHubQueue
            | ProviderKind::GiteaQueue
            | ProviderKind::GitHubIssues
            | ProviderKind::GitHubPulls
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
            None if required && on_gitea => source.missing("token", "$GITEA_TOKEN"),
            None if required => source.missing("token", "$GITHUB_TOKEN"),
            None => usual_token(source, on_github, daemon.env),
        },
    };
    let repository = repository.or_else(|| source.missing("repo", "acme/app"));
    let mut forge = ForgeSource {
        kind: ForgeKind::GitHub,
        repository: repository?.parsed()?,
        base_url,
        credentials: credentials?,
        write_interval: write_interval.unwrap_or(WRITE_INTERVAL),
    };
    if on_gitea {
        place_on_gitea(&mut forge, source);
    }
    Some(forge)
}

fn forge_kind(kind: ProviderKind, source: Section<'_>, base_url: Option<&Url>) -> ForgeKind {
    let named = source.read("forge", |field| match field.keyword::<ForgeKind>()? {
        ForgeKind::GitHub if kind == ProviderKind::GiteaQueue => {
            field.refuse("cannot be github on a Gitea queue; remove it, or use github_queue_poll")
        }
        named => Some(named),
    });
    let is_implied = kind == ProviderKind::GiteaQueue || base_url.is_some_and(is_gitea_api);
    named.unwrap_or(if is_implied {
        ForgeKind::Gitea
    } else {
        ForgeKind::GitHub
    })
}

/// A source that names no forge is on Gitea if it has the address of one of these APIs.
pub(super) fn recognise_gitea(forge: &mut ForgeSource, source: Section<'_>, apis: &[Url]) {
    if forge.kind == ForgeKind::GitHub
        && source.get("forge").is_none()
        && apis.contains(&gitea_api(&forge.base_url))
    {
        place_on_gitea(forge, source);
    }
}

fn place_on_gitea(forge: &mut ForgeSource, source: Section<'_>) {
    forge.kind = ForgeKind::Gitea;
    forge.base_url = gitea_api(&forge.base_url);
    if source.get("writeIntervalSeconds").is_none() {
        forge.write_interval = Duration::ZERO;
    }
    if let Some(app) = source.get("app") {
        app.refuse::<()>("is for GitHub only; on Gitea, use `token`");
    }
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
