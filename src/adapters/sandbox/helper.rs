//! The helper process: the daemon's binary, run as the parent of a command that has no pid
//! namespace.
//!
//! The helper reads a [`HelperSpec`] as one line of stdin and runs it. It kills the shell's
//! descendants when the shell exits, or when stdin closes because the daemon cancelled or died.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, ExitCode, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use serde::{Deserialize, Serialize};

use super::lines::copy_lines;
use super::orphans::{self, ProcessTag};
use super::policy::Restriction;
use super::process::{KillStrategy, PreparedCommand};
use super::{kill, limits, platform};

pub const HELPER_COMMAND: &str = "__confine";
/// Reaping orphans scans `/proc`, so it is done no more often than this.
const REAP_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Serialize, Deserialize)]
pub struct HelperSpec {
    pub argv: Vec<OsString>,
    pub variables: BTreeMap<String, String>,
    /// With `None`, the rest of the helper's stdin is copied to the shell.
    pub script: Option<String>,
    pub restriction: Option<Restriction>,
    pub tag: ProcessTag,
}

/// Prepares the command with which the daemon starts the helper.
pub fn launch(spec: HelperSpec) -> io::Result<PreparedCommand> {
    let mut command = tokio::process::Command::new(platform::own_binary()?);
    command.arg0("worktrain").arg(HELPER_COMMAND).env_clear();
    let mut input = serde_json::to_vec(&spec)?;
    input.push(b'\n');
    Ok(PreparedCommand {
        command,
        input,
        kill_strategy: KillStrategy::CloseStdin(spec.tag),
    })
}

/// The helper's entry point.
pub fn helper_main() -> ExitCode {
    match supervise() {
        Ok(code) => ExitCode::from(code),
        Err(error) => {
            eprintln!("worktrain {HELPER_COMMAND}: {error}");
            ExitCode::FAILURE
        }
    }
}

fn supervise() -> io::Result<u8> {
    // A new session detaches the helper from the daemon's terminal and process group.
    rustix::process::setsid()?;
    // This comes first, because a process that is not dumpable cannot write to its own `/proc`.
    if let Err(error) = limits::raise_oom_score() {
        eprintln!("worktrain {HELPER_COMMAND}: cannot set oom_score_adj: {error}");
    }
    platform::become_subreaper()?;
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let spec: HelperSpec = serde_json::from_str(&line)?;

    // Restrictions apply to a thread and its children, so a separate thread keeps this one outside
    // the sandbox.
    let (shell, stdin) = thread::scope(|scope| scope.spawn(|| spawn_confined(&spec)).join())
        .map_err(|_| io::Error::other("the sandbox's setup panicked"))??;
    let HelperSpec { script, tag, .. } = spec;
    // The shell's pid may be signalled only until it is reaped. After that it may be reused.
    let unreaped = Arc::new(Mutex::new(Some(shell)));
    let target = Arc::clone(&unreaped);
    let watch = move || {
        if let Err(error) = feed_and_await_hangup(stdin, script.as_deref()) {
            eprintln!("worktrain {HELPER_COMMAND}: {error}");
        }
        let target = target.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(shell) = *target {
            kill::process(shell);
        }
    };
    let code = thread::Builder::new()
        .spawn(watch)
        .and_then(|_| wait_without_reaping(shell));

    kill::group(shell);
    *unreaped.lock().unwrap_or_else(PoisonError::into_inner) = None;
    platform::kill_adopted()?;
    if !platform::ADOPTS_ORPHANS {
        orphans::kill_tagged(&tag);
    }
    code
}

fn spawn_confined(spec: &HelperSpec) -> io::Result<(Pid, ChildStdin)> {
    let (program, arguments) = spec.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    platform::confine_thread(spec.restriction.as_ref())?;
    let mut shell = Command::new(program)
        .args(arguments)
        .envs(&spec.variables)
        .env(ProcessTag::VARIABLE, spec.tag.as_str())
        .stdin(Stdio::piped())
        .process_group(0)
        .spawn()?;
    let stdin = shell.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    Ok((Pid::from_child(&shell), stdin))
}

fn feed_and_await_hangup(mut shell: ChildStdin, script: Option<&str>) -> io::Result<()> {
    let Some(script) = script else {
        return copy_lines(io::stdin().lock(), shell);
    };
    match shell.write_all(script.as_bytes()) {
        // The shell has failed, and its output has the reason.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        written => written?,
    }
    drop(shell);
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}

/// Waits for `shell` to exit and returns its exit code, which is 128 plus the number for a signal.
/// The shell stays a zombie, so its pid cannot be reused before its group is killed.
fn wait_without_reaping(shell: Pid) -> io::Result<u8> {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    loop {
        retry_on_intr(|| waitid(WaitId::All, peek))?;
        if let Some(status) = waitid(WaitId::Pid(shell), peek | WaitIdOptions::NOHANG)? {
            let by_signal = status.terminating_signal().map(|signal| 128 + signal);
            let code = status.exit_status().or(by_signal);
            return Ok(code.and_then(|it| it.try_into().ok()).unwrap_or(u8::MAX));
        }
        platform::reap_adopted(shell)?;
        thread::sleep(REAP_INTERVAL);
    }
}
