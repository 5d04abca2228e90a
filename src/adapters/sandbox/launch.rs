//! Builds the process that runs a shell command in the sandbox.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use worktrain_actors::ports::Worktree;

use super::helper::{self, HelperSpec};
use super::mechanism::Mechanism;
use super::network::WorktreeNetwork;
use super::orphans::ProcessTag;
use super::policy::{Access, FsPolicy, Restriction};
use super::process::{KillStrategy, PreparedCommand};
use super::variables::Variables;
use super::{bubblewrap, paths, seatbelt};

const PRELUDE: &str = include_str!("prelude.sh");
/// Runs the prelude, then the command. The command comes on stdin, which has no size limit and
/// which `ps` does not show. The script is one line, so that line numbers in errors match the
/// command's.
const SCRIPT: &str = r#"eval "shift; $1"; eval "$worktrain_command""#;

pub struct Launcher {
    pub mechanism: Mechanism,
    pub policy: FsPolicy,
    pub variables: Variables,
    pub cargo_mirrors: String,
    pub shell: PathBuf,
    pub home_tag: ProcessTag,
}

impl Launcher {
    /// This does blocking I/O.
    pub fn prepare(
        &self,
        worktree: &Worktree,
        network: &WorktreeNetwork,
        folder: &Path,
        script: String,
    ) -> io::Result<PreparedCommand> {
        let policy = paths::with_worktree(self.policy.clone(), worktree)?;
        let variables = self.variables.for_worktree(worktree);
        self.confine(
            self.shell_argv(SCRIPT, folder),
            policy,
            network,
            variables,
            Some(script),
        )
    }

    /// With no `script`, the shell reads whatever the daemon goes on to write.
    pub fn confine(
        &self,
        shell: Vec<OsString>,
        mut policy: FsPolicy,
        network: &WorktreeNetwork,
        mut variables: BTreeMap<String, String>,
        script: Option<String>,
    ) -> io::Result<PreparedCommand> {
        network.set_proxy_variables(&mut variables);
        let mut replacements = Vec::new();
        if let Some(bundle) = network.trust_bundle()? {
            policy.grant(bundle.folder(), Access::Read)?;
            bundle.set_variables(&mut variables);
            replacements = bundle.replacements();
        }
        let (argv, restriction) = match &self.mechanism {
            Mechanism::Bubblewrap(program) => {
                let mut command = network.command(program)?;
                command.args(bubblewrap::arguments(&policy, &replacements));
                command.args(shell).env_clear().envs(variables);
                command.process_group(0);
                return Ok(PreparedCommand {
                    command,
                    input: script.unwrap_or_default().into_bytes(),
                    kill_strategy: KillStrategy::ProcessGroup,
                });
            }
            Mechanism::Landlock { .. } => {
                let network = network.policy();
                (shell, Some(Restriction { policy, network }))
            }
            Mechanism::Seatbelt => (
                [seatbelt::argv_prefix(&policy, &network.policy()), shell].concat(),
                None,
            ),
            Mechanism::Off => (shell, None),
        };
        let spec = HelperSpec {
            argv,
            variables,
            script,
            restriction,
            tag: self.home_tag.for_one_command(),
        };
        helper::launch(spec)
    }

    /// `program` gets the prelude as `$1`, and then the prelude's own arguments.
    pub fn shell_argv(&self, program: &str, folder: &Path) -> Vec<OsString> {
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
