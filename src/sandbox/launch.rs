//! Turns a shell command into the process that runs it within the bounds.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use tokio::process::Command;
use worktrain_actors::ports::Worktree;

use super::helper::{self, Plan, Restriction};
use super::orphans::Marker;
use super::process::{Launch, Leash};
use super::variables::Variables;
use super::{Bounds, Mechanism, Network, bubblewrap, paths, seatbelt};

pub(super) const PRELUDE: &str = include_str!("prelude.sh");

pub struct Launcher {
    pub(super) mechanism: Mechanism,
    pub(super) network: Network,
    pub bounds: Bounds,
    pub variables: Variables,
    pub cargo_mirrors: String,
    pub shell: PathBuf,
    pub owner: Marker,
}

impl Launcher {
    /// It blocks on the disk.
    pub fn prepare(
        &self,
        worktree: &Worktree,
        folder: &Path,
        script: String,
    ) -> io::Result<Launch> {
        let bounds = paths::with_worktree(self.bounds.clone(), worktree)?;
        let variables = self.variables.for_worktree(worktree);
        self.confine(self.shell_line(folder), bounds, variables, Some(script))
    }

    /// With no `script`, the shell reads whatever the daemon goes on to write.
    pub(super) fn confine(
        &self,
        shell: Vec<OsString>,
        bounds: Bounds,
        variables: BTreeMap<String, String>,
        script: Option<String>,
    ) -> io::Result<Launch> {
        let network = self.network;
        let (line, restriction) = match &self.mechanism {
            Mechanism::Bubblewrap(program) => {
                let mut command = Command::new(program);
                command.args(bubblewrap::arguments(&bounds, network));
                command.args(shell).env_clear().envs(variables);
                command.process_group(0);
                return Ok(Launch {
                    command,
                    input: script.unwrap_or_default().into_bytes(),
                    leash: Leash::ProcessGroup,
                });
            }
            Mechanism::Landlock => (shell, Some(Restriction { bounds, network })),
            Mechanism::Seatbelt => ([seatbelt::line(&bounds, network), shell].concat(), None),
            Mechanism::Off => (shell, None),
        };
        let plan = Plan {
            line,
            variables,
            script,
            restriction,
            marker: self.owner.for_one_command(),
        };
        helper::launch(plan)
    }

    /// The command itself goes by standard input, which has no limit and which `ps` does not show.
    fn shell_line(&self, folder: &Path) -> Vec<OsString> {
        // All on one line, so that the shell's errors count lines from the command's first.
        let program = r#"eval "shift; $1"; eval "$worktrain_command""#;
        vec![
            self.shell.clone().into(),
            "-c".into(),
            program.into(),
            self.shell.clone().into(),
            PRELUDE.into(),
            folder.into(),
            self.cargo_mirrors.clone().into(),
        ]
    }
}
