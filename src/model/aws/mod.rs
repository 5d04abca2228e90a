//! Bedrock with AWS credentials, without the AWS SDK and its thirty crates.

mod keychain;
mod signature;

use axum::body::Bytes;
use chrono::Utc;
use reqwest::{Client, RequestBuilder};
use secrecy::ExposeSecret;
use url::Url;
use worktrain_actors::Secrets;
use worktrain_config::AwsKeys;

use super::relay::Amendment;
pub(super) use keychain::Keychain;
use signature::{Headers, Signer};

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
        let headers = Headers::from([("content-type", "application/json".to_owned())]);
        let headers = self.sign(&url, headers, &body, Utc::now());
        let mut request = http.post(url).body(body);
        for (name, value) in headers {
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
