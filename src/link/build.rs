//! Places the startup code together in the binary, in a release build for Linux.
//!
//! Linux maps 64 KiB of a program around each page that runs. That code is about 4 MiB, and takes
//! 20 MiB of resident memory when it is scattered. `startup.ld` lists it.

use std::env;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

const SCRIPT: &str = "src/link/startup.ld";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={SCRIPT}");
    if variable("PROFILE") != "release" || variable("CARGO_CFG_TARGET_OS") != "linux" {
        return Ok(());
    }
    // If the checkout moves, Cargo corrects only this folder in a cached argument.
    let folder = PathBuf::from(variable("OUT_DIR"));
    let script = folder.join("startup.ld");
    fs::write(&script, fs::read(SCRIPT)?)?;
    let argument = format!("-T{}", script.display());
    // Some linkers, such as mold, take no such script. The binary works without it.
    if links_with(&argument, &folder)? {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}

/// Whether an empty program links with this argument and the build's own linker and flags.
fn links_with(argument: &str, folder: &Path) -> io::Result<bool> {
    fs::write(folder.join("probe.rs"), "fn main() {}")?;
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let linker = env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}"));
    let probe = Command::new(variable("RUSTC"))
        .current_dir(folder)
        .args(["probe.rs", "--target", &variable("TARGET")])
        .args(flags.split_terminator('\x1f'))
        .args(linker)
        .arg(format!("-Clink-arg={argument}"))
        .output()?;
    Ok(probe.status.success())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
