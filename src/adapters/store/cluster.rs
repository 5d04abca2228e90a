//! The `ClusterStore` port. Its tables exist only in PostgreSQL.

use async_trait::async_trait;
use worktrain_actors::domain::RunId;
use worktrain_actors::ports::{
    ClusterStore, RemoteAttempt, RemoteEffect, RemoteEffectId, StoreError, WORKER_TIMEOUT,
    WorkerStatus, WriteError,
};

use super::SqlStore;
use super::columns::{bigint, encode, nanoseconds, unsigned};
use super::error::{DbError, stale_unless};
use super::row::Row;
use super::statement::{Statement, query};

/// A pack is stored in pieces, so that no statement nears a time limit on a slow network.
const CHUNK_BYTES: usize = 1 << 20;

impl SqlStore {
    /// Random, and made once for each database.
    pub async fn cluster_id(&self) -> Result<String, StoreError> {
        self.fetch_one(query("SELECT id FROM cluster_state"), |row| {
            row.string("id")
        })
        .await
    }

    /// Sets a column of the attempt's effect to `$3`, unless the attempt is stale.
    async fn update_effect(
        &self,
        sql: &'static str,
        attempt: &RemoteAttempt,
        value: Option<&str>,
    ) -> Result<(), WriteError> {
        let update = about_attempt(sql, attempt).bind(value);
        let updated = self.execute_without_failpoints(update).await;
        self.fenced(updated.and_then(stale_unless))
    }
}

