//! The shop as its users run it: real processes on loopback.

mod faults;
#[cfg(target_os = "linux")]
mod processes;
mod stores;

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{Router, body::Bytes, http::Uri};
use demo_shop::{Backend, Config, Launcher, Shop, Stores};
use tokio::{net::TcpListener, process::Command};

const PROGRAM: &str = env!("CARGO_BIN_EXE_demo-shop");

/// Everything that a shop has sent, each body after its path. Protobuf keeps its text readable.
#[derive(Clone, Default)]
struct Heard(Arc<Mutex<String>>);

impl Heard {
    fn contains(&self, text: &str) -> bool {
        self.0.lock().unwrap().contains(text)
    }

    async fn wait_for(&self, text: &str) {
        eventually(text, || self.contains(text)).await;
    }
}

async fn open(stores: Stores) -> (Shop, Heard) {
    let heard = Heard::default();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let text = heard.0.clone();
    let keep = async move |uri: Uri, body: Bytes| {
        text.lock().unwrap().push_str(&format!("{uri} {}", String::from_utf8_lossy(&body)));
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(keep)).into_future());
    let config = Config {
        launcher: Launcher { program: PROGRAM.into(), arguments: &[] },
        seed: 1,
        admin: TcpListener::bind("127.0.0.1:0").await.unwrap(),
        otlp: vec![Backend::open(&url).unwrap()],
        webhook: Some(Backend::open(&format!("{url}/webhook")).unwrap()),
        stores,
    };
    (Shop::start(config).await.unwrap(), heard)
}

/// Its output, or its error.
async fn command(admin: &str, arguments: &[&str]) -> Result<String, String> {
    let output = Command::new(PROGRAM).args(arguments).args(["--admin", admin]).output().await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

async fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "never saw {what}");
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
