//! How git logs in to a remote: with no prompt, and with no secret in an argument or a file.

use std::ffi::OsString;
use std::process::{Command, Stdio};

use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};
use worktrain_actors::ports::GitError;

use super::address::Login;
use super::environment::Environment;

pub const NO_PROMPT: [(&str, &str); 5] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
];

/// Unlike an extra header, a helper's answer does not follow a redirect to another host.
const CREDENTIAL_HELPER: &str = r#"!answer() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$WORKTRAIN_GIT_USER" "$WORKTRAIN_GIT_PASSWORD"; }; answer"#;

/// Asked before each exchange with the origin, so a token that expires is renewed in time.
#[async_trait]
pub trait TokenSource: Send + Sync {
    async fn token(&self) -> Result<SecretString, GitError>;
}

/// Git with no subcommand yet, to reach a remote from outside a workspace. Of `variables` it sees
/// only what a run's git would.
pub fn unattended(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Command {
    let environment = Environment::new(variables);
    let mut git = Command::new(environment.program());
    git.env_clear()
        .envs(environment.variables())
        .envs(NO_PROMPT)
        .stdin(Stdio::null());
    git
}

impl Login {
    /// A forge takes its token as the password of this user.
    pub(super) fn of_token(token: SecretString) -> Self {
        Self {
            user: SecretString::from("x-access-token"),
            password: Some(token),
        }
    }

    /// Has an [`unattended`] git offer this login to `host` alone. Call it before the subcommand.
    pub fn hand_to(self, git: &mut Command, host: &str) {
        for (key, value) in self.settings(host) {
            git.arg("-c").arg(format!("{key}={value}"));
        }
        for (name, value) in self.into_variables() {
            git.env(name, value.expose_secret());
        }
    }

    pub(super) fn settings(&self, host: &str) -> Vec<(String, &'static str)> {
        let key = format!("credential.{host}.helper");
        // An empty value drops the user's helpers, which would answer first and store the password.
        let reset = self.password.is_some().then(|| (key.clone(), ""));
        reset
            .into_iter()
            .chain([(key, CREDENTIAL_HELPER)])
            .collect()
    }

    /// What the helper in the settings reads.
    pub(super) fn into_variables(self) -> [(&'static str, SecretString); 2] {
        [
            ("WORKTRAIN_GIT_USER", self.user),
            ("WORKTRAIN_GIT_PASSWORD", self.password.unwrap_or_default()),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_terminals_own_login_and_repository_do_not_reach_git() {
        let names = ["GIT_ASKPASS", "GIT_DIR", "GITHUB_TOKEN", "HOME"];
        let git = unattended(names.map(|name| (OsString::from(name), OsString::from("given"))));
        let passed: Vec<_> = git
            .get_envs()
            .filter(|(_, value)| value.is_some_and(|value| value == "given"))
            .map(|(name, _)| name.to_str().unwrap())
            .collect();
        assert_eq!(passed, ["HOME"]);
    }
}