#[async_trait]
impl ClusterStore for SqlStore {
    async fn create_remote_effect(
        &self,
        effect: &RemoteEffect,
    ) -> Result<RemoteEffect, StoreError> {
        let insert = query(
            "INSERT INTO remote_effects
                 (id, run, key, label, input, worker, progress, result, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING",
        )
        .bind(effect.id.0.as_str())
        .bind(effect.run.as_str())
        .bind(effect.key.as_str())
        .bind(effect.label.as_deref())
        .bind(effect.input.as_str())
        .bind(effect.worker.as_deref())
        .bind(effect.progress.as_deref())
        .bind(effect.result.as_deref())
        .bind(nanoseconds(effect.created_at));
        if self.write(insert, "create_remote_effect").await? {
            return Ok(effect.clone());
        }
        let select = query("SELECT * FROM remote_effects WHERE run = $1 AND key = $2")
            .bind(effect.run.as_str())
            .bind(effect.key.as_str());
        let stored = self.fetch_optional(select, decode_effect).await?;
        stored.ok_or_else(|| {
            let (key, run) = (&effect.key, &effect.run);
            StoreError(format!("the remote effect {key} of {run} was withdrawn"))
        })
    }

    async fn remote_effect(&self, id: &RemoteEffectId) -> Result<Option<RemoteEffect>, StoreError> {
        let select = query("SELECT * FROM remote_effects WHERE id = $1").bind(id.0.as_str());
        self.fetch_optional(select, decode_effect).await
    }

    async fn remote_effects(&self, run: Option<&RunId>) -> Result<Vec<RemoteEffect>, StoreError> {
        let select = query(
            "SELECT id, run, key, label, worker, result, created_at,
                 CAST('' AS TEXT) AS input, CAST(NULL AS TEXT) AS progress
             FROM remote_effects WHERE $1 IS NULL OR run = $1 ORDER BY created_at, number",
        )
        .bind(run.map(RunId::as_str));
        self.fetch_all(select, decode_effect).await
    }

    async fn delete_remote_effect(&self, id: &RemoteEffectId) -> Result<(), StoreError> {
        let delete = query("DELETE FROM remote_effects WHERE id = $1").bind(id.0.as_str());
        self.write(delete, "delete_remote_effect").await.map(drop)
    }

    async fn start_remote_attempt(
        &self,
        id: &RemoteEffectId,
        worker: &str,
    ) -> Result<Option<(RemoteAttempt, RemoteEffect)>, StoreError> {
        let started = self.reporting(|| async {
            let update = query(
                "UPDATE remote_effects SET attempt = attempt + 1, worker = $2
                 WHERE id = $1 AND result IS NULL RETURNING attempt",
            )
            .bind(id.0.as_str())
            .bind(worker);
            let mut writer = self.writer().await?;
            let mut tx = writer.begin().await?;
            let row = tx.fetch_all(update).await?.pop();
            tx.commit("start_remote_attempt").await?;
            row.map(|row| unsigned(&row, "attempt")).transpose()
        });
        let Some(number) = started.await? else {
            return Ok(None);
        };
        // The large texts are read after the commit, so that a slow reader holds no lock.
        let effect = self.remote_effect(id).await?;
        let attempt = RemoteAttempt {
            effect: id.clone(),
            number,
        };
        Ok(effect.map(|effect| (attempt, effect)))
    }

    async fn report_progress(
        &self,
        attempt: &RemoteAttempt,
        progress: Option<&str>,
    ) -> Result<(), WriteError> {
        if progress.is_some() {
            let sql = "UPDATE remote_effects SET progress = $3 WHERE id = $1 AND attempt = $2";
            return self.update_effect(sql, attempt, progress).await;
        }
        let sql = "SELECT 1 FROM remote_effects WHERE id = $1 AND attempt = $2";
        let found = self.fetch_optional(about_attempt(sql, attempt), |_| Ok(()));
        found.await?.ok_or(WriteError::StaleAttempt)
    }

    async fn hand_back_remote_effect(&self, attempt: &RemoteAttempt) -> Result<(), WriteError> {
        let sql = "UPDATE remote_effects SET worker = $3 WHERE id = $1 AND attempt = $2";
        self.update_effect(sql, attempt, None).await
    }

    async fn finish_remote_effect(
        &self,
        attempt: &RemoteAttempt,
        result: &str,
    ) -> Result<(), WriteError> {
        let sql = "UPDATE remote_effects SET result = $3 WHERE id = $1 AND attempt = $2";
        self.update_effect(sql, attempt, Some(result)).await
    }

    async fn add_checkpoint(
        &self,
        run: &RunId,
        attempt: Option<&RemoteAttempt>,
        state: &str,
        pack: &[u8],
    ) -> Result<u64, WriteError> {
        let added = self.retrying(|| async {
            let mut writer = self.writer().await?;
            let mut tx = writer.begin().await?;
            tx.lock(lock_checkpoints(run)).await?;
            let insert =
                query("INSERT INTO checkpoints (run, state) VALUES ($1, $2) RETURNING number")
                    .bind(run.as_str())
                    .bind(state);
            let number = unsigned(&tx.fetch_one(insert).await?, "number")?;
            for (place, chunk) in pack.chunks(CHUNK_BYTES).enumerate() {
                let insert = query(
                    "INSERT INTO checkpoint_chunks (checkpoint, place, bytes) VALUES ($1, $2, $3)",
                )
                .bind(bigint(number))
                .bind(bigint(place))
                .bind(chunk);
                tx.execute(insert).await?;
            }
            // The effect is locked last, so that a long upload does not delay a cancel.
            if let Some(attempt) = attempt {
                let sql = "SELECT 1 FROM remote_effects WHERE id = $1 AND attempt = $2 FOR SHARE";
                let rows = tx.fetch_all(about_attempt(sql, attempt)).await?;
                stale_unless(!rows.is_empty())?;
            }
            tx.commit("add_checkpoint").await?;
            Ok(number)
        });
        self.fenced(added.await)
    }

    async fn checkpoints(&self, run: &RunId) -> Result<Vec<(u64, String)>, StoreError> {
        let select = query("SELECT number, state FROM checkpoints WHERE run = $1 ORDER BY number")
            .bind(run.as_str());
        self.fetch_all(select, |row| {
            Ok((unsigned(row, "number")?, row.string("state")?))
        })
        .await
    }

    async fn checkpoint_pack(
        &self,
        run: &RunId,
        number: u64,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        let count = query(
            "SELECT (SELECT COUNT(*) FROM checkpoint_chunks WHERE checkpoint = number) AS chunks
             FROM checkpoints WHERE run = $1 AND number = $2",
        )
        .bind(run.as_str())
        .bind(bigint(number));
        let count = self.fetch_optional(count, |row| row.integer("chunks"));
        let Some(count) = count.await? else {
            return Ok(None);
        };
        let mut pack = Vec::new();
        for place in 0..count {
            let select =
                query("SELECT bytes FROM checkpoint_chunks WHERE checkpoint = $1 AND place = $2")
                    .bind(bigint(number))
                    .bind(place);
            let chunk = self.fetch_optional(select, |row| row.bytes("bytes"));
            // A checkpoint never changes, but it may have been deleted meanwhile.
            let Some(chunk) = chunk.await? else {
                return Ok(None);
            };
            pack.extend(chunk);
        }
        Ok(Some(pack))
    }

    async fn delete_checkpoints(&self, run: &RunId) -> Result<(), StoreError> {
        let delete = query("DELETE FROM checkpoints WHERE run = $1").bind(run.as_str());
        self.write(delete, "delete_checkpoints").await.map(drop)
    }

    async fn report_worker(&self, worker: &WorkerStatus) -> Result<(), StoreError> {
        let upsert = query(
            "INSERT INTO workers (name, record, reported_at) VALUES ($1, $2, clock_timestamp())
             ON CONFLICT (name) DO UPDATE SET record = $2, reported_at = clock_timestamp()",
        )
        .bind(worker.name.as_str())
        .bind(encode(worker).map_err(|fault| self.fail(fault))?);
        let written = self.execute_without_failpoints(upsert).await;
        written.map(drop).map_err(|fault| self.fail(fault))
    }

    async fn remove_worker(&self, name: &str) -> Result<(), StoreError> {
        let delete = query("DELETE FROM workers WHERE name = $1").bind(name);
        self.write(delete, "remove_worker").await.map(drop)
    }

    async fn workers(&self) -> Result<Vec<WorkerStatus>, StoreError> {
        let select = query(
            "SELECT record FROM workers
             WHERE reported_at > now() - $1 * INTERVAL '1 millisecond' ORDER BY name",
        )
        .bind(bigint(WORKER_TIMEOUT.as_millis()));
        self.fetch_all(select, |row| row.record("record")).await
    }
}

/// Binds the effect's id as `$1`, and the attempt's number as `$2`.
fn about_attempt(sql: &'static str, attempt: &RemoteAttempt) -> Statement {
    query(sql)
        .bind(attempt.effect.0.as_str())
        .bind(bigint(attempt.number))
}

/// Makes a run's checkpoints commit in the order of their numbers.
fn lock_checkpoints(run: &RunId) -> Statement {
    query("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))").bind(run.as_str())
}

fn decode_effect(row: &Row) -> Result<RemoteEffect, DbError> {
    Ok(RemoteEffect {
        id: RemoteEffectId(row.string("id")?),
        run: serde_json::from_value(row.string("run")?.into())?,
        key: row.string("key")?,
        label: row.optional_string("label")?,
        input: row.string("input")?,
        worker: row.optional_string("worker")?,
        progress: row.optional_string("progress")?,
        result: row.optional_string("result")?,
        created_at: row.time("created_at")?,
    })
}
