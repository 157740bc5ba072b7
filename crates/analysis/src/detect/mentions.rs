//! An error that a service reports as its own often names the thing that it could not use.

use inquest_catalog::host_of;
use inquest_core::Entity;

use super::{Finding, Part, Pointer, Sign, Site};
use crate::{Telemetry, graph::EntityId};

/// Later words of a message are mostly a stack trace.
const MAX_WORDS: usize = 100;

impl Telemetry<'_> {
    /// The programs whose names or addresses stand in a message.
    pub fn named_in(&self, message: &str) -> impl Iterator<Item = EntityId> {
        let words = message.split(|next: char| !next.is_alphanumeric() && !"-_.:".contains(next));
        let hosts = words.take(MAX_WORDS).map(|word| host_of(word.trim_matches(['.', ':'])));
        hosts.filter_map(|host| self.graph.find(&Entity::service(host)))
    }
}

/// The first other program that an entity's own error names.
pub fn mentioned_in(telemetry: &Telemetry, finding: &Finding) -> Option<EntityId> {
    let (Sign::Errors { site: Site::Own { .. }, message } | Sign::Log { secret: None, example: message, .. }) =
        &finding.sign
    else {
        return None;
    };
    telemetry.named_in(message).find(|named| *named != finding.entity())
}

/// Not where the error is of a kind that is the caller's own fault.
pub fn point_at_mentioned(telemetry: &Telemetry, finding: &mut Finding) {
    let is_own_fault = || telemetry.error_class(finding).is_some_and(|class| class.callers_fault);
    if let Some(named) = mentioned_in(telemetry, finding).filter(|_| !is_own_fault()) {
        finding.pointers.retain(|pointer| pointer.entity != named);
        finding.pointers.push(Pointer::new(named, Part::Mentioned));
    }
}
