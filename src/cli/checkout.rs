//! Finding the checkout that a command is about.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The top of the checkout that holds `folder`.
pub fn root_of(folder: &Path) -> Result<PathBuf> {
    let folder = folder
        .canonicalize()
        .with_context(|| format!("cannot find {}", folder.display()))?;
    around(&folder).map(Path::to_owned).with_context(|| {
        format!(
            "{} is not in a git checkout; name one with -w",
            folder.display()
        )
    })
}

/// The same for an absolute `folder`, which need not be in one.
pub fn around(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").exists())
}
