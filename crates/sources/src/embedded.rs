//! The embedded store's dialect, whose tools are the vocabulary itself.

use inquest_core::{Data, Failure, Observation, Query, TimeRange};
use serde::Deserialize;
use serde_json::json;

use crate::{Fault, client::Caller};

pub const TOOLS: &[&str] = &["fields", "aggregate", "series", "search", "traces", "metrics"];

/// An [`Observation`] with no tag to look ahead for, which would buffer a whole sample twice.
#[derive(Deserialize)]
struct Reply {
    status: String,
    result: Option<Data>,
    failure: Option<Failure>,
    reason: Option<String>,
}

pub async fn ask(caller: Caller<'_>, query: &Query, range: TimeRange) -> Result<Observation, Fault> {
    let mut arguments = json!(query);
    let tool = arguments.as_object_mut().and_then(|arguments| arguments.remove("ask")).unwrap_or_default();
    arguments["start"] = json!(range.start);
    arguments["end"] = json!(range.end);
    let reply: Reply = match caller.json(tool.as_str().unwrap_or_default(), arguments).await {
        Ok(reply) => reply,
        // The store's failures are observations too, marked as errors.
        Err(fault) => serde_json::from_str(&fault.reason)
            .ok()
            .filter(|reply: &Reply| reply.failure.is_some())
            .ok_or(fault)?,
    };
    match (reply.status.as_str(), reply.result, reply.failure) {
        ("empty", None, None) => Ok(Observation::Empty),
        ("complete", Some(result), None) => Ok(Observation::of(result, reply.reason)),
        ("partial", Some(result), None) => {
            Ok(Observation::of(result, Some(reply.reason.unwrap_or_default())))
        }
        (status, _, failure) => Err(Fault::new(
            failure.unwrap_or(Failure::Unavailable),
            reply.reason.unwrap_or_else(|| format!("the reply says `{status}`, and its content does not")),
        )),
    }
}
