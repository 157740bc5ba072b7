//! Sentences about objects. The words are fixed, and each gap is filled by a fact that names its object and field.

use std::fmt;

use inquest_core::Template;

use crate::objects::{Event, Id, Kind};

/// One field of one object, as `kubectl get` would show it.
#[derive(Debug, Clone, PartialEq)]
pub struct Fact {
    pub kind: Kind,
    pub name: String,
    pub field: String,
    pub value: String,
    pub shown: Shown,
}

/// How a fact stands in its sentence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shown {
    /// By its object's name.
    Name,
    /// By its field.
    Field,
    Plain,
    /// Between backticks: a setting that someone wrote.
    Setting,
    /// Between backticks: a message or a log line.
    Message,
}

/// A sentence, or a part of one.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Statement {
    /// With [`Template::SLOT`] for each fact.
    pub pattern: String,
    pub facts: Vec<Fact>,
}

/// Like `format!`, with a [`Statement`] for each `{}`.
macro_rules! say {
    ($pattern:literal $(, $part:expr)* $(,)?) => {
        $crate::statement::Statement::new($pattern, &[$(&$part),*])
    };
}
pub(crate) use say;

impl Statement {
    pub fn new(pattern: &'static str, parts: &[&Self]) -> Self {
        let patterns: Vec<_> = parts.iter().map(|part| &part.pattern).collect();
        Self {
            pattern: Template::fill(pattern, &patterns).expect("a pattern has one gap for each part"),
            facts: parts.iter().flat_map(|part| part.facts.clone()).collect(),
        }
    }

    /// `pattern` puts two parts together, such as `{}, {}`.
    pub fn join(pattern: &'static str, parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().reduce(|all, next| Self::new(pattern, &[&all, &next])).unwrap_or_default()
    }

    /// The fact that a fix would change, or else the message that tells most.
    pub fn key_fact(&self) -> Option<&Fact> {
        [Shown::Setting, Shown::Message]
            .iter()
            .find_map(|shown| self.facts.iter().find(|fact| fact.shown == *shown))
    }
}

impl Id<'_> {
    pub(crate) fn named(self) -> Statement {
        self.fact("metadata.name", self.name, Shown::Name)
    }

    /// Such as `Deployment cart`.
    pub(crate) fn titled(self) -> Statement {
        say!("{} {}", Statement::new(self.kind.name(), &[]), self.named())
    }

    pub(crate) fn plain(self, field: &str, value: impl ToString) -> Statement {
        self.fact(field, value, Shown::Plain)
    }

    pub(crate) fn setting(self, field: &str, value: impl ToString) -> Statement {
        self.fact(field, value, Shown::Setting)
    }

    pub(crate) fn message(self, field: &str, text: &str) -> Statement {
        self.fact(field, text, Shown::Message)
    }

    pub(crate) fn event(self, event: &Event) -> Statement {
        self.message(&format!("event {}", event.reason), event.text())
    }

    fn fact(self, field: &str, value: impl ToString, shown: Shown) -> Statement {
        let (kind, name) = (self.kind, self.name.to_owned());
        let fact = Fact { kind, name, field: field.to_owned(), value: value.to_string(), shown };
        Statement { pattern: Template::SLOT.to_owned(), facts: vec![fact] }
    }
}

impl Fact {
    /// Such as ``in Pod cart-1, nodeSelector is `disk=ssd` ``.
    pub fn spelt_out(&self) -> Statement {
        let id = Id::new(self.kind, "", &self.name);
        let field = id.fact(&self.field, &self.value, Shown::Field);
        say!("in {}, {} is {}", id.titled(), field, id.setting(&self.field, &self.value))
    }
}

impl Shown {
    pub fn is_quoted(self) -> bool {
        matches!(self, Self::Setting | Self::Message)
    }
}

/// Not redacted.
impl fmt::Display for Statement {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |fact: &Fact| {
            if fact.shown.is_quoted() { format!("`{}`", fact.value) } else { fact.value.clone() }
        };
        let texts: Vec<_> = self.facts.iter().map(text).collect();
        out.write_str(&Template::fill(&self.pattern, &texts).unwrap_or_default())
    }
}
