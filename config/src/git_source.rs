//! Git repositories that hold workflows.

use std::path::Path;

use secrecy::SecretString;
use serde::Deserialize;
use url::Url;

use crate::{Environment, forge};

#[derive(Debug, Clone)]
pub struct GitSource {
    /// Holds no credentials.
    pub url: String,
    pub branch: String,
    pub login: Option<GitLogin>,
}

/// Percent-encoded, as in an address.
#[derive(Debug, Clone)]
pub struct GitLogin {
    /// The scheme, host and port that may be given it.
    pub host: String,
    /// A secret too: some hosts take a token here.
    pub user: SecretString,
    pub password: SecretString,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum Entry {
    Address(String),
    Detailed {
        #[serde(rename = "repositoryUrl")]
        address: String,
        branch: Option<String>,
    },
}

/// What an address leaves unsaid. An error is a phrase about the setting, and never quotes it.
pub(crate) struct GitDefaults<'a> {
    pub env: &'a Environment,
    pub branch: &'a str,
    /// Where a relative path starts.
    pub folder: &'a Path,
}

impl GitDefaults<'_> {
    /// Addresses with commas between them, or a JSON list.
    pub fn sources(&self, text: &str) -> Result<Vec<GitSource>, &'static str> {
        if !text.starts_with(['[', '{']) {
            let addresses = text.split(',').filter(|part| !part.trim().is_empty());
            return addresses.map(|address| self.source(address)).collect();
        }
        let entries: Vec<Entry> = serde_json::from_str(text).map_err(|_| {
            "must be addresses with commas between them, or a JSON list of addresses or of \
             objects with only `repositoryUrl` and `branch`"
        })?;
        let source = |entry: Entry| match entry {
            Entry::Address(address) => self.source(&address),
            Entry::Detailed { address, branch } => self.source(&address).map(|source| GitSource {
                branch: branch.unwrap_or(source.branch),
                ..source
            }),
        };
        entries.into_iter().map(source).collect()
    }

    pub fn source(&self, address: &str) -> Result<GitSource, &'static str> {
        let address = address.trim();
        let (url, login) = match address.split_once(':') {
            Some((_, rest)) if rest.starts_with("//") => self.split_login(address)?,
            Some((host, _)) if !host.contains('/') => (address.to_owned(), None),
            _ => {
                let path = self.env.resolve(Path::new(address), self.folder)?;
                (path.to_string_lossy().into_owned(), None)
            }
        };
        Ok(GitSource {
            url,
            branch: self.branch.to_owned(),
            login,
        })
    }

    fn split_login(&self, address: &str) -> Result<(String, Option<GitLogin>), &'static str> {
        let url = Url::parse(address)
            .map_err(|_| "holds an invalid address; write it as you would for `git clone`")?;
        if !matches!(url.scheme(), "http" | "https") {
            return match url.password() {
                Some(_) => Err("holds a password in an address that is not HTTP; remove it"),
                None => Ok((address.to_owned(), None)),
            };
        }
        let host = url.origin().ascii_serialization();
        let bare = format!("{host}{}", &url[url::Position::BeforePath..]);
        let credentials = match (url.username(), url.password()) {
            ("", None) if host == "https://github.com" => self
                .env
                .secret(forge::TOKEN_VARIABLE)
                .map(|token| (SecretString::from("x-access-token"), token)),
            ("", None) => None,
            (user, password) => Some((
                SecretString::from(user),
                SecretString::from(password.unwrap_or_default()),
            )),
        };
        let login = credentials.map(|(user, password)| GitLogin {
            host,
            user,
            password,
        });
        Ok((bare, login))
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use secrecy::ExposeSecret;

    use super::*;

    fn sources(text: &str) -> Result<Vec<GitSource>, &'static str> {
        let token = ("GITHUB_TOKEN".to_owned(), "ambient".to_owned());
        let defaults = GitDefaults {
            env: &Environment::new([token], PathBuf::new()),
            branch: "main",
            folder: Path::new("/home"),
        };
        defaults.sources(text)
    }

    #[test]
    fn a_list_has_commas_or_is_json() {
        let plain = sources("git@h.test:a.git, local,").unwrap();
        let urls: Vec<_> = plain.iter().map(|source| source.url.as_str()).collect();
        assert_eq!(urls, ["git@h.test:a.git", "/home/local"]);

        let json = sources(r#"["/a", {"repositoryUrl": "/b", "branch": "next"}]"#).unwrap();
        assert_eq!([&json[0].branch, &json[1].branch], ["main", "next"]);
        assert!(sources(r#"[{"repositoryUrl": "/b", "brnch": "next"}]"#).is_err());
    }

    #[test]
    fn a_login_leaves_the_address_and_githubs_token_goes_only_to_github() {
        let text = "https://me:written@h.test/a,https://github.com/a/b,https://h.test/a";
        let found = sources(text).unwrap();
        let passwords: Vec<_> = found
            .iter()
            .map(|source| Some(source.login.as_ref()?.password.expose_secret()))
            .collect();
        assert_eq!(passwords, [Some("written"), Some("ambient"), None]);
        assert_eq!(found[0].url, "https://h.test/a");
    }
}
