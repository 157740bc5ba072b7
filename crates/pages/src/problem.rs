//! Why a request came to nothing, as a page.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use inquest_oncall::{Refusal, Unavailable};

use crate::frame::notice;

pub struct Problem {
    status: StatusCode,
    text: String,
    back: String,
}

impl Problem {
    pub fn new(status: StatusCode, text: impl Into<String>) -> Self {
        Self { status, text: text.into(), back: "/".into() }
    }

    pub fn not_found(text: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, text)
    }

    pub fn back_to(self, back: String) -> Self {
        Self { back, ..self }
    }
}

impl From<Unavailable> for Problem {
    fn from(error: Unavailable) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("Incidents cannot be read: {error}."))
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::NotFound => StatusCode::NOT_FOUND,
            Refusal::NotAllowed => StatusCode::FORBIDDEN,
            Refusal::TooLong => StatusCode::BAD_REQUEST,
            Refusal::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            Refusal::AlreadyDecided
            | Refusal::Expired
            | Refusal::Resolved
            | Refusal::Withdrawn
            | Refusal::Pinned => StatusCode::CONFLICT,
        };
        Self::new(status, format!("Nothing was done: {refusal}."))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, notice("That did not work", &self.text, &self.back)).into_response()
    }
}
