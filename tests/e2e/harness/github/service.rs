//! The HTTP layer: fault injection, ETags, rate-limit headers and the request log.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract;
use axum::http::{self, HeaderMap, Method, Uri};
use chrono::Utc;
use futures::stream;
use sha2::{Digest, Sha256};

use super::exchange::{Request, Response};
use super::routes;
use super::state::State;
use crate::harness::{lock, traffic};

#[derive(Clone, Debug)]
pub enum Fault {
    /// Answer with this, and do nothing.
    Refuse(Response),
    /// Do what is asked, then break the connection.
    LoseReply,
}

#[derive(Clone, Debug)]
pub struct Exchange {
    pub request: Request,
    /// None if the answer never reached the client.
    pub status: Option<u16>,
}

type Interceptor = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;
type Observer = Box<dyn FnMut(&Exchange) + Send>;

pub struct Service {
    pub state: Mutex<State>,
    pub log: Mutex<Vec<Arc<Exchange>>>,
    pub interceptor: Mutex<Interceptor>,
    pub observer: Mutex<Observer>,
}

enum Delivery {
    Send(Response),
    Break,
}

pub fn router(service: Arc<Service>) -> Router {
    Router::new().fallback(serve).with_state(service)
}

async fn serve(
    extract::State(service): extract::State<Arc<Service>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> http::Response<Body> {
    let request = Request::new(&method, &uri, headers, &body);
    match tokio::task::spawn_blocking(move || service.handle(request, &uri, &body))
        .await
        .unwrap()
    {
        Delivery::Send(response) => {
            let mut builder = http::Response::builder().status(response.status);
            for (name, value) in response.headers {
                builder = builder.header(name, value);
            }
            builder.body(Body::from(response.body)).unwrap()
        }
        Delivery::Break => {
            let reset: io::Result<Bytes> = Err(io::ErrorKind::ConnectionReset.into());
            let body = Body::from_stream(stream::iter([reset]));
            http::Response::builder().status(502).body(body).unwrap()
        }
    }
}

impl Service {
    pub fn current_state(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        state.follow_pushes();
        state
    }

    fn handle(&self, request: Request, uri: &Uri, body: &[u8]) -> Delivery {
        let fault = (*lock(&self.interceptor))(&request);
        let is_injected = fault.is_some();
        let delivery = match fault {
            None => Delivery::Send(self.act(&request)),
            Some(Fault::Refuse(response)) => Delivery::Send(response),
            Some(Fault::LoseReply) => {
                self.act(&request);
                Delivery::Break
            }
        };
        let status = match &delivery {
            Delivery::Send(response) => Some(response.status),
            Delivery::Break => None,
        };
        let own_response = match &delivery {
            Delivery::Send(response) if !is_injected => Some(response),
            _ => None,
        };
        record(&request.method, uri, body, own_response);
        let exchange = Arc::new(Exchange { request, status });
        lock(&self.log).push(Arc::clone(&exchange));
        (*lock(&self.observer))(exchange.as_ref());
        delivery
    }

    fn act(&self, request: &Request) -> Response {
        let answer = routes::answer(&mut self.current_state(), request);
        conditional(request, answer.unwrap_or_else(|refusal| refusal))
            .header("x-ratelimit-limit", 5000)
            .header("x-ratelimit-remaining", 4999)
            .header("x-ratelimit-reset", Utc::now().timestamp() + 3600)
    }
}

fn record(method: &str, uri: &Uri, request: &[u8], response: Option<&Response>) {
    // A job's log and an attachment do not come from the API, and git has a protocol of its own.
    let is_download = ["/downloads/", "/user-attachments/"]
        .iter()
        .any(|prefix| uri.path().starts_with(prefix));
    if is_download || uri.path().contains(".git/") {
        return;
    }
    traffic::record(&traffic::Exchange {
        service: "github",
        method,
        target: uri.path_and_query().map_or("/", |target| target.as_str()),
        request,
        response: response.map(|response| {
            let mut headers = response.headers.iter();
            let content_type = headers.find(|(name, _)| *name == "content-type");
            traffic::Response {
                status: response.status,
                content_type: content_type.map_or("", |(_, value)| value.as_str()),
                body: response.body.as_bytes(),
            }
        }),
    });
}

/// As on GitHub, an ETag depends on the body and not on the URL, and a write's reply has one too.
pub fn conditional(request: &Request, response: Response) -> Response {
    if !matches!(response.status, 200 | 201) {
        return response;
    }
    let etag = format!("W/\"{}\"", hex::encode(Sha256::digest(&response.body)));
    if request.method == "GET" && request.header("if-none-match") == Some(etag.as_str()) {
        Response::empty(304).header("etag", etag)
    } else {
        response.header("etag", etag)
    }
}
