//! A service on a free loopback port, for the daemon to call: GitLab, or a callback's receiver.

use axum::Router;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

pub struct Listener {
    pub url: String,
    _runtime: Runtime,
}

impl Listener {
    pub fn start(router: Router) -> Self {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let socket = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", socket.local_addr().unwrap());
        runtime.spawn(async move { axum::serve(socket, router).await });
        Self {
            url,
            _runtime: runtime,
        }
    }
}
