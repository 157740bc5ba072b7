//! What can go wrong with a request, sorted by what happens next.

use std::time::Duration;

/// The text of a variant is the provider's own.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ModelError {
    /// Tried again.
    #[error("throttled by the provider: {message}")]
    Throttled { message: String, retry_after: Option<Duration> },
    /// Tried again.
    #[error("the provider is unavailable: {message}")]
    Unavailable { message: String, retry_after: Option<Duration> },
    /// Looks like throttling, but waiting does not clear it.
    #[error("the provider's quota is spent: {0}")]
    QuotaSpent(String),
    #[error(
        "the prompt does not fit the model's context; set `context_tokens` to its true size, or enlarge it: {0}"
    )]
    TooLong(String),
    #[error("the provider refused the request: {0}")]
    Refused(String),
    #[error("the reply could not be read: {0}")]
    Unreadable(String),
    #[error("timed out after {:.0} s", .0.as_secs_f64())]
    TimedOut(Duration),
    /// One of our own limits.
    #[error("{0}")]
    OverBudget(String),
}

impl ModelError {
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self, Self::Throttled { .. } | Self::Unavailable { .. })
    }

    pub(crate) fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Throttled { retry_after, .. } | Self::Unavailable { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    /// Whether the provider may have done the work all the same.
    pub(crate) fn may_be_billed(&self) -> bool {
        matches!(self, Self::TimedOut(_) | Self::Unreadable(_))
    }

    /// For `error.type`.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Throttled { .. } => "throttled",
            Self::Unavailable { .. } => "unavailable",
            Self::QuotaSpent(_) => "quota_spent",
            Self::TooLong(_) => "context_exceeded",
            Self::Refused(_) => "refused",
            Self::Unreadable(_) => "unreadable",
            Self::TimedOut(_) => "timeout",
            Self::OverBudget(_) => "over_budget",
        }
    }
}
