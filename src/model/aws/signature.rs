//! AWS Signature Version 4, for a POST without a query.

use std::collections::BTreeMap;

use hmac::{Hmac, Mac};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};
use url::{Position, Url};
use worktrain_actors::domain::Timestamp;
use worktrain_config::AwsKeys;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~')
    .remove(b'/');

/// By their names in lower case, in the order in which they are signed.
pub type Headers = BTreeMap<&'static str, String>;

pub struct Signer {
    pub keys: AwsKeys,
    pub region: String,
    pub service: &'static str,
}

impl Signer {
    /// Gives `headers`, and those that sign the request.
    pub fn sign(&self, url: &Url, mut headers: Headers, body: &[u8], now: Timestamp) -> Headers {
        let time = now.format("%Y%m%dT%H%M%SZ").to_string();
        let host = &url[Position::BeforeHost..Position::AfterPort];
        headers.insert("host", host.to_owned());
        headers.insert("x-amz-date", time.clone());
        if let Some(token) = &self.keys.session_token {
            headers.insert("x-amz-security-token", token.expose_secret().to_owned());
        }
        let names = Vec::from_iter(headers.keys().copied()).join(";");
        let lines = headers.iter().map(|(name, it)| format!("{name}:{it}\n"));
        let lines = Vec::from_iter(lines).concat();
        // The path is escaped already, and AWS wants it escaped again.
        let path = utf8_percent_encode(url.path(), ESCAPED);
        let request = format!("POST\n{path}\n\n{lines}\n{names}\n{}", digest(body));

        let day = now.format("%Y%m%d");
        let scope = format!("{day}/{}/{}/aws4_request", self.region, self.service);
        let text = format!(
            "{ALGORITHM}\n{time}\n{scope}\n{}",
            digest(request.as_bytes())
        );
        let secret = format!("AWS4{}", self.keys.secret.expose_secret()).into_bytes();
        let key = scope.split('/').fold(secret, |key, part| mac(&key, part));
        let authorization = format!(
            "{ALGORITHM} Credential={}/{scope}, SignedHeaders={names}, Signature={}",
            self.keys.id,
            hex::encode(mac(&key, &text))
        );
        // The client sends it, in the form that its version of HTTP wants.
        headers.remove("host");
        headers.insert("authorization", authorization);
        headers
    }
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn mac(key: &[u8], text: &str) -> Vec<u8> {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.update(text.as_bytes());
    mac.finalize().into_bytes().to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With the keys, time and scope of AWS's test suite.
    fn signature(url: &str, token: Option<&str>, headers: Headers, body: &[u8]) -> String {
        let signer = Signer {
            keys: AwsKeys {
                id: "AKIDEXAMPLE".to_owned(),
                secret: "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY".into(),
                session_token: token.map(Into::into),
            },
            region: "us-east-1".to_owned(),
            service: "service",
        };
        let now = "2015-08-30T12:36:00Z".parse().unwrap();
        let signed = signer.sign(&url.parse().unwrap(), headers, body, now);
        let (_, signature) = signed["authorization"].rsplit_once('=').unwrap();
        signature.to_owned()
    }

    #[test]
    fn the_published_plain_post_has_its_published_signature() {
        assert_eq!(
            signature("https://example.amazonaws.com/", None, Headers::new(), b""),
            "5da7c1a2acd57cee7505fc6676e4e544621c30862966e37dddb68e92efbe5d6b"
        );
    }

    #[test]
    fn a_port_an_escaped_path_a_token_and_a_body_are_signed_as_botocore_signs_them() {
        let url = "https://example.amazonaws.com:8443/model/a-v1%3A0/converse-stream";
        let headers = Headers::from([("content-type", "application/json".to_owned())]);
        assert_eq!(
            signature(url, Some("token"), headers, b"{}"),
            "c609c408278ddfd0e0f6e15ef5ee87e3b3b2610e9f8e292e63ecd3b9aecc3886"
        );
    }
}
