//! A real PostgreSQL on loopback, in a scratch folder.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use rustix::process::{Signal, geteuid};
use sqlx::{Connection, Executor, PgConnection};
use tempfile::TempDir;
use tokio::net::TcpSocket;
use walkdir::WalkDir;

use super::client::block_on;
use super::logged_process::LoggedProcess;
use super::outage::until_clients_fail;
use super::reserve_port;
use super::template::Template;

const USER: &str = "worktrain";
const DATA: &str = "data";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

pub struct Postgres {
    process: LoggedProcess,
    port: u16,
    _reservation: TcpSocket,
    _folder: TempDir,
}

impl Postgres {
    pub const PASSWORD: &str = "database-password-canary";

    pub fn start() -> Self {
        static EMPTY: LazyLock<Template> = LazyLock::new(initialise);
        let folder = TempDir::with_prefix("postgres").unwrap();
        let data = folder.path().join(DATA);
        DirBuilder::new().mode(0o700).create(&data).unwrap();
        EMPTY.copy_to(&data);
        let (port, reservation) = reserve_port();
        let mut command = program("postgres", folder.path());
        command
            .args(["-D", DATA, "--listen_addresses=127.0.0.1"])
            .arg(format!("--port={port}"))
            .args(["--unix_socket_directories=", "--fsync=off"]);
        let log = folder.path().join("server.log");
        let mut postgres = Self {
            // SIGQUIT ends its children too, and leaves the data as a crash does.
            process: LoggedProcess::new("PostgreSQL", command, log, Signal::QUIT),
            port,
            _reservation: reservation,
            _folder: folder,
        };
        postgres.launch();
        postgres
    }

    pub fn url(&self) -> String {
        let (password, port) = (Self::PASSWORD, self.port);
        format!("postgres://{USER}:{password}@127.0.0.1:{port}/postgres")
    }

    /// Crashes the server, and starts it with its data once clients have failed to reach it.
    #[track_caller]
    pub fn restart(&mut self, while_down: impl FnOnce()) {
        self.process.stop();
        while_down();
        until_clients_fail("PostgreSQL", self.port);
        self.launch();
    }

    pub fn execute(&self, sql: &'static str) {
        block_on(async {
            let mut connection = PgConnection::connect(&self.url()).await.unwrap();
            connection.execute(sql).await.unwrap();
        });
    }

    fn launch(&mut self) {
        self.process.start(|log| log.contains("ready to accept"));
    }
}

fn initialise() -> Template {
    let folder = TempDir::with_prefix("postgres").unwrap();
    fs::write(folder.path().join("password"), Postgres::PASSWORD).unwrap();
    let output = program("initdb", folder.path())
        .args(["--pgdata", DATA, "--username", USER, "--pwfile=password"])
        .args(["--no-sync", "--no-locale", "--encoding=UTF8"])
        // With the usual number of iterations, a debug build is slow to connect.
        .args(["--auth=scram-sha-256", "--set=scram_iterations=16"])
        .output()
        .expect("initdb should start; under root, the user `nobody` must be able to reach it");
    assert!(output.status.success(), "initdb failed: {output:#?}");
    Template::read(&folder.path().join(DATA))
}

/// Under root, the program runs as `nobody`, who is given `folder`.
fn program(name: &str, folder: &Path) -> Command {
    let programs = std::env::var_os("WORKTRAIN_TEST_POSTGRES")
        .expect("WORKTRAIN_TEST_POSTGRES should name the folder with initdb and postgres");
    let mut command = Command::new(fs::canonicalize(programs).unwrap().join(name));
    command.env_clear().current_dir(folder);
    if geteuid().is_root() {
        for entry in WalkDir::new(folder) {
            chown(entry.unwrap().path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}
