//! Bedrock with AWS credentials.

mod keychain;
mod signature;

use std::time::SystemTime;

use axum::body::Bytes;
use reqwest::{Client, RequestBuilder};
use secrecy::ExposeSecret;
use url::Url;
use worktrain_actors::Secrets;
use worktrain_config::AwsKeys;

use super::relay::Amendment;
pub(super) use keychain::Keychain;
use signature::Signer;

/// A signature covers the body, so only the relay can make it.
pub(super) fn signing(region: &str, keys: AwsKeys) -> Box<dyn Amendment> {
    Box::new(Signer {
        keys,
        region: region.to_owned(),
        service: "bedrock",
    })
}

impl Amendment for Signer {
    fn route(&self) -> &'static str {
        "/model/{model}/converse-stream"
    }

    fn request(&self, http: &Client, url: Url, body: Bytes) -> anyhow::Result<RequestBuilder> {
        let (name, value) = ("content-type", "application/json");
        let signed = self.sign(&url, &[(name, value)], &body, SystemTime::now())?;
        let mut request = http.post(url).header(name, value).body(body);
        for (name, value) in signed {
            request = request.header(name, value);
        }
        Ok(request)
    }

    /// AWS quotes the session token when it refuses a signature.
    fn secrets(&self) -> Secrets {
        let secrets = self.keys.secrets().into_iter();
        Secrets::new(secrets.map(|secret| secret.expose_secret().to_owned()))
    }
}
