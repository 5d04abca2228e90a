//! Running the binary: the daemon as this test's child, and commands beside it.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::waiting::poll;
use super::{World, lock};

/// How a command ended.
#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    /// Requires success, and gives standard output.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.succeeded(), "{self:#?}");
        self.stdout
    }

    /// Requires exit code 1, and gives standard error.
    #[track_caller]
    pub fn failure(self) -> String {
        assert_eq!(self.code, Some(1), "{self:#?}");
        self.stderr
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.success()).unwrap()
    }
}

/// The daemon.
impl World {
    /// Returns once it answers.
    #[track_caller]
    pub fn start(&mut self) {
        self.spawn(&[]);
        self.until_healthy();
    }

    /// Starts it without waiting, with variables that no command gets.
    pub fn spawn(&mut self, variables: &[(&str, &str)]) {
        assert!(!self.is_running(), "a daemon is running already");
        self.write_settings();
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.root().join("daemon.log"))
            .unwrap();
        let child = self
            .command(&["daemon", "start", "--foreground"])
            .envs(variables.iter().copied())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn();
        *lock(&self.daemon) = Some(child.unwrap());
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(child) = lock(&self.daemon).take() {
            end(child);
        }
    }

    /// SIGKILL, and a fresh start.
    #[track_caller]
    pub fn restart(&mut self) {
        self.kill();
        self.start();
    }

    /// `daemon stop`, which must succeed.
    #[track_caller]
    pub fn stop(&mut self) -> ExitStatus {
        // The command may wait for the process to vanish, which takes a parent that reaps it.
        let stopping = self.run(&["daemon", "stop"], || {
            self.exit_status();
        });
        stopping.success();
        self.wait_for_exit()
    }

    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        assert!(self.is_running(), "the daemon has ended already");
        kill_process(
            Pid::from_child(lock(&self.daemon).as_ref().unwrap()),
            Signal::TERM,
        )
        .unwrap();
        self.wait_for_exit()
    }

    pub fn pid(&self) -> u32 {
        lock(&self.daemon).as_ref().unwrap().id()
    }

    pub fn is_running(&self) -> bool {
        let started = lock(&self.daemon).is_some();
        started && self.exit_status().is_none()
    }

    /// Set once the daemon has ended by itself.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        lock(&self.daemon).as_mut()?.try_wait().unwrap()
    }

    /// What every start so far has printed.
    pub fn log(&self) -> String {
        read(&self.root().join("daemon.log"))
    }

    #[track_caller]
    fn wait_for_exit(&mut self) -> ExitStatus {
        let status = self.until_some("the daemon to exit", || self.exit_status());
        self.kill();
        status
    }
}

/// Commands.
impl World {
    #[track_caller]
    pub fn cli(&self, arguments: &[&str]) -> Output {
        self.run(arguments, || ())
    }

    /// `runs --json`: newest first.
    #[track_caller]
    pub fn runs(&self) -> Vec<Value> {
        serde_json::from_value(self.cli(&["runs", "--json"]).json()).unwrap()
    }

    #[track_caller]
    pub fn only_run(&self) -> Value {
        let mut runs = self.runs();
        assert_eq!(runs.len(), 1, "expected one run: {runs:#?}");
        runs.remove(0)
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.cli(&["status", "--json"]).json()
    }

    /// The actors of one kind in `status`.
    #[track_caller]
    pub fn actors(&self, kind: &str) -> Vec<Value> {
        let status = self.status();
        let actors = status["actors"].as_array().unwrap();
        actors
            .iter()
            .filter(|actor| actor["kind"] == kind)
            .cloned()
            .collect()
    }

    /// The binary in this world's environment, for a test that drives it by hand.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_worktrain"));
        command
            .args(arguments)
            .current_dir(self.root())
            .stdin(Stdio::null());
        command.env_clear().envs(&self.environment);
        command
    }

    /// Output goes to files: a background daemon that inherited a pipe would keep it open.
    #[track_caller]
    fn run(&self, arguments: &[&str], meanwhile: impl Fn()) -> Output {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let mut command = self.command(arguments);
        command
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        let mut child = command.spawn().unwrap();
        let status = poll(|| {
            meanwhile();
            child.try_wait().unwrap()
        });
        end(child);
        let output = Output {
            code: status.and_then(|status| status.code()),
            stdout: read(stdout.path()),
            stderr: read(stderr.path()),
        };
        assert!(status.is_some(), "{arguments:?} never ended: {output:#?}");
        output
    }
}

/// Does nothing to a child that has been reaped.
fn end(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}
