//! Group commit: the writes that wait for SQLite's one writer share a transaction, and so a sync of
//! the disk. A caller gets its result only once the transaction is durable.

use std::sync::{Arc, Mutex};

use tokio::sync::{SetOnce, oneshot};
use worktrain_actors::lock;
use worktrain_actors::ports::StoreError;

use super::SqlStore;
use super::database::{Backend, record_failure, unless_failed};
use super::error::DbError;
use super::grouped_write::{GroupedWrite, WriteResult};
use super::sqlite::SqliteFile;
use super::transaction::Writer;

/// A group's callers all wake at once, and hundreds of them would delay every other task.
const MAX_GROUP_SIZE: usize = 16;

type Reply = oneshot::Sender<Result<WriteResult, StoreError>>;

/// The writes of the next groups. While it is not empty, a task is waiting to commit them.
#[derive(Default)]
pub(super) struct WriteQueue(Mutex<Vec<(GroupedWrite, Reply)>>);

impl SqlStore {
    pub(super) async fn write_grouped(&self, write: GroupedWrite) -> Result<WriteResult, DbError> {
        let Backend::Sqlite(file) = &self.backend else {
            // PostgreSQL has many writers, and groups their commits itself.
            let attempt = || async { commit_alone(&mut self.writer().await?, &write).await };
            return self.retrying(attempt).await;
        };
        let (reply, result) = oneshot::channel();
        if file.queue.push(write, reply) {
            // In a task, so that a cancelled caller does not roll back the others' writes.
            tokio::spawn(commit_queue(file.clone(), self.failure.clone()));
        }
        let result = result.await.map_err(|_| sqlx::Error::WorkerCrashed)?;
        result.map_err(DbError::AlreadyFailed)
    }
}

impl WriteQueue {
    /// Returns whether the write is the only one in the queue.
    fn push(&self, write: GroupedWrite, reply: Reply) -> bool {
        let mut queue = lock(&self.0);
        queue.push((write, reply));
        queue.len() == 1
    }

    /// Takes the next group. Also returns whether that has emptied the queue.
    fn take(&self) -> (Vec<(GroupedWrite, Reply)>, bool) {
        let mut queue = lock(&self.0);
        let size = queue.len().min(MAX_GROUP_SIZE);
        let group = queue.drain(..size).collect();
        (group, queue.is_empty())
    }
}

async fn commit_queue(file: Arc<SqliteFile>, failure: Arc<SetOnce<StoreError>>) {
    loop {
        let writer = file.writer().await.map(Writer::Sqlite);
        let (group, is_last) = file.queue.take();
        commit_and_reply(&file, &failure, writer, group).await;
        if is_last {
            return;
        }
    }
}

async fn commit_and_reply(
    file: &SqliteFile,
    failure: &SetOnce<StoreError>,
    writer: Result<Writer<'_>, DbError>,
    mut group: Vec<(GroupedWrite, Reply)>,
) {
    // A cancelled caller's write is dropped, unless it records a cost.
    group.retain(|(write, reply)| write.is_settlement() || !reply.is_closed());
    let (writes, replies): (Vec<_>, Vec<_>) = group.into_iter().unzip();
    if writes.is_empty() {
        return;
    }
    let results =
        async { commit_group(&mut unless_failed(failure, writer?)?, &writes).await }.await;
    let results = results.map_err(|fault| record_failure(failure, fault.explain(&file.path)));
    for (index, reply) in replies.into_iter().enumerate() {
        let result = results.as_ref().map(|results| results[index].clone());
        if reply.send(result.map_err(StoreError::clone)).is_err() {
            tracing::debug!("the sender of a grouped write no longer waits for its result");
        }
    }
}

/// Returns the result of each write.
async fn commit_group(
    writer: &mut Writer<'_>,
    writes: &[GroupedWrite],
) -> Result<Vec<WriteResult>, DbError> {
    let mut tx = writer.begin().await?;
    let mut results = Vec::with_capacity(writes.len());
    for write in writes {
        match write.apply(&mut tx).await? {
            WriteResult::OverLimit(_) => break,
            result => results.push(result),
        }
    }
    if results.len() == writes.len() {
        let methods: Vec<_> = writes.iter().map(GroupedWrite::method).collect();
        return tx.commit_for(&methods).await.map(|()| results);
    }
    // Only a rollback undoes a refused reservation. That is rare, so each write then goes alone.
    tx.rollback().await?;
    results.clear();
    for write in writes {
        results.push(commit_alone(writer, write).await?);
    }
    Ok(results)
}

async fn commit_alone(
    writer: &mut Writer<'_>,
    write: &GroupedWrite,
) -> Result<WriteResult, DbError> {
    let mut tx = writer.begin().await?;
    let result = write.apply(&mut tx).await?;
    if result == WriteResult::Written || write.is_settlement() {
        tx.commit(write.method()).await?;
    } else {
        tx.rollback().await?;
    }
    Ok(result)
}
