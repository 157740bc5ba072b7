//! Statements about objects become evidence, with a row for each fact, and claims whose slots are its cells.

use inquest_cluster::{Fact, Fault, Id, Kind, Shown, Statement};
use inquest_core::{Claim, Column, Evidence, NextStep, Role, Slot, Suspect, Table, Template};
use inquest_sources::Session;

use crate::sentence::{label, message};

const COLUMNS: [&str; 4] = ["kind", "name", "field", "value"];
/// Of the statements that back a headline.
const MAX_PROOF: usize = 3;

/// A fault as a report tells it.
pub struct Told {
    /// With no probability, and no claims yet.
    pub suspect: Suspect,
    /// The first is the headline.
    pub claims: Vec<Claim>,
    pub steps: Vec<NextStep>,
}

pub async fn tell(session: &Session, fault: &Fault<'_>) -> Told {
    let key = fault.headline.key_fact().filter(|fact| fact.shown == Shown::Setting).map(Fact::spelt_out);
    let statements = [&fault.headline].into_iter().chain(fault.proof.iter().take(MAX_PROOF)).chain(&key);
    let claims = claims(session, "objects", fault.object, &Vec::from_iter(statements), Role::Cause).await;
    let last_labels = |claim: &Claim, count: usize| {
        let labels: Vec<_> = claim.template.iter().flat_map(Template::labels).map(str::to_owned).collect();
        labels[labels.len().saturating_sub(count)..].join(" = ")
    };
    let quotes = claims[0].template.iter().flat_map(|template| &template.slots);
    let quote =
        quotes.filter_map(|slot| if let Slot::Quote(text) = slot { Some(text.clone()) } else { None }).next();
    let detail = claims
        .last()
        .filter(|_| key.is_some())
        .map(|claim| last_labels(claim, 2))
        .or(quote)
        .unwrap_or_default();
    let reasons = vec![fault.certainty.reason().to_owned()];
    let suspect = Suspect { detail, reasons, targets: fault.targets.clone(), ..suspect(fault) };
    Told { suspect, claims, steps: fault.steps.clone() }
}

pub fn suspect(fault: &Fault) -> Suspect {
    let is_workload = !matches!(fault.object.kind, Kind::Node | Kind::Namespace | Kind::Pod);
    let service = is_workload.then(|| fault.object.name.to_owned());
    Suspect { service, ..Suspect::new(fault.entity.clone(), fault.kind) }
}

/// One claim for each statement. All cite one table.
pub async fn claims(
    session: &Session,
    tool: &str,
    about: Id<'_>,
    statements: &[&Statement],
    role: Role,
) -> Vec<Claim> {
    // Redacted before it is cut, since half a secret would no longer be recognised as one.
    let row = |fact: &Fact| {
        let value = message(&session.redactor().text(&fact.value));
        vec![fact.kind.name().into(), fact.name.as_str().into(), label(&fact.field).into(), value.into()]
    };
    let rows = statements.iter().flat_map(|statement| &statement.facts).map(row).collect();
    let evidence =
        session.objects(tool, about, Table { columns: COLUMNS.map(Column::label).into(), rows }, None).await;
    let mut rows = 0..;
    statements.iter().map(|statement| claim(statement, &evidence, &mut rows, role)).collect()
}

fn claim(
    statement: &Statement,
    evidence: &Evidence,
    rows: &mut impl Iterator<Item = usize>,
    role: Role,
) -> Claim {
    let (mut slots, mut texts) = (Vec::new(), Vec::new());
    for (fact, row) in statement.facts.iter().zip(rows) {
        let column = match fact.shown {
            Shown::Name => "name",
            Shown::Field => "field",
            Shown::Plain | Shown::Setting | Shown::Message => "value",
        };
        let text = evidence.table().and_then(|table| table.text(row, column)).unwrap_or_default().to_owned();
        texts.push(if fact.shown.is_quoted() { format!("`{text}`") } else { text.clone() });
        slots.push(if fact.shown.is_quoted() { Slot::Quote(text) } else { Slot::Name(text) });
    }
    let mut pattern = format!("{}.", statement.pattern);
    pattern[..1].make_ascii_uppercase();
    let text = Template::fill(&pattern, &texts).unwrap_or_default();
    Claim {
        text,
        template: Some(Template { pattern, slots }),
        role,
        evidence: vec![evidence.id],
        ..Claim::default()
    }
}
