//! Calling the daemon's webhook listener.

use std::net::TcpStream;
use std::time::Duration;

use hmac::{Hmac, Mac};
use sha2::Sha256;
use tokio::runtime::Builder;

use super::World;

impl World {
    #[track_caller]
    pub fn until_listening(&self) {
        self.until("the webhook port", || {
            TcpStream::connect(("127.0.0.1", self.webhook_port)).is_ok()
        });
    }

    /// The status and body of the answer. The content type is JSON unless `headers` has one.
    #[track_caller]
    pub fn post_webhook(
        &self,
        trigger: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> (u16, String) {
        self.post(&format!("/webhook/{trigger}"), headers, body)
    }

    #[track_caller]
    pub fn post(&self, path: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        self.until_listening();
        let url = format!("http://127.0.0.1:{}{path}", self.webhook_port);
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let client = reqwest::Client::builder()
                .no_proxy()
                .timeout(Duration::from_secs(60));
            let mut request = client.build().unwrap().post(url).body(body.to_owned());
            if !headers
                .iter()
                .any(|(name, _)| name.eq_ignore_ascii_case("content-type"))
            {
                request = request.header("content-type", "application/json");
            }
            for &(name, value) in headers {
                request = request.header(name, value);
            }
            let response = request.send().await.unwrap();
            (response.status().as_u16(), response.text().await.unwrap())
        })
    }
}

/// The value of a signature header.
pub fn signature(secret: &str, body: &str) -> String {
    let mut mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap();
    mac.update(body.as_bytes());
    format!("sha256={}", hex::encode(mac.finalize().into_bytes()))
}
