//! One HTTP request, and its failures sorted by what happens next.

use std::{error::Error, sync::OnceLock, time::Duration};

use inquest_oncall::SendError;
use reqwest::{Client, RequestBuilder, Response, StatusCode, header::RETRY_AFTER, redirect::Policy};

/// A send is a few calls, and they must fit inside the outbox's own deadline.
pub const TIMEOUT: Duration = Duration::from_secs(5);

/// Made on first use, since loading the system's certificates would slow every start.
#[derive(Default)]
pub struct Http(OnceLock<Result<Client, String>>);

impl Http {
    /// Gives back any answer that is neither throttling nor a server's failure.
    pub async fn send(&self, request: impl FnOnce(&Client) -> RequestBuilder) -> Result<Response, SendError> {
        // A redirect would turn the POST into a GET, whose 200 would pass for a delivery.
        let build = || Client::builder().timeout(TIMEOUT).redirect(Policy::none()).build().map_err(reason);
        let client = self.0.get_or_init(build).as_ref().map_err(|why| SendError::Rejected(why.clone()))?;
        let response = request(client).send().await.map_err(failed)?;
        match response.status() {
            StatusCode::TOO_MANY_REQUESTS => {
                let seconds =
                    response.headers().get(RETRY_AFTER).and_then(|wait| wait.to_str().ok()?.parse().ok());
                Err(throttled(seconds.map(Duration::from_secs)))
            }
            status if status.is_server_error() => {
                Err(SendError::Uncertain(format!("the answer was HTTP {status}")))
            }
            _ => Ok(response),
        }
    }
}

pub fn throttled(retry_after: Option<Duration>) -> SendError {
    SendError::Unavailable { reason: "throttled".into(), retry_after }
}

pub fn failed(error: reqwest::Error) -> SendError {
    if error.is_builder() {
        SendError::Rejected(format!("the token or URL cannot be sent: {}", reason(error)))
    } else if error.is_connect() {
        SendError::Unavailable { reason: format!("cannot connect: {}", reason(error)), retry_after: None }
    } else if error.is_timeout() {
        SendError::Uncertain(format!("no answer in {} s", TIMEOUT.as_secs()))
    } else {
        SendError::Uncertain(format!("the answer was lost: {}", reason(error)))
    }
}

/// The innermost cause, and never the URL: a webhook's URL is its credential.
fn reason(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}
