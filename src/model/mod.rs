//! The model port, for every vendor, over genai.

mod aws;
mod failure;
mod ollama;
mod overlooked;
mod relay;
mod reply;
mod request;
mod target;
#[cfg(test)]
mod tests;
mod thought;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use genai::chat::{ChatRequest, ChatStream, ChatStreamEvent, StreamEnd};
use tokio::sync::Mutex;
use url::{Origin, Url};
use worktrain_actors::domain::Message;
use worktrain_actors::ports::{Model, ModelError, Prompt, Reply};
use worktrain_config::{ModelSettings, Protocol};

use failure::Progress;
use overlooked::Overlooked;
use relay::Relay;
use thought::Thought;

#[derive(Default)]
pub struct Vendors {
    /// One for each server, made at its first call.
    clients: Mutex<HashMap<Origin, reqwest::Client>>,
    keychain: aws::Keychain,
}

impl Vendors {
    pub fn new() -> Vendors {
        Self::default()
    }

    async fn client(&self, url: &Url) -> Result<reqwest::Client, ModelError> {
        let mut clients = self.clients.lock().await;
        if let Some(client) = clients.get(&url.origin()) {
            return Ok(client.clone());
        }
        let client = target::http_client(url)?;
        clients.insert(url.origin(), client.clone());
        Ok(client)
    }
}

#[async_trait]
impl Model for Vendors {
    async fn reply(
        &self,
        settings: &ModelSettings,
        prompt: Prompt<'_>,
    ) -> Result<Reply, ModelError> {
        let http = self.client(&settings.base_url).await?;
        let request = request::build(settings, prompt);
        let amendment = match (&settings.aws, settings.vendor.protocol()) {
            (Some(login), _) => {
                let keys = self.keychain.keys(&login.env).await?;
                Some(aws::signing(&login.region, keys))
            }
            (None, Protocol::Ollama) => ollama::thinking(&request),
            (None, _) => None,
        };
        let Some(amendment) = amendment else {
            return ask(http, settings, request, prompt.messages).await;
        };
        let relay = Relay::open(http, settings, amendment).await?;
        let http = target::http_client(&relay.settings.base_url)?;
        ask(http, &relay.settings, request, prompt.messages).await
    }
}

async fn ask(
    http: reqwest::Client,
    settings: &ModelSettings,
    request: ChatRequest,
    earlier: &[Message],
) -> Result<Reply, ModelError> {
    let target = target::resolve(settings)?;
    let client = target::client(http)?;
    let overlooked = Arc::new(Overlooked::default());
    let options = request::options(settings).with_raw_frame_sink_arc(overlooked.clone());
    let response = client
        .exec_chat_stream(target, request, Some(&options))
        .await
        .map_err(|error| failure::classify(&error, settings, Progress::NoOutput))?;
    let end = read_to_end(response.stream, settings, &overlooked).await?;
    let mut reply = reply::read(end, settings.vendor, earlier);
    if let Some(text) = overlooked.take_reasoning() {
        let server = target::server(settings);
        let thought = Thought::Unsigned { server, text };
        reply.parts.insert(0, thought.seal(settings.vendor));
    }
    Ok(reply)
}

async fn read_to_end(
    mut stream: ChatStream,
    settings: &ModelSettings,
    overlooked: &Overlooked,
) -> Result<StreamEnd, ModelError> {
    let protocol = settings.vendor.protocol();
    let mut progress = Progress::NoOutput;
    while let Some(event) = stream.next().await {
        match event.map_err(|error| failure::classify(&error, settings, progress))? {
            ChatStreamEvent::End(end) if is_whole(&end, protocol) => return Ok(end),
            ChatStreamEvent::End(_) => break,
            ChatStreamEvent::Start | ChatStreamEvent::Heartbeat => {}
            _ => progress = Progress::SomeOutput,
        }
    }
    Err(match overlooked.take_error() {
        Some(body) => failure::in_stream(&body, settings, progress),
        None => ModelError::Cut("the stream ended before the reply did".into()),
    })
}

/// For some protocols genai makes up an `End` when the connection closes.
fn is_whole(end: &StreamEnd, protocol: Protocol) -> bool {
    match protocol {
        Protocol::Anthropic | Protocol::OpenAi => true,
        Protocol::Gemini | Protocol::Bedrock => end.captured_stop_reason.is_some(),
        // Its last line always brings the usage, but not always a reason.
        Protocol::Ollama => end.captured_usage.is_some(),
    }
}
