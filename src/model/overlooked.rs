//! What a stream holds, and genai does not pass on.

use std::sync::{Mutex, MutexGuard, PoisonError};

use genai::adapter::AdapterKind;
use genai::chat::{ChatFrameSink, FrameCtx, RawFrameRef};
use serde_json::Value;

#[derive(Default)]
pub(super) struct Overlooked(Mutex<Findings>);

#[derive(Default)]
struct Findings {
    reasoning: Option<String>,
    error: Option<Value>,
}

impl Overlooked {
    /// A compatible server's `reasoning_content`. genai mixes it with the fields of other servers,
    /// which would refuse to get it back under that name.
    pub(super) fn take_reasoning(&self) -> Option<String> {
        self.findings().reasoning.take()
    }

    /// The line with which Ollama breaks off a reply.
    pub(super) fn take_error(&self) -> Option<Value> {
        self.findings().error.take()
    }

    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ChatFrameSink for Overlooked {
    fn on_frame(&self, context: &FrameCtx, frame: RawFrameRef<'_>) {
        match context.model_iden.adapter_kind {
            AdapterKind::OpenAI => {
                let chunk = frame.json().unwrap_or_default();
                if let Some(piece) = chunk["choices"][0]["delta"]["reasoning_content"].as_str() {
                    let mut findings = self.findings();
                    findings.reasoning.get_or_insert_default().push_str(piece);
                }
            }
            AdapterKind::Ollama => {
                if let Some(line) = frame.json().filter(|line| line["error"].is_string()) {
                    self.findings().error = Some(line);
                }
            }
            _ => {}
        }
    }
}
