//! Makes GitHub's first answer about an empty list a 304, which costs no quota.
//!
//! GitHub's ETag is a hash of the token and the body, so all empty lists of one kind share it. GitHub
//! does not document this. If it ends, the request gets a 200, as one with no ETag would.

use std::collections::HashMap;

use http::header::LINK;
use serde_json::Value;
use url::Url;

use super::cached_reply::CachedReply;
use super::reply::Reply;

const MAX_BODY_BYTES: usize = 64;
/// A shorter ETag may be a version number, which two different lists can share.
const MIN_HASH_DIGITS: usize = 32;

/// The newest empty reply for each last segment of a path, such as `comments`.
#[derive(Default)]
pub struct EmptyLists(HashMap<String, CachedReply>);

impl EmptyLists {
    /// The reply whose ETag to send for a `url` that has no cached reply.
    pub fn get(&self, url: &Url) -> Option<CachedReply> {
        self.0.get(last_segment(url)).cloned()
    }

    pub fn insert_if_empty(&mut self, reply: &Reply) {
        if is_empty_list(reply)
            && reply.etag().is_some_and(is_hash)
            && let Some(cached) = CachedReply::of(reply)
        {
            self.0.insert(last_segment(&reply.url).to_owned(), cached);
        }
    }
}

fn last_segment(url: &Url) -> &str {
    url.path().rsplit('/').next().unwrap_or_default()
}

/// Some routes wrap their list in an object with its count.
fn is_empty_list(reply: &Reply) -> bool {
    if reply.body.len() > MAX_BODY_BYTES || reply.headers.contains_key(LINK) {
        return false;
    }
    match reply.json_or_null() {
        Value::Array(items) => items.is_empty(),
        other => other["total_count"] == 0,
    }
}

fn is_hash(etag: &str) -> bool {
    let digits = etag.trim_start_matches("W/").trim_matches('"');
    digits.len() >= MIN_HASH_DIGITS && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    const HASH: &str = "W/\"0123456789abcdef0123456789abcdef\"";

    fn is_offered(headers: &[(&'static str, &str)], body: &str, path: &str) -> bool {
        let (mut lists, mut reply) = (EmptyLists::default(), Reply::sample(200, headers, body));
        reply.url.set_path("/issues/1/comments");
        lists.insert_if_empty(&reply);
        lists.get(&reply.url.join(path).unwrap()).is_some()
    }

    #[test]
    fn an_empty_list_stands_for_others_of_its_kind() {
        for body in ["[]", r#"{"total_count": 0, "check_runs": []}"#] {
            assert!(is_offered(&[("etag", HASH)], body, "/pulls/2/comments"));
            assert!(!is_offered(&[("etag", HASH)], body, "/pulls/2"));
        }
    }

    #[test]
    fn a_list_with_items_or_a_link_or_a_version_for_its_etag_stands_for_no_other() {
        let other = "/issues/2/comments";
        assert!(!is_offered(&[("etag", HASH)], "[1]", other));
        assert!(!is_offered(
            &[("etag", HASH)],
            r#"{"total_count": 1}"#,
            other
        ));
        assert!(!is_offered(
            &[("etag", HASH), ("link", "</a>")],
            "[]",
            other
        ));
        assert!(!is_offered(&[("etag", "\"1\"")], "[]", other));
    }
}
