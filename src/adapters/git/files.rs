//! File operations that are safe in a folder that the agent has written: none follows a link.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};

use sha2::{Digest, Sha256};
use worktrain_actors::ports::GitError;

/// Runs `work` on `path` in the blocking thread pool.
pub async fn blocking<T: Send + 'static>(
    path: &Path,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T, GitError> {
    let owned = path.to_owned();
    tokio::task::spawn_blocking(move || work(&owned))
        .await
        .unwrap_or_else(|cause| Err(io::Error::other(cause)))
        .map_err(|cause| GitError::Unavailable(format!("cannot use {}: {cause}", path.display())))
}

/// Returns a short hash of `text`, for use as a file name.
pub fn name_for(text: &[u8]) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}

pub fn exists(path: &Path) -> io::Result<bool> {
    Ok(inspect(path)?.is_some())
}

pub fn read_if_present(path: &Path) -> io::Result<Option<Vec<u8>>> {
    if_present(fs::read(path))
}

/// Replaces a file atomically. Use this only in the daemon's own folders.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let draft = path.with_extension("draft");
    fs::write(&draft, content)?;
    fs::rename(draft, path)
}

/// Makes a real file, in place of whatever is there.
pub fn write_new(path: &Path, content: &[u8]) -> io::Result<()> {
    remove(path)?;
    fs::File::create_new(path)?.write_all(content)
}

/// Copies an index with its modification time, which git uses to detect racily clean entries.
pub fn copy_with_time(from: &Path, to: &Path) -> io::Result<()> {
    let mut original = fs::File::open(from)?;
    let mut copy = fs::File::create_new(to)?;
    io::copy(&mut original, &mut copy)?;
    copy.set_modified(original.metadata()?.modified()?)
}

pub fn remove(path: &Path) -> io::Result<()> {
    match inspect(path)? {
        None => Ok(()),
        Some(found) if found.is_dir() => match fs::remove_dir_all(path) {
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
                unlock_folders(path)?;
                fs::remove_dir_all(path)
            }
            removed => removed,
        },
        Some(_) => fs::remove_file(path),
    }
}

/// Removes `path` and the folders in it, as far as they hold no file.
pub fn remove_empty_folders(path: &Path) -> io::Result<()> {
    if !is_folder(path)? {
        return Ok(());
    }
    for entry in fs::read_dir(path)? {
        remove_empty_folders(&entry?.path())?;
    }
    match fs::remove_dir(path) {
        Err(cause) if cause.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
        removed => removed,
    }
}

/// Makes a real folder, in place of a file or link if need be.
pub fn make_folder(path: &Path) -> io::Result<()> {
    if !is_folder(path)? {
        remove(path)?;
    }
    fs::create_dir_all(path)
}

pub fn is_folder(path: &Path) -> io::Result<bool> {
    Ok(inspect(path)?.is_some_and(|found| found.is_dir()))
}

/// Whether `path` is a real folder with something in it.
pub fn has_entries(path: &Path) -> io::Result<bool> {
    if !is_folder(path)? {
        return Ok(false);
    }
    Ok(if_present(fs::read_dir(path))?.is_some_and(|mut entries| entries.next().is_some()))
}

/// Whether `relative` leads down from `root` through real folders only.
pub fn is_folder_within(root: &Path, relative: &Path) -> io::Result<bool> {
    let mut path = root.to_owned();
    for component in relative.components() {
        path.push(component);
        if !matches!(component, Component::Normal(_)) || !is_folder(&path)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Gives the owner back every right on `root` and the folders in it.
pub fn unlock_folders(root: &Path) -> io::Result<()> {
    let mut pending = vec![root.to_owned()];
    while let Some(folder) = pending.pop() {
        let Some(found) = inspect(&folder)?.filter(Metadata::is_dir) else {
            continue;
        };
        grant(&folder, &found, 0o700)?;
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                pending.push(entry.path());
            }
        }
    }
    Ok(())
}

/// Makes `path` readable. Returns false if it is neither a file nor a link.
pub fn unlock_file(path: &Path) -> io::Result<bool> {
    match inspect(path)? {
        Some(found) if found.is_file() => grant(path, &found, 0o400).map(|()| true),
        found => Ok(found.is_some_and(|found| found.is_symlink())),
    }
}

fn grant(path: &Path, found: &Metadata, rights: u32) -> io::Result<()> {
    let mode = found.permissions().mode();
    if mode & rights == rights {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(mode | rights))
}

pub fn inspect(path: &Path) -> io::Result<Option<Metadata>> {
    if_present(fs::symlink_metadata(path))
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}
