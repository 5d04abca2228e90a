//! Runs a program so that nothing it starts outlives the future, or the daemon.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

use super::watchdog::GroupGuard;
use crate::adapters::stderr_tail;

const STDERR_LIMIT: usize = 8 * 1024;
/// An SSH master or a key agent may hold the pipe long after the program has ended.
const STDERR_GRACE: Duration = Duration::from_secs(1);

pub struct Exit<T> {
    pub status: ExitStatus,
    pub output: T,
    /// The tail of standard error.
    pub stderr: String,
}

/// Feeds `input` to the program while `read` takes its output.
pub async fn run<T, Reading>(
    watch: GroupGuard,
    command: &mut Command,
    input: &[u8],
    read: impl FnOnce(ChildStdout) -> Reading,
) -> io::Result<Exit<T>>
where
    Reading: Future<Output = io::Result<T>>,
{
    let mut child = command
        .process_group(watch.group())
        .stdin(match input {
            [] => Stdio::null(),
            _ => Stdio::piped(),
        })
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let stdin = child.stdin.take();
    let stdout = child.stdout.take().expect("it is piped");
    let stderr = child.stderr.take().expect("it is piped");

    let mut tail = Vec::new();
    let ((), output, status) = tokio::try_join!(
        feed(stdin, input),
        read(stdout),
        wait(&mut child, stderr, &mut tail)
    )?;
    watch.disarm().await;
    Ok(Exit {
        status,
        output,
        stderr: String::from_utf8_lossy(&tail).into_owned(),
    })
}

async fn feed(stdin: Option<ChildStdin>, input: &[u8]) -> io::Result<()> {
    let Some(mut stdin) = stdin else {
        return Ok(());
    };
    match stdin.write_all(input).await {
        // The exit status says why the program stopped reading.
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

async fn wait(
    child: &mut Child,
    stderr: ChildStderr,
    tail: &mut Vec<u8>,
) -> io::Result<ExitStatus> {
    let mut reading_stderr = std::pin::pin!(stderr_tail::read(stderr, tail, STDERR_LIMIT));
    tokio::select! {
        read_result = &mut reading_stderr => read_result?,
        _ = child.wait() => {
            if let Ok(read_result) = tokio::time::timeout(STDERR_GRACE, &mut reading_stderr).await {
                read_result?;
            }
        }
    }
    child.wait().await
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;
    use crate::adapters::git::watchdog::WatchdogPool;

    #[tokio::test]
    async fn dropping_the_future_ends_the_grandchildren_too() {
        let watchdogs = WatchdogPool::default();
        watchdogs.watch().await.unwrap().disarm().await;
        let second_watch = watchdogs.watch().await.unwrap();
        let mut command = Command::new("/bin/sh");
        command.env_clear();
        command.args(["-c", "trap '' TERM; sleep 600 & printf x; wait"]);
        let (hand_over, handed) = tokio::sync::oneshot::channel();
        let running = run(second_watch, &mut command, b"", |mut stdout| async move {
            stdout.read_u8().await?;
            hand_over.send(stdout).unwrap();
            Ok(())
        });
        let mut stdout = tokio::select! {
            _ = running => panic!("the program ended by itself"),
            stdout = handed => stdout.unwrap(),
        };

        let mut rest = Vec::new();
        let closed = tokio::time::timeout(Duration::from_secs(120), stdout.read_to_end(&mut rest));
        assert_eq!(closed.await.unwrap().unwrap(), 0);
    }
}
