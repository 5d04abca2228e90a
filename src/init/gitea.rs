//! Where a checkout's origin is, given that it is on Gitea.

use serde::Serialize;
use worktrain_config::{RepositoryName, origin_url};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GiteaRepository {
    /// Holds no credentials.
    pub base_url: String,
    pub repo: String,
}

impl GiteaRepository {
    /// An SSH origin does not say where the server's pages are, so HTTPS on its host is assumed.
    pub fn behind(origin: &str) -> Option<Self> {
        let url = origin_url(origin)?;
        let path = url.path().trim_end_matches('/');
        let (rest, name) = path.strip_suffix(".git").unwrap_or(path).rsplit_once('/')?;
        let (prefix, owner) = rest.rsplit_once('/')?;
        let repository: RepositoryName = format!("{owner}/{name}").parse().ok()?;
        let base_url = match url.scheme() {
            "http" | "https" => format!("{}{prefix}", url.origin().ascii_serialization()),
            "ssh" => format!("https://{}", url.host_str()?),
            _ => return None,
        };
        Some(Self {
            base_url,
            repo: repository.to_string(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_servers_address_keeps_its_port_and_path_and_loses_its_login() {
        for (origin, base_url) in [
            (
                "http://me:hush@git.example:3000/tea/acme/app.git/",
                "http://git.example:3000/tea",
            ),
            ("git@git.example:acme/app.git", "https://git.example"),
            ("ssh://git@git.example:2222/acme/app", "https://git.example"),
        ] {
            let found = GiteaRepository::behind(origin).unwrap();
            assert_eq!([found.base_url, found.repo], [base_url, "acme/app"]);
        }
        assert!(GiteaRepository::behind("/srv/acme/app.git").is_none());
    }
}
