//! The operator's own files: the rules that agents follow, and the local queue.

mod markdown;
mod queue;
mod rules;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use async_trait::async_trait;
use tokio::task::spawn_blocking;
use worktrain_actors::ports::{Files, QueueFile};
use worktrain_config::{Provider, Trigger, read_text};
use worktrain_workflows::Catalog;

use crate::catalog::Library;

pub struct OperatorFiles {
    soul_file: PathBuf,
    checkout: PathBuf,
    queue_folder: Option<PathBuf>,
    library: Arc<Library>,
}

impl OperatorFiles {
    pub fn new(trigger: &Trigger, library: Arc<Library>) -> Self {
        Self {
            library,
            soul_file: trigger.soul_file.clone(),
            checkout: trigger.workspace.clone(),
            queue_folder: match &trigger.provider {
                Provider::LocalQueue { folder, .. } => Some(folder.clone()),
                _ => None,
            },
        }
    }
}

#[async_trait]
impl Files for OperatorFiles {
    async fn house_rules(&self) -> String {
        let (soul_file, checkout) = (self.soul_file.clone(), self.checkout.clone());
        let reading = spawn_blocking(move || rules::read(&soul_file, &checkout));
        reading.await.unwrap_or_else(|error| {
            tracing::error!(%error, "reading the rule files was cut short");
            String::new()
        })
    }

    async fn workflows(&self) -> io::Result<Arc<Catalog>> {
        let (library, checkout) = (self.library.clone(), self.checkout.clone());
        Ok(spawn_blocking(move || library.catalog(&checkout, &[])).await?)
    }

    async fn queue(&self) -> io::Result<Vec<QueueFile>> {
        match self.queue_folder.clone() {
            Some(folder) => spawn_blocking(move || queue::read(&folder)).await?,
            None => Ok(Vec::new()),
        }
    }
}

fn read_prose(path: &Path) -> io::Result<String> {
    // Opening a named pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let text = read_text(path)?;
    if text.contains('\0') {
        return Err(io::Error::other("it is binary; save it as UTF-8 text"));
    }
    Ok(text)
}

/// The visible entries of `folder` that have one of these extensions, in any case.
fn list(folder: &Path, extensions: &[&str]) -> io::Result<Vec<PathBuf>> {
    let is_wanted = |path: &PathBuf| {
        let extension = path.extension().unwrap_or_default();
        // An editor's lock files start with one of these. Its backups have other extensions.
        !file_name(path).starts_with(['.', '~'])
            && extensions
                .iter()
                .any(|wanted| extension.eq_ignore_ascii_case(wanted))
            && !path.is_dir()
    };
    let mut paths = fs::read_dir(folder)?
        .map(|entry| entry.map(|entry| entry.path()))
        .collect::<io::Result<Vec<_>>>()?;
    paths.retain(is_wanted);
    paths.sort();
    Ok(paths)
}

fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

#[cfg(test)]
fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}
