//! The HTTP plumbing that forges and other web services share.

use std::error::Error;
use std::time::Duration;

use http::{HeaderMap, HeaderValue, StatusCode};
use reqwest::{Client, ClientBuilder, Response, redirect, retry};
use serde::de::DeserializeOwned;
use url::{Host, Url};
use worktrain_actors::domain::Timestamp;
use worktrain_actors::ports::ForgeError;

use crate::adapters::retry_after;

pub const USER_AGENT: &str = concat!("worktrain/", env!("CARGO_PKG_VERSION"));
/// The page limit for one list, which stops a cycle of `next` links.
pub const MAX_PAGES: usize = 2000;
/// The timeout for a whole request, from connecting to the body's last byte.
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY_MIB: usize = 32;
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
/// Quotas renew hourly, so a server that asks for more than this is mistaken.
pub const LONGEST_WAIT: Duration = Duration::from_secs(65 * 60);

/// A client for the origin of `url`, which neither retries nor follows redirects.
pub fn client(url: &Url) -> Result<Client, ForgeError> {
    let builder = client_builder(url)
        .user_agent(USER_AGENT)
        .timeout(TIMEOUT)
        .retry(retry::never());
    builder.build().map_err(|error| {
        ForgeError::Invalid(format!(
            "cannot set up a connection to {}: {}; are CA certificates installed?",
            origin(url),
            root_cause(&error)
        ))
    })
}

