//! Another machine of the cluster: a worker or a second daemon, with a home of its own.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::net::TcpSocket;

use super::logged_process::LoggedProcess;
use super::template::Template;
use super::{TestEnv, poll, reserve_port};

pub struct Machine {
    pub name: String,
    /// Holds its home, and its user's.
    disk: PathBuf,
    process: LoggedProcess,
    _reservation: TcpSocket,
}

impl TestEnv {
    /// Holds the disk of every [`Machine`], and nothing of the daemon's.
    pub fn machines_folder(&self) -> PathBuf {
        self.root().canonicalize().unwrap().join("machines")
    }

    /// Starts a worker with no checkout and no forge token, and waits until `status` lists it.
    #[track_caller]
    pub fn start_worker(&self, name: &str, options: &[&str]) -> Machine {
        let start = ["worker", "start", "--foreground", "--name", name];
        let mut command = self.command(&[start.as_slice(), options].concat());
        command.env_remove("GITHUB_TOKEN");
        let mut trigger = self.trigger.clone();
        trigger["workspacePath"] = json!(self.root().join("no-checkout"));
        let mut worker = Machine::new(self, name, command, &trigger);
        worker.process.start(|_| self.worker_status(name).is_some());
        worker
    }

    #[track_caller]
    pub fn start_two_workers(&self) -> [Machine; 2] {
        ["worker-1", "worker-2"].map(|name| self.start_worker(name, &["--slots", "2"]))
    }

    /// Starts a daemon with the same settings, and waits until it polls GitHub.
    #[track_caller]
    pub fn start_other_daemon(&self, name: &str) -> Machine {
        let command = self.command(&["daemon", "start", "--foreground"]);
        let mut daemon = Machine::new(self, name, command, &self.trigger);
        let requests = self.github.log().len();
        daemon.process.start(|_| self.github.log().len() > requests);
        daemon
    }

    /// A live worker's entry in `status --json`.
    #[track_caller]
    pub fn worker_status(&self, name: &str) -> Option<Value> {
        let status = self.status();
        let Some(workers) = status["workers"].as_array() else {
            panic!("status has no list of workers: {status:#}");
        };
        workers.iter().find(|it| it["name"] == name).cloned()
    }
}

impl Machine {
    fn new(env: &TestEnv, name: &str, mut command: Command, trigger: &Value) -> Self {
        let disk = env.machines_folder().join(name);
        let (home, user) = (disk.join("home"), disk.join("user"));
        let workflows = home.join("workflows");
        for folder in [&workflows, &user] {
            let mut builder = DirBuilder::new();
            builder.recursive(true).mode(0o700).create(folder).unwrap();
        }
        Template::read(&env.home.join("workflows")).copy_to(&workflows);
        let triggers = json!({ "triggers": [trigger] });
        env.write(home.join("triggers.yml"), &triggers.to_string());
        if !env.config.is_null() {
            env.write(home.join("config.json"), &env.config.to_string());
        }
        let (webhook_port, reservation) = reserve_port();
        command
            .current_dir(&user)
            .env("HOME", &user)
            .env("WORKRAIL_HOME", &home)
            .env("WORKRAIL_TRIGGER_PORT", webhook_port.to_string());
        let log = env.root().join(format!("{name}.log"));
        Self {
            name: name.to_owned(),
            disk,
            process: LoggedProcess::new(name, command, log, Signal::KILL),
            _reservation: reservation,
        }
    }

    pub fn home(&self) -> PathBuf {
        self.disk.join("home")
    }

    /// Kills a worker, and starts it again with the same disk.
    #[track_caller]
    pub fn restart(&mut self) {
        self.process.stop();
        self.process.start(|log| log.contains("started"));
    }

    /// The first line of a command's output that is a path on this machine, as `pwd` prints it.
    pub fn path_in(&self, output: &str) -> Option<PathBuf> {
        let mut paths = output.lines().map(Path::new);
        let path = paths.find(|path| path.starts_with(&self.disk))?;
        Some(path.to_owned())
    }

    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        self.process.signal(signal);
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        self.process.wait_for_exit()
    }

    /// Kills the process with SIGKILL, and deletes its disk.
    pub fn destroy(&mut self) {
        self.process.stop();
        // A child of the process may take a moment to die, and write meanwhile.
        let removed = poll(Duration::from_millis(50), || {
            fs::remove_dir_all(&self.disk).ok()
        });
        assert!(removed.is_some(), "{:?} cannot be deleted", self.disk);
    }
}
