//! An error that a service reports as its own often names the thing that it could not use.

use inquest_catalog::host_of;
use inquest_core::Entity;

use super::{Finding, Part, Pointer, Sign, Site};
use crate::Telemetry;

/// Later words of a message are mostly a stack trace.
const MAX_WORDS: usize = 100;

/// Points at the first other program whose name or address stands in the message, unless the error is of a kind
/// that is the caller's own fault.
pub fn point_at_mentioned(telemetry: &Telemetry, finding: &mut Finding) {
    let (Sign::Errors { site: Site::Own { .. }, message } | Sign::Log { secret: None, example: message, .. }) =
        &finding.sign
    else {
        return;
    };
    let words = message.split(|next: char| !next.is_alphanumeric() && !"-_.:".contains(next)).take(MAX_WORDS);
    let mut named = words
        .filter_map(|word| telemetry.graph.find(&Entity::service(host_of(word.trim_matches(['.', ':'])))));
    let is_own_fault = telemetry.error_class(finding).is_some_and(|class| class.callers_fault);
    if let Some(named) = named.find(|named| *named != finding.entity()).filter(|_| !is_own_fault) {
        finding.pointers.retain(|pointer| pointer.entity != named);
        finding.pointers.push(Pointer::new(named, Part::Mentioned));
    }
}
