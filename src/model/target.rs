//! Where a call goes, and with which key.

use std::error::Error;

use genai::adapter::AdapterKind;
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget};
use reqwest::redirect::Policy;
use secrecy::ExposeSecret;
use url::{Host, Url};
use worktrain_actors::ports::ModelError;
use worktrain_config::{ModelSettings, Vendor};

use super::failure::{causes, key_name};

/// Leaves genai nothing to guess from the model's name or the environment.
pub(super) fn resolve(settings: &ModelSettings) -> Result<ServiceTarget, ModelError> {
    let (adapter, version) = match settings.vendor {
        Vendor::Anthropic => (AdapterKind::Anthropic, "v1/"),
        Vendor::OpenAi => (AdapterKind::OpenAI, ""),
        Vendor::Gemini => (AdapterKind::Gemini, ""),
        Vendor::Bedrock => (AdapterKind::BedrockApi, ""),
        Vendor::Ollama => (AdapterKind::Ollama, ""),
    };
    Ok(ServiceTarget {
        endpoint: Endpoint::from_owned(format!("{}{version}", settings.base_url)),
        auth: authorization(settings)?,
        model: ModelIden::new(adapter, settings.name.as_str()),
    })
}

/// False for a server that only speaks OpenAI's protocol.
pub(super) fn is_openai_itself(settings: &ModelSettings) -> bool {
    settings.vendor == Vendor::OpenAi && settings.base_url.host_str() == Some("api.openai.com")
}

/// Tells one compatible server from another.
pub(super) fn server(settings: &ModelSettings) -> String {
    settings.base_url.origin().ascii_serialization()
}

fn authorization(settings: &ModelSettings) -> Result<AuthData, ModelError> {
    match (&settings.key, settings.vendor) {
        (Some(key), _) => Ok(AuthData::from_single(key.expose_secret())),
        (None, Vendor::Ollama) => Ok(AuthData::None),
        // genai insists on a key, which such a server ignores.
        (None, Vendor::OpenAi) if !is_openai_itself(settings) => Ok(AuthData::from_single("none")),
        (None, vendor) => Err(ModelError::Refused(format!(
            "{} is not set",
            key_name(vendor)
        ))),
    }
}

pub(super) fn client(http: reqwest::Client) -> Result<Client, ModelError> {
    let builder = Client::builder().with_reqwest(http);
    builder.build().map_err(|error| unusable(&error))
}

pub(super) fn http_client(url: &Url) -> Result<reqwest::Client, ModelError> {
    // A redirect would carry the key's header to another host.
    let mut builder = reqwest::Client::builder().redirect(Policy::none());
    if url.scheme() == "http" {
        // Loading the system's certificates fails on a machine that has none.
        builder = builder.tls_certs_only([]);
    }
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(|error| unusable(&error))
}

pub(super) fn unusable(error: &(dyn Error + 'static)) -> ModelError {
    ModelError::Refused(format!("cannot set up an HTTP client: {}", causes(error)))
}

fn is_loopback(url: &Url) -> bool {
    url.host().is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    })
}
