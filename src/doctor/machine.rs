//! What a run needs of this machine.

use std::path::Path;

use worktrain_config::Home;

use super::Finding;
use crate::git::Git;

const GIGABYTE: u64 = 1_000_000_000;

pub async fn git() -> Finding {
    match Git::at(Path::new("/"), "version").text().await {
        Ok(version) => Finding::ok("git", version),
        Err(error) => Finding::failed("git", error, "install git, and put it on PATH"),
    }
}

pub fn disk(home: &Home) -> Finding {
    let path = home.path();
    let nearest = path.ancestors().find(|folder| folder.exists());
    match rustix::fs::statvfs(nearest.unwrap_or(path)) {
        Ok(disk) => judge_space(disk.f_bavail.saturating_mul(disk.f_frsize)),
        Err(error) => Finding::failed(
            "disk",
            format!("cannot measure {}: {error}", path.display()),
            "set WORKRAIL_HOME to a folder that you own",
        ),
    }
}

fn judge_space(bytes: u64) -> Finding {
    let free = format!("{:.1} GB free for the home", bytes as f64 / GIGABYTE as f64);
    let remedy = "each run builds in its own worktree: free some space, or move WORKRAIL_HOME";
    if bytes < GIGABYTE / 5 {
        Finding::failed("disk", free, remedy)
    } else if bytes < 5 * GIGABYTE {
        Finding::warning("disk", free, remedy)
    } else {
        Finding::ok("disk", free)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_disk_that_is_all_but_full_is_a_failure() {
        assert!(judge_space(GIGABYTE / 10).is_failure());
        assert!(!judge_space(GIGABYTE).is_failure());
    }
}
