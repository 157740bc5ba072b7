//! The ways in which a call fails, and how programs report each.

use super::system::{Component, Role};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failure {
    /// The request was invalid, which is no fault of the system's.
    Invalid,
    /// A bug, by its place in `EXCEPTIONS`.
    Exception(usize),
    /// A call that it needed failed.
    Downstream,
    /// It could not make sense of an answer or a message.
    BadData,
    Timeout,
    Refused,
    Overloaded,
    PoolTimeout,
    LockTimeout,
    Credentials,
    RateLimited,
    Unavailable,
    Certificate,
    DiskFull,
    Descriptors,
}

pub const EXCEPTIONS: [(&str, &str); 6] = [
    ("java.lang.NullPointerException", "Cannot invoke method because the value is null"),
    ("KeyError", "'region'"),
    ("TypeError", "Cannot read properties of undefined (reading 'id')"),
    ("System.InvalidOperationException", "Sequence contains no elements"),
    ("*errors.errorString", "unexpected state"),
    ("IndexError", "list index out of range"),
];

impl Failure {
    /// `None` if no answer came.
    pub fn http_status(self) -> Option<u16> {
        match self {
            Self::Timeout | Self::Refused | Self::Certificate => None,
            Self::Invalid => Some(404),
            Self::Credentials => Some(401),
            Self::RateLimited => Some(429),
            Self::Overloaded | Self::Unavailable => Some(503),
            Self::Exception(_) | Self::Downstream | Self::BadData => Some(500),
            Self::PoolTimeout | Self::LockTimeout | Self::DiskFull | Self::Descriptors => Some(500),
        }
    }

    pub fn grpc_status(self) -> u16 {
        match self.http_status() {
            None if self == Self::Timeout => 4,
            None | Some(503) => 14,
            Some(404) => 5,
            Some(401) => 16,
            Some(429) => 8,
            Some(_) => 13,
        }
    }

    /// A server does not count the caller's mistakes as its own errors.
    pub fn is_callers_mistake(self) -> bool {
        matches!(self, Self::Invalid | Self::Credentials | Self::RateLimited)
    }

    pub fn is_retried(self) -> bool {
        !matches!(self, Self::Invalid | Self::Credentials)
    }

    /// The exception's type and message, in the program where it arose.
    pub fn exception(self) -> (&'static str, &'static str) {
        match self {
            Self::Exception(index) => EXCEPTIONS[index],
            Self::Invalid => ("NotFoundError", "no such record"),
            Self::Downstream => ("RequestError", "request failed"),
            Self::BadData => ("ValidationError", "missing field 'amount'"),
            Self::Timeout => ("TimeoutError", "deadline exceeded"),
            Self::Refused => ("ConnectionError", "connection refused"),
            Self::Overloaded => ("RejectedExecutionException", "all workers are busy"),
            Self::PoolTimeout => ("PoolTimeout", "timed out waiting for a connection from the pool"),
            Self::LockTimeout => ("QueryCanceled", "canceling statement due to lock timeout"),
            Self::Credentials => ("AuthenticationError", "invalid credentials"),
            Self::RateLimited => ("RateLimitError", "too many requests"),
            Self::Unavailable => ("ServiceUnavailable", "service unavailable"),
            Self::Certificate => ("SSLError", "certificate verify failed: certificate has expired"),
            Self::Descriptors => ("OSError", "Too many open files"),
            Self::DiskFull => ("OSError", "No space left on device"),
        }
    }

    /// What the caller of `callee` is told, which knows it as `name`.
    pub fn message_from(self, callee: &Component, name: &str) -> String {
        match (callee.role, self, self.http_status()) {
            (Role::Database, Self::Overloaded, _) => "FATAL: sorry, too many clients already".into(),
            (Role::Database, Self::Credentials, _) => {
                "FATAL: password authentication failed for user 'app'".into()
            }
            (Role::Cache, Self::Credentials, _) => "WRONGPASS invalid username-password pair".into(),
            (_, Self::Refused, _) => format!("connect to {name}:{}: connection refused", callee.port()),
            (Role::Database | Role::Cache | Role::Queue, ..) | (.., None) => self.exception().1.into(),
            (.., Some(_)) if callee.traits.grpc => format!("rpc error: code = {}", self.grpc_status()),
            (.., Some(status)) => format!("{name} answered with status {status}"),
        }
    }
}
