//! A fault: the object to blame, the mechanism, and what to do next.

use std::collections::BTreeSet;

use inquest_core::{CauseKind, Entity, EntityKind, NextStep, format::command_line};
use jiff::Timestamp;

use crate::{
    objects::{Id, Kind},
    statement::{Statement, say},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// Something is wrong, but the mechanism is unknown or nothing is seen to suffer.
    Lead,
    /// Only the logs of pods that are ready show it, and they may long have done so.
    Logged,
    /// Either the mechanism or the harm is inferred.
    Likely,
    /// The harm is seen, and the objects show why.
    Proven,
}

#[derive(Debug, Clone)]
pub struct Fault<'a> {
    pub object: Id<'a>,
    pub entity: Entity,
    pub kind: CauseKind,
    pub certainty: Certainty,
    /// Names the object, the mechanism and the field.
    pub headline: Statement,
    pub proof: Vec<Statement>,
    pub steps: Vec<NextStep>,
    pub since: Option<Timestamp>,
    /// The workloads that suffer from it.
    pub harmed: BTreeSet<Id<'a>>,
    /// Whether callers of the harmed workloads get no answer, although their pods may be ready.
    pub(crate) cuts_off: bool,
    /// If one of these workloads is down, this fault is only a consequence.
    pub(crate) waits_for: Vec<Id<'a>>,
    /// An alert about this object shows the harm that a mere lead lacks.
    pub(crate) certain_if_about: Option<Id<'a>>,
    /// Whether it has gone on for too long to be a part of starting, although it is only a lead.
    pub(crate) has_lasted: bool,
    /// What it would have in common with other workloads' faults of the same origin, such as a registry.
    pub(crate) origin: Option<String>,
    /// The revision that a roll-back would take away.
    pub targets: Vec<String>,
}

impl Certainty {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Lead => "its objects are unwell, but the mechanism or the harm is not known",
            Self::Logged => "its pods are ready, but their logs show a mechanism",
            Self::Likely => "its objects show a mechanism, though part of it is inferred",
            Self::Proven => "the harm is seen, and its objects show why",
        }
    }
}

impl<'a> Fault<'a> {
    /// Has the headline say where it is, unless that is the alert's own namespace.
    pub(crate) fn seen_from(mut self, namespace: Option<&str>) -> Self {
        if !self.object.namespace.is_empty() && namespace.is_some_and(|its| its != self.object.namespace) {
            self.headline = say!("in namespace {}, {}", self.object.of_namespace().named(), self.headline);
        }
        self
    }

    pub(crate) fn new(object: Id<'a>, kind: CauseKind, certainty: Certainty, headline: Statement) -> Self {
        Self {
            object,
            entity: object.entity(),
            kind,
            certainty,
            headline,
            proof: Vec::new(),
            steps: Vec::new(),
            since: None,
            harmed: BTreeSet::from([object]),
            cuts_off: false,
            waits_for: Vec::new(),
            certain_if_about: None,
            has_lasted: false,
            origin: None,
            targets: Vec::new(),
        }
    }

    pub(crate) fn proof(mut self, more: impl IntoIterator<Item = Statement>) -> Self {
        self.proof.extend(more);
        self
    }

    pub(crate) fn since(self, since: Option<Timestamp>) -> Self {
        Self { since, ..self }
    }

    pub(crate) fn harming(mut self, workloads: impl IntoIterator<Item = Id<'a>>) -> Self {
        self.harmed.extend(workloads);
        self
    }

    pub(crate) fn origin(self, origin: impl ToString) -> Self {
        Self { origin: Some(origin.to_string()), ..self }
    }

    pub(crate) fn lasting(self) -> Self {
        Self { has_lasted: true, ..self }
    }

    pub(crate) fn at_most(self, certainty: Certainty) -> Self {
        Self { certainty: self.certainty.min(certainty), ..self }
    }

    pub(crate) fn cutting_off(self) -> Self {
        Self { cuts_off: true, ..self }
    }

    pub(crate) fn step(mut self, text: &str, command: String) -> Self {
        self.steps.push(NextStep { text: text.to_owned(), command: Some(command) });
        self
    }
}

impl Id<'_> {
    pub fn entity(self) -> Entity {
        let kind = match self.kind {
            Kind::Node => EntityKind::Host,
            Kind::Namespace => EntityKind::Namespace,
            Kind::Job | Kind::CronJob => EntityKind::Job,
            Kind::Pod => EntityKind::Instance,
            _ => EntityKind::Service,
        };
        Entity::new(kind, self.name)
    }

    /// Such as `kubectl --namespace=shop logs pod/cart-1 --previous`. A name never stands alone, where it could
    /// pass for an option.
    pub(crate) fn kubectl(self, verb: &str, options: &[&str]) -> String {
        let object = format!("{}/{}", self.kind.name().to_lowercase(), self.name);
        let words: Vec<&str> =
            verb.split(' ').chain([object.as_str()]).chain(options.iter().copied()).collect();
        kubectl(self.namespace, &words)
    }
}

pub(crate) fn kubectl(namespace: &str, words: &[&str]) -> String {
    let namespace = (!namespace.is_empty()).then(|| format!("--namespace={namespace}"));
    command_line(["kubectl"].into_iter().chain(namespace.as_deref()).chain(words.iter().copied()))
}
