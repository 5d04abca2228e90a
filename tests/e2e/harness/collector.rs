//! An OpenTelemetry collector, which takes OTLP as JSON.

use std::future;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::Value;

use super::Server;

/// Keeps the requests that come with its key.
pub struct Collector {
    requests: Arc<Mutex<Vec<Value>>>,
    server: Server,
}

impl Collector {
    pub const KEY: &str = "collector-key-canary";

    pub fn start() -> Self {
        let requests = Arc::<Mutex<Vec<Value>>>::default();
        let shared = Arc::clone(&requests);
        let receive = move |headers: HeaderMap, Json(body): Json<Value>| {
            let key = headers.get("authorization").and_then(|it| it.to_str().ok());
            if key != Some(format!("Bearer {}", Self::KEY).as_str()) {
                return future::ready(StatusCode::UNAUTHORIZED);
            }
            shared.lock().unwrap().push(body);
            future::ready(StatusCode::OK)
        };
        let router = Router::new()
            .route("/v1/traces", post(receive.clone()))
            .route("/v1/metrics", post(receive));
        let server = Server::start(router);
        Self { requests, server }
    }

    /// The variables that make a process export to it, and often.
    pub fn variables(&self) -> [(&'static str, String); 5] {
        [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", self.server.url().to_string()),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json".into()),
            (
                "OTEL_EXPORTER_OTLP_HEADERS",
                format!("authorization=Bearer%20{}", Self::KEY),
            ),
            ("OTEL_BSP_SCHEDULE_DELAY", "100".into()),
            ("OTEL_METRIC_EXPORT_INTERVAL", "500".into()),
        ]
    }

    fn items(&self, pointer: &str) -> Vec<Value> {
        let requests = self.requests.lock().unwrap();
        let lists = requests.iter().filter_map(|it| it.pointer(pointer));
        lists
            .flat_map(|it| it.as_array().unwrap().clone())
            .collect()
    }

    pub fn spans(&self) -> Vec<Value> {
        self.items("/resourceSpans/0/scopeSpans/0/spans")
    }

    pub fn metrics(&self) -> Vec<Value> {
        self.items("/resourceMetrics/0/scopeMetrics/0/metrics")
    }

    pub fn text(&self) -> String {
        serde_json::to_string(&*self.requests.lock().unwrap()).unwrap()
    }
}
