//! The end of an Actions job's log, whatever its size.

use std::time::Duration;

use url::Url;
use worktrain_actors::ports::ForgeError;

use crate::forge::rest::reply::Reply;
use crate::net;

const TAIL_BYTES: usize = 16 * 1024;
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(120);

/// `reply` is the answer of the job's `logs` route.
pub async fn tail(reply: Reply) -> Result<String, ForgeError> {
    let mut tail = Tail::default();
    match reply.location() {
        Some(url) if reply.moved_to().is_none() => download(&url, &mut tail).await?,
        _ => {
            reply.check()?;
            tail.push(&reply.body);
        }
    }
    Ok(tail.into_text())
}

/// The URL is signed and belongs to a storage service, which must not see our token.
async fn download(url: &Url, tail: &mut Tail) -> Result<(), ForgeError> {
    let failed = |error: reqwest::Error| net::no_answer(url, &error.without_url());
    let request = net::client(url)?.get(url.clone()).timeout(DOWNLOAD_TIMEOUT);
    let mut response = request.send().await.map_err(failed)?;
    let status = response.status();
    if !status.is_success() {
        let text = format!("the job's log at {} gave {status}", net::origin(url));
        return Err(match status.as_u16() {
            404 | 410 => ForgeError::NotFound(text),
            _ => net::unavailable(text),
        });
    }
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        tail.push(&chunk);
    }
    Ok(())
}

#[derive(Default)]
struct Tail(Vec<u8>);

impl Tail {
    fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
        let excess = self.0.len().saturating_sub(TAIL_BYTES);
        self.0.drain(..excess);
    }

    fn into_text(self) -> String {
        // The cut may have fallen inside a character, and a log starts with a byte order mark.
        String::from_utf8_lossy(&self.0)
            .trim_start_matches([char::REPLACEMENT_CHARACTER, '\u{feff}'])
            .to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_whole_characters_are_kept() {
        let mut tail = Tail::default();
        tail.push("é".repeat(TAIL_BYTES).as_bytes());
        tail.push(b"end");
        let text = tail.into_text();
        assert_eq!(text.len(), TAIL_BYTES - 1);
        assert!(text.starts_with('é') && text.ends_with("end"));
    }
}
