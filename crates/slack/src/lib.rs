//! The channels that reach people: a Slack app with buttons, a Slack incoming webhook, and a JSON webhook.
//!
//! Invariant: nothing is sent to a place that the operator did not configure, and text that we did not write
//! reaches Slack only through `mrkdwn::Line` or as plain text, so it never makes a link or a mention.

mod api;
mod blocks;
mod bot;
mod card;
mod clicks;
mod http;
mod mrkdwn;
mod outlets;
mod readback;
mod signed;
mod socket;
mod webhooks;

pub use outlets::{Config, ConfigError, Outlets, Probe};
