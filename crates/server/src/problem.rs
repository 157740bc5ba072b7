//! A refused request: its status, and `{"error": …}` saying what to fix.

use std::fmt::Display;

use axum::{
    Json,
    http::{
        HeaderValue, StatusCode,
        header::{RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use inquest_oncall::{Refusal, Unavailable};
use serde_json::json;

pub struct Problem {
    status: StatusCode,
    pub message: String,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn needs_token(variable: &str) -> Self {
        let message = format!("this needs a token from {variable}, as a bearer token or a basic password");
        Self::new(StatusCode::UNAUTHORIZED, message)
    }
}

/// Overload too is 503: Alertmanager and SigNoz do not retry a 429.
impl From<Unavailable> for Problem {
    fn from(error: Unavailable) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::NotFound => StatusCode::NOT_FOUND,
            Refusal::NotAllowed => StatusCode::FORBIDDEN,
            Refusal::AlreadyDecided
            | Refusal::Expired
            | Refusal::Resolved
            | Refusal::Withdrawn
            | Refusal::Pinned => StatusCode::CONFLICT,
            Refusal::TooLong => StatusCode::BAD_REQUEST,
            Refusal::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, refusal)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(json!({"error": self.message}))).into_response();
        let (name, value) = match self.status {
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER, "5"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}