/// The redirect, TLS and proxy settings for any client of the origin of `url`.
pub fn client_builder(url: &Url) -> ClientBuilder {
    // A redirect could carry a secret header to another host.
    let mut builder = Client::builder().redirect(redirect::Policy::none());
    if url.scheme() == "http" {
        // Loading the system's certificates is slow, and fails where there are none.
        builder = builder.tls_certs_only([]);
    }
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    builder
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// The part of a URL that is safe to log. Its user, path and query can each hold a secret.
pub fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// `root` with these segments, each encoded, at the end of its path.
pub fn under(
    root: &Url,
    segments: impl IntoIterator<Item = impl AsRef<str>>,
) -> Result<Url, ForgeError> {
    let mut url = root.clone();
    url.path_segments_mut()
        .map_err(|()| ForgeError::Invalid("source.baseUrl is not an http(s) URL".to_owned()))?
        .pop_if_empty()
        .extend(segments);
    Ok(url)
}

/// Maps an HTTP status to an error.
pub fn failure(status: StatusCode, headers: &HeaderMap, text: String) -> ForgeError {
    match status.as_u16() {
        401 => ForgeError::Unauthorized(text),
        403 => ForgeError::Denied(text),
        404 => ForgeError::NotFound(text),
        408 | 429 | 500.. => ForgeError::Unavailable {
            reason: text,
            retry_after: retry_after_wait(headers),
        },
        _ => ForgeError::Invalid(text),
    }
}

pub fn unavailable(reason: String) -> ForgeError {
    ForgeError::Unavailable {
        reason,
        retry_after: None,
    }
}

pub fn connection_error(url: &Url, error: &(dyn Error + 'static)) -> ForgeError {
    unavailable(format!(
        "no answer from {}: {}",
        origin(url),
        root_cause(error)
    ))
}

/// The outer errors only say that a request failed, and quote its URL.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

pub async fn read_body(url: &Url, mut response: Response) -> Result<Vec<u8>, ForgeError> {
    // Growing the buffer would leave a freed copy at each smaller size, which stays resident.
    let declared_len = response.content_length().unwrap_or(0);
    let mut body = Vec::with_capacity(declared_len.min((MAX_BODY_MIB << 20) as u64) as usize);
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(|error| connection_error(url, &error))?
    {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_BODY_MIB << 20 {
            return Err(ForgeError::Invalid(format!(
                "an answer from {} is over the limit of {MAX_BODY_MIB} MiB",
                origin(url)
            )));
        }
    }
    Ok(body)
}

/// A body that does not parse was most likely cut short or written by a proxy, so it counts as an
/// outage.
pub fn parse<T: DeserializeOwned>(url: &Url, body: &[u8]) -> Result<T, ForgeError> {
    serde_json::from_slice(body)
        .map_err(|error| unavailable(format!("unreadable answer from {}: {error}", origin(url))))
}

pub fn secret_header(value: &str) -> Result<HeaderValue, ForgeError> {
    let mut header = HeaderValue::from_str(value).map_err(|_| {
        ForgeError::Invalid("the token holds a line break or a control character".to_owned())
    })?;
    header.set_sensitive(true);
    Ok(header)
}

/// Returns `None` for a header that is missing, empty or not text.
pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let value = headers.get(name)?.to_str().ok()?.trim();
    (!value.is_empty()).then_some(value)
}

/// The `Link` header's next page, relative to the page at `url`.
pub fn next_page(url: &Url, headers: &HeaderMap) -> Option<Url> {
    let is_next = |parameter: &str| matches!(parameter.trim(), "rel=\"next\"" | "rel=next");
    // The header is not split on commas, because a URL may contain them.
    header(headers, "link")?
        .split('<')
        .filter_map(|link| link.split_once('>'))
        .find(|(_, parameters)| parameters.split([';', ',']).any(is_next))
        .and_then(|(target, _)| url.join(target).ok())
}

pub fn retry_after_wait(headers: &HeaderMap) -> Option<Duration> {
    Some(retry_after::asked(headers)?.clamp(SHORTEST_WAIT, LONGEST_WAIT))
}

pub fn wait_until(end: Timestamp, headers: &HeaderMap) -> Duration {
    retry_after::until(end, headers).clamp(SHORTEST_WAIT, LONGEST_WAIT)
}

#[cfg(test)]
pub mod testing {
    use std::sync::{Arc, Mutex};

    use axum::Router;
    use axum::response::{IntoResponse, Response};
    use http::{HeaderMap, HeaderName, Method, StatusCode, Uri};
    use tokio::net::TcpListener;
    use url::Url;

    /// A loopback server that records what it is asked.
    pub struct Server {
        pub url: Url,
        requests: Arc<Mutex<Vec<Request>>>,
    }

    #[derive(Clone)]
    pub struct Request {
        /// Such as `GET /path?query`.
        pub line: String,
        pub headers: HeaderMap,
        pub body: String,
    }

    impl Server {
        pub async fn start(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
            let requests = Arc::new(Mutex::new(Vec::new()));
            let (answer, log) = (Arc::new(answer), Arc::clone(&requests));
            let handler = move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
                let line = format!("{method} {uri}");
                let request = Request {
                    line,
                    headers,
                    body,
                };
                let response = answer(&request);
                log.lock().unwrap().push(request);
                std::future::ready(response)
            };
            let url = serve(Router::new().fallback(handler)).await;
            Self { url, requests }
        }

        pub fn requests(&self) -> Vec<Request> {
            self.requests.lock().unwrap().clone()
        }

        pub fn lines(&self) -> Vec<String> {
            self.requests()
                .into_iter()
                .map(|request| request.line)
                .collect()
        }
    }

    /// Serves `router` on loopback until the test ends.
    pub async fn serve(router: Router) -> Url {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = Url::parse(&format!("http://{}/", listener.local_addr().unwrap())).unwrap();
        tokio::spawn(async move { axum::serve(listener, router).await.unwrap() });
        url
    }

    pub fn respond(status: u16, pairs: &[(&'static str, &str)], body: impl ToString) -> Response {
        let status = StatusCode::from_u16(status).unwrap();
        (status, headers(pairs), body.to_string()).into_response()
    }

    pub fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        let mut headers = HeaderMap::new();
        for &(name, value) in pairs {
            headers.insert(HeaderName::from_static(name), value.parse().unwrap());
        }
        headers
    }
}

#[cfg(test)]
mod tests {
    use super::testing::headers;
    use super::*;

    #[test]
    fn the_next_page_is_found_among_other_links_and_may_hold_commas() {
        let url = Url::parse("https://forge.test/items").unwrap();
        let link =
            r#"</items?page=1>; rel="prev", </items?labels=a,b>; rel="next", </z>; rel="last""#;
        let next = next_page(&url, &headers(&[("link", link)])).unwrap();
        assert_eq!(next.as_str(), "https://forge.test/items?labels=a,b");
        assert_eq!(
            next_page(&url, &headers(&[("link", r#"</a>; rel="prev""#)])),
            None
        );
    }

    #[test]
    fn a_wait_that_a_server_asks_for_is_bounded() {
        let wait = |value| retry_after_wait(&headers(&[("retry-after", value)]));
        assert_eq!(wait("7"), Some(Duration::from_secs(7)));
        assert_eq!(wait("0"), Some(SHORTEST_WAIT));
        assert_eq!(wait("18446744073709551615"), Some(LONGEST_WAIT));
    }
}
