//! Slack messages and clicks.
