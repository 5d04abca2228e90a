//! Downloads one branch's files, with no prompt and within a deadline.

use std::ffi::OsString;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use secrecy::ExposeSecret;
use worktrain_config::{Environment, GitLogin, GitSource};

use crate::git::{Login, unattended};

pub const DEADLINE: Duration = Duration::from_secs(20);
pub const POLL_INTERVAL: Duration = Duration::from_millis(10);
const MAX_COMPLAINT_BYTES: u64 = 2000;

#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error("cannot run git: {0}")]
    Start(io::Error),
    #[error("git did not end within {} seconds", DEADLINE.as_secs())]
    TimedOut,
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Makes the folder `target`. Blocks.
pub fn download(source: &GitSource, env: &Environment, target: &Path) -> Result<(), DownloadError> {
    let mut log = tempfile::tempfile()?;
    let mut child = command(source, env, target)
        .stderr(log.try_clone()?)
        .spawn()
        .map_err(DownloadError::Start)?;
    if wait(&mut child, DEADLINE)?.success() {
        return Ok(std::fs::remove_dir_all(target.join(".git"))?);
    }
    let mut complaint = Vec::new();
    log.rewind()?;
    log.take(MAX_COMPLAINT_BYTES).read_to_end(&mut complaint)?;
    let complaint = redact(source, String::from_utf8_lossy(&complaint).trim());
    Err(DownloadError::Failed(format!("git failed: {complaint}")))
}

fn command(source: &GitSource, env: &Environment, target: &Path) -> Command {
    let variables = env
        .all()
        .map(|(name, value)| (OsString::from(name), OsString::from(value)));
    let mut git = unattended(variables);
    // The catalog follows links, and a committed one could lead anywhere on this machine.
    git.args([
        "-c",
        "core.symlinks=false",
        "-c",
        "core.hooksPath=/dev/null",
    ]);
    if let Some(login) = &source.login {
        decoded_login(login).hand_to(&mut git, &login.host);
    }
    git.args(["clone", "--quiet", "--no-local", "--depth=1"])
        .arg(format!("--branch={}", source.branch))
        .args(["--", source.url.as_str()])
        .arg(target)
        .stdout(Stdio::null())
        .process_group(0);
    git
}

fn wait(child: &mut Child, patience: Duration) -> Result<ExitStatus, DownloadError> {
    let deadline = Instant::now() + patience;
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        thread::sleep(POLL_INTERVAL);
    }
    kill_process_group(Pid::from_child(child), Signal::KILL).map_err(io::Error::from)?;
    child.wait()?;
    Err(DownloadError::TimedOut)
}

fn redact(source: &GitSource, text: &str) -> String {
    let logins = source.login.iter().map(decoded_login);
    logins
        .flat_map(|login| [login.password.unwrap_or_default(), login.user])
        .filter(|secret| !secret.expose_secret().is_empty())
        .fold(text.to_owned(), |text, secret| {
            text.replace(secret.expose_secret(), "***")
        })
}

fn decoded_login(login: &GitLogin) -> Login {
    Login::decode(login.user.expose_secret(), login.password.expose_secret())
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use secrecy::SecretString;

    use super::*;

    #[test]
    fn a_password_is_in_no_argument_and_no_complaint() {
        let source = GitSource {
            url: "https://h.test/a".to_owned(),
            branch: "main".to_owned(),
            login: Some(GitLogin {
                host: "https://h.test".to_owned(),
                user: SecretString::from("robot"),
                password: SecretString::from("hunter%402"),
            }),
        };
        let env = Environment::new([], PathBuf::new());
        let git = command(&source, &env, Path::new("copy"));
        let arguments: Vec<_> = git.get_args().collect();
        assert!(!format!("{arguments:?}").contains("hunter"));
        assert_eq!(redact(&source, "no hunter@2"), "no ***");
    }

    #[test]
    fn a_program_that_outlasts_the_deadline_is_ended() {
        let mut command = Command::new("/bin/cat");
        command.env_clear().stdin(Stdio::piped()).process_group(0);
        let mut child = command.spawn().unwrap();
        let waited = wait(&mut child, Duration::ZERO);
        assert!(matches!(waited, Err(DownloadError::TimedOut)));
        assert!(!child.wait().unwrap().success());
    }
}
