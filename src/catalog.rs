//! Where workflows are found.

use std::path::{Path, PathBuf};

use worktrain_config::{Config, Environment, Home};
use worktrain_workflows::Catalog;

/// `workspace` is the operator's checkout, and never a worktree.
pub fn of(config: &Config, workspace: Option<&Path>, attached: &[PathBuf]) -> Catalog {
    let mut folders = config.workflow_folders(workspace);
    folders.splice(1..1, attached.iter().cloned());
    let bindings = workspace.map(|workspace| workspace.join(".workrail/bindings.json"));
    Catalog::load(&folders, bindings.as_deref())
}

/// For commands that need no trigger, and so work whatever state `triggers.yml` is in.
pub fn load(
    home: &Home,
    env: &Environment,
    workspace: Option<&Path>,
    attached: &[PathBuf],
) -> Catalog {
    match Config::parse(home, env, &home.path().join("triggers.yml"), "triggers: []") {
        Ok(config) => of(&config, workspace, attached),
        Err(error) => {
            tracing::warn!(%error, "only the bundled workflows and the home's are used");
            Catalog::load(&[home.path().join("workflows")], None)
        }
    }
}
