//! The `worktrain` binary: the command line, the wiring, and the adapters.

mod catalog;
mod cli;
mod console;
mod control;
mod daemon;
mod demo;
mod doctor;
mod files;
mod forge;
mod git;
mod history;
mod init;
mod mcp;
mod model;
mod sandbox;
mod service;
mod store;
mod tools;
mod web;
mod webhook;
mod wiring;

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    if arguments
        .next()
        .is_some_and(|first| first == sandbox::HELPER_COMMAND)
    {
        return sandbox::helper_main(arguments);
    }
    cli::main()
}
