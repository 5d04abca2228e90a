//! The daemon's bare copy of one remote.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, Weak};

use hashlink::LruCache;
use tokio::sync::{Mutex, OnceCell, OwnedMutexGuard};
use worktrain_actors::domain::{CommitId, RunId};
use worktrain_actors::ports::{Diff, GitError};

use super::command::{Git, commit_id};
use super::environment::Environment;
use super::files;
use super::watchdog::WatchdogPool;

/// The settings that `git init` would detect on this system's default file system.
pub const FILE_SYSTEM_CONFIG: &str = if cfg!(target_os = "macos") {
    "[core]\n\tignoreCase = true\n\tprecomposeUnicode = true\n"
} else {
    ""
};

const CACHE_ENTRIES: usize = 16;

/// A file whose presence marks a SHA-256 repository, since `config` is written anew at each start.
const SHA256_MARKER: &str = "uses-sha256";

#[derive(Clone, Copy)]
pub enum ObjectFormat {
    Sha1,
    Sha256,
}

impl ObjectFormat {
    pub fn of(commit: &CommitId) -> Self {
        match commit.as_str().len() {
            64 => Self::Sha256,
            _ => Self::Sha1,
        }
    }

    pub fn config(self) -> &'static str {
        match self {
            Self::Sha1 => "[core]\n\trepositoryFormatVersion = 0\n",
            Self::Sha256 => {
                "[core]\n\trepositoryFormatVersion = 1\n[extensions]\n\tobjectFormat = sha256\n"
            }
        }
    }
}

/// An entry of `.gitmodules`.
#[derive(Clone)]
pub struct Submodule {
    pub name: String,
    pub url: String,
}

pub struct Repository {
    pub path: PathBuf,
    /// Two fetches at once would download the same objects and race for one ref.
    pub fetching: Mutex<()>,
    /// These results are cached because commits never change, and each phase of a run asks again.
    pub diffs: Mutex<LruCache<(CommitId, CommitId), Diff>>,
    pub lfs_use: Mutex<LruCache<CommitId, bool>>,
    pub submodules: Mutex<LruCache<CommitId, HashMap<PathBuf, Submodule>>>,
    pub tree_listings: Mutex<LruCache<Vec<String>, Arc<[u8]>>>,
    environment: Environment,
    watchdogs: WatchdogPool,
    in_use: OnceCell<File>,
    user_chooses_ssh: OnceCell<bool>,
    runs: std::sync::Mutex<HashMap<RunId, Weak<Mutex<()>>>>,
}

impl Repository {
    pub fn new(path: PathBuf, environment: Environment) -> Self {
        Self {
            path,
            fetching: Mutex::default(),
            diffs: Mutex::new(LruCache::new(CACHE_ENTRIES)),
            lfs_use: Mutex::new(LruCache::new(CACHE_ENTRIES)),
            submodules: Mutex::new(LruCache::new(CACHE_ENTRIES)),
            tree_listings: Mutex::new(LruCache::new(CACHE_ENTRIES)),
            environment,
            watchdogs: WatchdogPool::default(),
            in_use: OnceCell::new(),
            user_chooses_ssh: OnceCell::new(),
            runs: std::sync::Mutex::default(),
        }
    }

    /// A command in the repository, which is made or repaired on first use.
    pub async fn git(&self, subcommand: &'static str) -> Result<Git, GitError> {
        self.git_in(&self.path, subcommand).await
    }

    pub async fn git_in(&self, folder: &Path, subcommand: &'static str) -> Result<Git, GitError> {
        let opening = || files::blocking(&self.path, open);
        self.in_use.get_or_try_init(opening).await?;
        let git = Git::new(&self.environment, folder, subcommand);
        Ok(git
            .with_watchdog_pool(&self.watchdogs)
            .env("GIT_DIR", &self.path))
    }

    pub fn objects(&self) -> PathBuf {
        self.path.join("objects")
    }

    pub fn large_files(&self) -> PathBuf {
        self.path.join("lfs/objects")
    }

    /// Converts the repository to SHA-256. Returns false, with no change, if it has refs.
    pub async fn switch_to_sha256(&self) -> Result<bool, GitError> {
        let git = self.git("for-each-ref").await?;
        if !git.arg("--count=1").bytes().await?.is_empty() {
            return Ok(false);
        }
        files::blocking(&self.path, |path| {
            fs::write(path.join(SHA256_MARKER), b"")?;
            write_config(path)
        })
        .await?;
        Ok(true)
    }

