//! The command line, with one module per family of commands.

mod assess;
mod backup;
mod checkout;
mod cluster_status;
mod console;
mod controls;
mod conventions;
mod daemon;
mod demo;
mod dispatch;
mod doctor;
mod eval;
mod failure;
mod forge_flag;
mod inbox;
mod init;
mod lessons;
mod logs;
mod mcp;
mod output;
mod report;
mod runs;
mod scratch;
mod service;
mod session;
mod show;
mod status;
mod store;
mod trigger;
mod view;
#[cfg_attr(not(feature = "temporal"), path = "worker_absent.rs")]
mod worker;
mod workflow;
mod workflow_preview;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tokio::runtime::Builder;

use crate::adapters::telemetry;
use crate::daemon::logging::{self, Verbosity};
use crate::servers::app::AppContext;

/// Turns issues into merged pull requests while you sleep.
#[derive(Parser)]
#[command(name = "worktrain", version, max_term_width = 100)]
struct Cli {
    /// The triggers.yml to use, in place of the home's
    #[arg(
        long,
        global = true,
        value_name = "PATH",
        help_heading = "Global options"
    )]
    config: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch an issue become a merge, with a scripted model and no account
    Demo(demo::Args),
    /// Add a trigger for the current checkout
    Init(init::Args),
    /// Try everything that a run will need
    Doctor(doctor::Args),
    /// Start, stop or reload the daemon. With no command, run it in the foreground
    Daemon(daemon::Args),
    /// Run sessions and checks for a daemon on another machine
    Worker(worker::Args),
    /// Show the open runs, and the live tree of actors
    Status(status::Args),
    /// List the runs, newest first
    Runs(runs::Args),
    /// Tell one run's story
    Show(show::Args),
    /// What merged, what needs you, what failed and what it cost
    Report(report::Args),
    /// What waits for you, and the command for each
    Inbox,
    /// Serve the web console, on loopback
    Console(console::Args),
    /// Print the daemon's log
    Logs(logs::Args),
    /// Read an agent's session
    #[command(subcommand)]
    Session(session::Command),
    /// Why faults got past coding or review, and which gaps recur
    Lessons(lessons::Args),
    /// Measure how often it is right on your own repository
    #[command(subcommand)]
    Eval(eval::Command),
    /// WorkRail's name for `show` and `report`
    Diagnose(show::DiagnoseArgs),
    /// Start one run now
    Dispatch(dispatch::Args),
    /// Fire a schedule now
    #[command(subcommand)]
    Run(dispatch::RunSubcommand),
    #[command(flatten)]
    Control(controls::Command),
    /// Check triggers.yml, or see what a trigger would pick
    #[command(subcommand)]
    Trigger(trigger::Command),
    /// List, show and check workflows
    #[command(subcommand)]
    Workflow(workflow::Command),
    /// Copy the store, also while the daemon runs
    Backup(backup::Args),
    /// Move the store to PostgreSQL
    #[command(subcommand)]
    Store(store::Command),
    /// Serve the workflow engine to an editor, over MCP
    Mcp(mcp::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut builder = match cli.command {
        // These do one thing at a time, so a thread pool would only add latency.
        Command::Mcp(ref args) if args.has_one_client() => Builder::new_current_thread(),
        Command::Runs(_) | Command::Report(_) => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    let result = builder
        .enable_all()
        .build()
        .map_err(Into::into)
        .and_then(|runtime| {
            let result = runtime.block_on(run(cli));
            // Dropping the tasks ends their processes. A blocked file tool is not waited for.
            runtime.shutdown_timeout(Duration::from_secs(1));
            telemetry::shut_down();
            result
        });
    match result {
        Ok(code) => code,
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|it| it.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            output::note(format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

async fn run(cli: Cli) -> Result<ExitCode> {
    let app = AppContext::new(cli.config, cli.json)?;
    // These commands may host the actors, so they set up logging to the home themselves.
    if !matches!(
        cli.command,
        Command::Daemon(_)
            | Command::Worker(_)
            | Command::Dispatch(_)
            | Command::Run(_)
            | Command::Workflow(workflow::Command::Assess(_))
    ) {
        logging::start(&app.env, Verbosity::Warnings, None)?;
    }
    match cli.command {
        Command::Demo(args) => demo::run(args, &app).await,
        Command::Init(args) => init::run(args, &app).await,
        Command::Doctor(args) => doctor::run(args, &app).await,
        Command::Daemon(args) => daemon::run(args, &app).await,
        Command::Worker(args) => worker::run(args, &app).await,
        Command::Status(args) => status::run(args, &app).await,
        Command::Runs(args) => runs::run(args, &app).await,
        Command::Show(args) => show::run(args, &app).await,
        Command::Report(args) => report::run(args, &app).await,
        Command::Inbox => inbox::run(&app).await,
        Command::Console(args) => console::run(args, &app).await,
        Command::Logs(args) => logs::run(args, &app).await,
        Command::Session(command) => session::run(command, &app).await,
        Command::Lessons(args) => lessons::run(args, &app).await,
        Command::Eval(command) => eval::run(command, &app).await,
        Command::Diagnose(args) => show::diagnose(args, &app).await,
        Command::Workflow(command) => workflow::run(command, &app).await,
        Command::Backup(args) => backup::run(args, &app).await,
        Command::Store(command) => store::run(command, &app).await,
        Command::Dispatch(args) => dispatch::run(args, &app).await,
        Command::Run(command) => dispatch::fire(command, &app).await,
        Command::Control(command) => controls::run(command, &app).await,
        Command::Trigger(command) => trigger::run(command, &app).await,
        Command::Mcp(args) => mcp::run(args, &app).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "worktrain", &mut script);
            output::line(String::from_utf8_lossy(&script).trim_end())?;
            Ok(ExitCode::SUCCESS)
        }
    }
}
