//! All that is known of each kind of forge, apart from how its API is spoken.

use std::path::Path;
use std::time::Duration;

use url::Url;

use crate::keyword::{Keyword, keywords};

pub(crate) const TOKEN_VARIABLE: &str = "GITHUB_TOKEN";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ForgeKind {
    /// Assumed where nothing points to another.
    GitHub,
    Gitea,
}

keywords!(ForgeKind { GitHub => "github", Gitea => "gitea" });

impl ForgeKind {
    pub(crate) fn row(self) -> Row {
        match self {
            Self::GitHub => Row {
                names: &["GitHub"],
                queue_provider: "github_queue_poll",
                token_variable: TOKEN_VARIABLE,
                usual_api: Some(github_api()),
                api_path: None,
                write_interval: Duration::from_secs(1),
                ci_paths: &[".github/workflows/"],
            },
            Self::Gitea => Row {
                names: &["Gitea", "Forgejo"],
                queue_provider: "gitea_queue_poll",
                token_variable: "GITEA_TOKEN",
                usual_api: None,
                api_path: Some("api/v1/"),
                write_interval: Duration::ZERO,
                ci_paths: &[".gitea/workflows/", ".forgejo/workflows/"],
            },
        }
    }

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        Self::ALL.iter().copied()
    }

    /// As `source.forge` spells it.
    pub fn keyword(self) -> &'static str {
        Keyword::keyword(self)
    }

    /// Every product that is of this kind, as "a or b".
    pub fn names(self) -> String {
        self.row().names.join(" or ")
    }

    /// Whether it runs this file, given from the repository's root, when the file is pushed.
    pub fn runs_on_push(self, path: &str) -> bool {
        let mut places = self.row().ci_paths.iter();
        places.any(|place| Path::new(path).starts_with(place))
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
    pub names: &'static [&'static str],
    /// The `provider` of a queue there.
    pub queue_provider: &'static str,
    pub token_variable: &'static str,
    /// With none, `baseUrl` is required.
    pub usual_api: Option<Url>,
    /// Where every server keeps the API, so that `baseUrl` may leave it out.
    pub api_path: Option<&'static str>,
    pub write_interval: Duration,
    /// The files and folders that define its CI.
    pub ci_paths: &'static [&'static str],
}

pub(crate) fn github_api() -> Url {
    Url::parse("https://api.github.com/").expect("the address is a valid constant")
}
