//! The replies that a 304 stands for.

use hashlink::LruCache;
use http::StatusCode;
use serde::de::IgnoredAny;
use url::Url;

use super::reply::Reply;

/// A guess at what an entry's URL and headers take, so that tiny bodies count too.
const OVERHEAD_BYTES: usize = 4096;

/// When it is full, the reply that has gone unused for longest makes room.
pub struct Cache {
    entries: LruCache<Url, Reply>,
    capacity: usize,
    size: usize,
}

impl Cache {
    pub fn new(capacity: usize) -> Self {
        Self {
            entries: LruCache::new_unbounded(),
            capacity,
            size: 0,
        }
    }

    pub fn get(&mut self, url: &Url) -> Option<Reply> {
        self.entries.get(url).cloned()
    }

    /// Keeps only whole JSON: every later 304 would replay a body that was cut short.
    pub fn offer(&mut self, reply: &Reply) {
        if reply.status != StatusCode::OK {
            return;
        }
        self.remove(&reply.url);
        if reply.etag().is_none() || reply.json::<IgnoredAny>().is_err() {
            return;
        }
        self.size += weight(reply);
        self.entries.insert(reply.url.clone(), reply.clone());
        while self.size > self.capacity
            && let Some((_, stalest)) = self.entries.remove_lru()
        {
            self.size -= weight(&stalest);
        }
    }

    pub fn remove(&mut self, url: &Url) {
        if let Some(reply) = self.entries.remove(url) {
            self.size -= weight(&reply);
        }
    }
}

fn weight(reply: &Reply) -> usize {
    reply.body.len() + OVERHEAD_BYTES
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tagged(path: &str, body: &str) -> Reply {
        let mut reply = Reply::sample(200, &[("etag", "\"1\"")], body);
        reply.url.set_path(path);
        reply
    }

    #[test]
    fn the_reply_unused_for_longest_makes_room() {
        let [first, second, third] = ["/1", "/2", "/3"].map(|path| tagged(path, "[]"));
        let mut cache = Cache::new(2 * weight(&first));
        cache.offer(&first);
        cache.offer(&second);
        cache.get(&first.url);
        cache.offer(&third);
        let kept = [first, second, third].map(|reply| cache.get(&reply.url).is_some());
        assert_eq!(kept, [true, false, true]);
    }

    #[test]
    fn a_body_that_was_cut_short_is_not_kept() {
        let mut cache = Cache::new(1 << 20);
        let reply = tagged("/1", r#"[{"id": 1}, {"i"#);
        cache.offer(&reply);
        assert!(cache.get(&reply.url).is_none());
    }
}