    pub async fn user_chooses_ssh(&self) -> Result<bool, GitError> {
        let look = async {
            let config = self.git("config").await?.with_user_config();
            let (is_set, _) = config
                .args(["--get", "core.sshCommand"])
                .predicate()
                .await?;
            Ok::<_, GitError>(is_set || self.environment.chooses_ssh())
        };
        self.user_chooses_ssh
            .get_or_try_init(|| look)
            .await
            .copied()
    }

    /// Takes the lock on the run's worktree.
    pub async fn lock_run(&self, run: &RunId) -> OwnedMutexGuard<()> {
        let lock = {
            let mut runs = self.runs.lock().unwrap_or_else(PoisonError::into_inner);
            runs.retain(|_, lock| lock.strong_count() > 0);
            let lock = runs.get(run).and_then(Weak::upgrade).unwrap_or_default();
            runs.insert(run.clone(), Arc::downgrade(&lock));
            lock
        };
        lock.lock_owned().await
    }

    /// The commit that `revision` names, if any.
    pub async fn resolve(&self, revision: &str) -> Result<Option<CommitId>, GitError> {
        let git = self.git("rev-parse").await?.args(["--quiet", "--verify"]);
        let (found, output) = git.arg(revision).predicate().await?;
        let id = String::from_utf8_lossy(&output);
        found.then(|| commit_id(id.trim())).transpose()
    }

    pub async fn tree_of(&self, commit: &CommitId) -> Result<String, GitError> {
        let git = self.git("rev-parse").await?;
        git.arg(format!("{commit}^{{tree}}")).text().await
    }

    pub async fn set_ref(&self, name: &str, commit: &CommitId) -> Result<(), GitError> {
        // Most calls repeat an earlier one, and a file is far cheaper to read than git is to start.
        let loose = tokio::fs::read_to_string(self.path.join(name)).await;
        if loose.is_ok_and(|held| held.trim_end() == commit.as_str()) {
            return Ok(());
        }
        self.set_refs(&[name], commit).await
    }

    pub async fn set_refs(&self, names: &[&str], commit: &CommitId) -> Result<(), GitError> {
        let updates = names.iter().map(|name| format!("update {name} {commit}\n"));
        let git = self.git("update-ref").await?.arg("--stdin");
        git.input(String::from_iter(updates)).run().await
    }

    pub async fn delete_refs(&self, prefix: &str) -> Result<(), GitError> {
        let list = self.git("for-each-ref").await?;
        let list = list.args(["--format=delete %(refname)", prefix]);
        let deletions = list.bytes().await?;
        if deletions.is_empty() {
            return Ok(());
        }
        let update = self.git("update-ref").await?;
        update.arg("--stdin").input(deletions).run().await
    }

    /// Runs `git gc --auto`. Unreachable objects are kept for much longer than a run lasts.
    pub async fn gc(&self) -> Result<(), GitError> {
        let git = self.git("gc").await?;
        let options = ["--auto", "--quiet", "--prune=90.days.ago"];
        git.args(options).run().await
    }
}

/// The folder of all the refs of a run.
pub fn refs_of(run: &RunId) -> String {
    format!("refs/worktrain/runs/{run}")
}

/// Creates or repairs the repository. The returned file holds a shared lock, which tells other
/// processes not to remove git's lock files.
fn open(path: &Path) -> io::Result<File> {
    fs::create_dir_all(path)?;
    let in_use = File::create(path.join("in-use"))?;
    match in_use.try_lock() {
        Ok(()) => repair(path)?,
        Err(TryLockError::WouldBlock) => {}
        Err(TryLockError::Error(cause)) => return Err(cause),
    }
    in_use.lock_shared()?;
    Ok(in_use)
}

fn repair(path: &Path) -> io::Result<()> {
    for folder in ["objects/info", "objects/pack", "refs"] {
        fs::create_dir_all(path.join(folder))?;
    }
    write_config(path)?;
    // `HEAD` is unborn, so no tree's attributes or LFS settings apply here.
    files::replace(&path.join("HEAD"), b"ref: refs/heads/unborn\n")?;
    files::remove(&path.join("packed-refs.new"))?;
    remove_locks(path)
}

fn write_config(path: &Path) -> io::Result<()> {
    let format = if files::exists(&path.join(SHA256_MARKER))? {
        ObjectFormat::Sha256
    } else {
        ObjectFormat::Sha1
    };
    let config = [
        format.config(),
        "[core]\n\tbare = true\n",
        FILE_SYSTEM_CONFIG,
    ]
    .concat();
    files::replace(&path.join("config"), config.as_bytes())
}

fn remove_locks(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            remove_locks(&path)?;
        } else if path.extension().is_some_and(|ending| ending == "lock") {
            files::remove(&path)?;
        }
    }
    Ok(())
}
