//! The message broker: one bounded queue, which checkout fills and the mailer empties.

use std::sync::Arc;

use axum::{Json, Router, extract::State, http::StatusCode, routing::post};
use tokio::sync::{Mutex, mpsc};

use crate::protocol::Message;

pub const QUEUE: &str = "receipts";
pub const PUBLISH: &str = "/queue/publish";
/// Answers once there is a message.
pub const RECEIVE: &str = "/queue/receive";
/// About ten minutes of orders. A full queue refuses more.
const CAPACITY: usize = 10_000;

pub struct Broker {
    sender: mpsc::Sender<Message>,
    receiver: Mutex<mpsc::Receiver<Message>>,
}

impl Broker {
    pub fn new() -> Arc<Self> {
        let (sender, receiver) = mpsc::channel(CAPACITY);
        Arc::new(Self { sender, receiver: Mutex::new(receiver) })
    }

    pub fn router(self: &Arc<Self>) -> Router {
        Router::new().route(PUBLISH, post(publish)).route(RECEIVE, post(receive)).with_state(self.clone())
    }

    /// The messages that wait.
    pub fn depth(&self) -> usize {
        CAPACITY - self.sender.capacity()
    }
}

async fn publish(State(broker): State<Arc<Broker>>, Json(message): Json<Message>) -> StatusCode {
    broker.sender.try_send(message).map_or(StatusCode::SERVICE_UNAVAILABLE, |()| StatusCode::ACCEPTED)
}

async fn receive(State(broker): State<Arc<Broker>>) -> Json<Message> {
    Json(broker.receiver.lock().await.recv().await.expect("the broker holds a sender"))
}
