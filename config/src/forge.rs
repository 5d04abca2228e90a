//! A repository on a forge, and the credentials for it.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use secrecy::SecretString;
use url::Url;

use crate::Environment;
use crate::keyword::keywords;

/// Queues an issue, unless `queueLabel` names another.
pub const QUEUE_LABEL: &str = "worktrain";
pub(crate) const TOKEN_VARIABLE: &str = "GITHUB_TOKEN";

#[derive(Debug, Clone)]
pub struct ForgeSource {
    pub kind: ForgeKind,
    pub repository: RepositoryName,
    /// The API's root, such as `https://api.github.com/`.
    pub base_url: Url,
    pub credentials: Credentials,
    pub write_interval: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ForgeKind {
    /// Assumed where nothing points to another.
    GitHub,
    /// Or Forgejo.
    Gitea,
}

keywords!(ForgeKind { GitHub => "github", Gitea => "gitea" });

impl ForgeKind {
    pub(crate) fn row(self) -> Row {
        match self {
            Self::GitHub => Row {
                name: "GitHub",
                queue_provider: "github_queue_poll",
                token_variable: TOKEN_VARIABLE,
                usual_api: Some(github_api()),
                api_path: None,
                write_interval: Duration::from_secs(1),
            },
            Self::Gitea => Row {
                name: "Gitea",
                queue_provider: "gitea_queue_poll",
                token_variable: "GITEA_TOKEN",
                usual_api: None,
                api_path: Some("api/v1/"),
                write_interval: Duration::ZERO,
            },
        }
    }

    /// The variable that is suggested for the token.
    pub fn token_variable(self) -> &'static str {
        self.row().token_variable
    }

    /// The `provider` of a queue there.
    pub fn queue_provider(self) -> &'static str {
        self.row().queue_provider
    }

    /// Whether the address alone shows that it is this forge's.
    pub(crate) fn is_api(self, url: &Url) -> bool {
        let path = self.row().api_path;
        path.is_some_and(|path| url.path().ends_with(&format!("/{path}")))
    }

    /// `url` is the API's root or the server's, and ends in a slash.
    pub(crate) fn api_at(self, url: &Url) -> Url {
        let mut api = url.clone();
        if let Some(path) = self.row().api_path.filter(|_| !self.is_api(url)) {
            api.set_path(&format!("{}{path}", url.path()));
        }
        api
    }
}

/// All that the settings know of a kind of forge.
pub(crate) struct Row {
    /// For messages.
    pub name: &'static str,
    /// The `provider` of a queue there.
    pub queue_provider: &'static str,
    pub token_variable: &'static str,
    /// With none, `baseUrl` is required.
    pub usual_api: Option<Url>,
    /// Where every server keeps the API, so that `baseUrl` may leave it out.
    pub api_path: Option<&'static str>,
    pub write_interval: Duration,
}

/// `owner/name`. Both parts are safe in a URL's path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RepositoryName {
    owner: String,
    name: String,
}

#[derive(Debug, Clone)]
pub enum Credentials {
    Token(SecretString),
    App {
        id: u64,
        installation_id: u64,
        private_key_path: PathBuf,
    },
}

pub(crate) fn github_api() -> Url {
    Url::parse("https://api.github.com/").expect("the address is a valid constant")
}

impl ForgeSource {
    /// The repository behind a checkout's origin. `GITHUB_TOKEN` is for github.com only, so any
    /// other origin gives `None`, as does an unset token.
    pub fn from_origin(origin: &str, env: &Environment) -> Option<ForgeSource> {
        Self::on_github(origin, env.secret(TOKEN_VARIABLE)?)
    }

    /// `None` unless the origin is on github.com.
    pub fn on_github(origin: &str, token: SecretString) -> Option<ForgeSource> {
        Some(Self {
            kind: ForgeKind::GitHub,
            repository: RepositoryName::on_github(origin)?,
            base_url: github_api(),
            credentials: Credentials::Token(token),
            write_interval: ForgeKind::GitHub.row().write_interval,
        })
    }
}

/// A checkout's origin, which may be written as `user@host:path`.
pub fn origin_url(origin: &str) -> Option<Url> {
    if origin.contains("://") {
        return Url::parse(origin).ok();
    }
    let (host, path) = origin.split_once(':')?;
    Url::parse(&format!("ssh://{host}/{path}")).ok()
}

impl RepositoryName {
    /// `None` unless the origin is on github.com.
    pub fn on_github(origin: &str) -> Option<Self> {
        let url = origin_url(origin.trim())?;
        let host = url.host_str()?;
        if !matches!(url.scheme(), "https" | "ssh") || !host.eq_ignore_ascii_case("github.com") {
            return None;
        }
        url.path().trim_matches('/').parse().ok()
    }

    pub fn owner(&self) -> &str {
        &self.owner
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

/// Does not repeat the text, which may be an address with a token in it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("a repository is written owner/name, as in acme/app")]
pub struct InvalidRepositoryName;

impl FromStr for RepositoryName {
    type Err = InvalidRepositoryName;

    fn from_str(text: &str) -> Result<Self, InvalidRepositoryName> {
        // No forge lets a name end so, but people copy it from the address to clone.
        match text.strip_suffix(".git").unwrap_or(text).split_once('/') {
            Some((owner, name)) if is_path_segment(owner) && is_path_segment(name) => Ok(Self {
                owner: owner.to_owned(),
                name: name.to_owned(),
            }),
            _ => Err(InvalidRepositoryName),
        }
    }
}

fn is_path_segment(part: &str) -> bool {
    let allowed = |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
    !matches!(part, "" | "." | "..") && part.chars().all(allowed)
}

impl fmt::Display for RepositoryName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.owner, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repository(origin: &str, token: &str) -> Option<String> {
        let env = Environment::new([(TOKEN_VARIABLE.into(), token.into())], "/".into());
        ForgeSource::from_origin(origin, &env).map(|source| source.repository.to_string())
    }

    #[test]
    fn an_origin_on_github_needs_only_the_token() {
        for origin in [
            "https://github.com/acme/app\n",
            "https://user@github.com/acme/app.git/",
            "git@github.com:acme/app.git",
            "ssh://git@github.com/acme/app.git",
        ] {
            assert_eq!(
                repository(origin, "token").as_deref(),
                Some("acme/app"),
                "{origin}"
            );
            assert_eq!(repository(origin, ""), None);
        }
    }

    #[test]
    fn the_token_is_never_meant_for_another_host() {
        for origin in [
            "https://github.com.example/acme/app",
            "https://github.com@git.example/acme/app",
            "git@git.example:acme/app.git",
            "/srv/github.com/acme/app",
        ] {
            assert_eq!(repository(origin, "token"), None, "{origin}");
        }
    }

    #[test]
    fn a_name_cannot_leave_its_place_in_a_url() {
        for text in ["app", "acme/..", "acme/app/issues", "acme/app?x", "/app"] {
            assert!(text.parse::<RepositoryName>().is_err(), "{text}");
        }
    }
}
