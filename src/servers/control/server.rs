//! The daemon's side of the control socket.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use serde_json::value::RawValue;
use tokio::io::AsyncWriteExt;
use tokio::net::{UnixListener, UnixStream};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use worktrain_config::Home;

use super::{Answer, Envelope, MAX_MESSAGE_BYTES, Request, SOCKET_FILE, SocketPath, Token};

const READ_DEADLINE: Duration = Duration::from_secs(10);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// What answers on the socket: a daemon, or a standby.
#[async_trait]
pub trait RequestHandler: Clone + Send + Sync + 'static {
    fn token(&self) -> &Token;
    async fn answer(&self, request: Request) -> anyhow::Result<Box<RawValue>>;
    /// Called once a stop request has its answer.
    fn request_stop(&self);
}

pub struct Listener {
    socket: UnixListener,
    path: PathBuf,
    /// The connections outlast a call of `serve`, so that a standby's are answered as it takes over.
    connections: FuturesUnordered<BoxFuture<'static, ()>>,
}

impl Listener {
    /// The caller holds the home's lock, so a socket that is there was left by a crash.
    pub fn bind(home: &Home) -> io::Result<Self> {
        let path = home.path().join(SOCKET_FILE);
        match std::fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => removed?,
        }
        Ok(Self {
            socket: UnixListener::bind(&SocketPath::of(home)?.path)?,
            path,
            connections: FuturesUnordered::new(),
        })
    }

    /// Reads requests and answers a status on the caller's thread. A task would wait its turn behind
    /// every busy session, at each of its reads and writes.
    pub async fn serve(&mut self, handler: &impl RequestHandler) -> std::convert::Infallible {
        loop {
            tokio::select! {
                accepted = self.socket.accept() => match accepted {
                    Ok((stream, _)) => self.connections.push(Box::pin(handle(stream, handler.clone()))),
                    Err(error) => {
                        tracing::warn!(%error, "a control connection was not accepted");
                        self.wait_after_error().await;
                    }
                },
                Some(()) = self.connections.next() => {}
            }
        }
    }

    /// Serves the open connections during the delay, since `accept` may need their file descriptors.
    async fn wait_after_error(&mut self) {
        let mut delay = std::pin::pin!(tokio::time::sleep(ACCEPT_RETRY_DELAY));
        let connections = self.connections.by_ref().take_until(&mut delay);
        connections.collect::<()>().await;
        delay.await;
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Err(error) = std::fs::remove_file(&self.path) {
            tracing::debug!(%error, "the control socket stays");
        }
    }
}

async fn handle(mut stream: UnixStream, handler: impl RequestHandler) {
    match read(&mut stream, &handler).await {
        status @ Ok(Request::Status) => answer(stream, handler, status).await,
        // A command's work would delay the statuses on this thread.
        other => drop(tokio::spawn(answer(stream, handler, other))),
    }
}

async fn answer(
    mut stream: UnixStream,
    handler: impl RequestHandler,
    request: Result<Request, String>,
) {
    let stops = matches!(request, Ok(Request::Stop));
    let answer: Answer<_> = match request {
        Ok(request) => handler
            .answer(request)
            .await
            .map_err(|error| format!("{error:#}")),
        Err(reason) => Err(reason),
    };
    let send = async { stream.write_all(&serde_json::to_vec(&answer)?).await };
    if let Err(error) = send.await {
        tracing::debug!(%error, "a control client left before its answer");
    }
    if stops {
        handler.request_stop();
    }
}

async fn read(stream: &mut UnixStream, handler: &impl RequestHandler) -> Result<Request, String> {
    let mut lines = FramedRead::new(
        stream,
        LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES as usize),
    );
    let line = match tokio::time::timeout(READ_DEADLINE, lines.next()).await {
        Ok(Some(Ok(line))) => line,
        Ok(Some(Err(LinesCodecError::MaxLineLengthExceeded))) => {
            return Err("the request is over the limit of 5 MB".to_owned());
        }
        Ok(Some(Err(error))) => return Err(error.to_string()),
        Ok(None) | Err(_) => return Err("no request came".to_owned()),
    };
    let envelope: Envelope = serde_json::from_str(&line)
        .map_err(|error| format!("the request is not understood: {error}"))?;
    handler
        .token()
        .matches(&envelope.token)
        .then_some(envelope.request)
        .ok_or_else(|| "the token is wrong".to_owned())
}
