//! The one HTTP listener: the webhook, the API, health, and the services mounted beside them.
//!
//! Invariant: no request reaches a handler without passing the Host and Origin checks and its route's
//! credential, and an alert is answered 2xx only once it is redacted and committed.

pub mod alerts;
