//! An OTLP receiver that keeps what it is sent, and writes it as the Collector's file exporter would.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

use anyhow::Result;
use axum::{Router, body::Bytes, extract, routing::post};
use flate2::{Compression, write::GzEncoder};
use opentelemetry_proto::tonic::{logs::v1::LogsData, metrics::v1::MetricsData, trace::v1::TracesData};
use prost::Message;
use serde::Serialize;
use tokio::{net::TcpListener, sync::mpsc, task::JoinSet};

use crate::case::signal_file;

/// Far more requests than a run makes.
const CAPACITY: usize = 100_000;

pub struct Recorder {
    pub url: String,
    received: mpsc::Receiver<(String, Bytes)>,
    _server: JoinSet<std::io::Result<()>>,
}

/// Each request's signal and body. They are decoded only after the run, so as not to disturb it.
pub struct Tape(Vec<(String, Bytes)>);

impl Recorder {
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let (sender, received) = mpsc::channel(CAPACITY);
        let keep = async move |extract::Path(signal), body: Bytes| {
            // A copy, since the body holds on to the connection's whole buffer. Once cut, nothing is kept.
            let _ = sender.send((signal, Bytes::copy_from_slice(&body))).await;
        };
        let mut server = JoinSet::new();
        server.spawn(axum::serve(listener, Router::new().route("/v1/{signal}", post(keep))).into_future());
        Ok(Self { url, received, _server: server })
    }

    /// Ends the recording. Later requests are still answered.
    pub fn cut(&mut self) -> Tape {
        self.received.close();
        Tape(std::iter::from_fn(|| self.received.try_recv().ok()).collect())
    }
}

impl Tape {
    pub fn save(&self, folder: &Path) -> Result<()> {
        self.save_signal::<TracesData>(folder, "traces")?;
        self.save_signal::<LogsData>(folder, "logs")?;
        self.save_signal::<MetricsData>(folder, "metrics")
    }

    fn save_signal<T: Message + Default + Serialize>(&self, folder: &Path, signal: &str) -> Result<()> {
        let file = BufWriter::new(File::create(signal_file(folder, signal))?);
        let mut file = GzEncoder::new(file, Compression::new(3));
        for (_, body) in self.0.iter().filter(|(name, _)| name == signal) {
            let mut line = serde_json::to_vec(&T::decode(body.clone())?)?;
            line.push(b'\n');
            file.write_all(&line)?;
        }
        Ok(file.finish()?.flush()?)
    }
}
