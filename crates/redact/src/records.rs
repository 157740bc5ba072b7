//! Redaction of whole records. Each is taken apart by pattern, so a new field cannot be forgotten.

use std::collections::BTreeMap;

use foldhash::HashMap;
use inquest_core::{
    Alert, Cell, Condition, Data, MetricSeries, Observation, Sample, Subject, Table, Test, Unit,
};
use serde_json::Value;

use crate::{
    CARD, EMAIL, Kind, Redactor, VALUE,
    find::{self, Content},
    is_placeholder,
    keys::{self, Meaning},
    words,
};

/// How the values under one key are treated.
#[derive(Clone, Copy)]
pub enum Rule {
    Keep,
    Hide(Kind),
    /// Hidden if it could be a secret.
    Suspect,
    /// The name or id of something. It can still be a URL with a password.
    Name,
    /// A URL's query, without its `?`.
    Query,
    Inspect,
}

impl Rule {
    pub fn of(key: &str) -> Self {
        if keys::names_the_system(key) {
            return Self::Keep;
        }
        match keys::meaning(key) {
            Some(Meaning::Holds(kind)) => Self::Hide(kind),
            Some(Meaning::MayHold) => Self::Suspect,
            None if key.ends_with("url.query") => Self::Query,
            None if keys::names_an_id(key) => Self::Name,
            None => Self::Inspect,
        }
    }
}

impl Redactor {
    pub fn observation(&self, observation: &mut Observation) {
        match observation {
            Observation::Complete { result } => self.data(result),
            Observation::Empty => {}
            Observation::Partial { result, reason } => {
                self.data(result);
                self.in_place(reason);
            }
            Observation::Failed { failure: _, reason } => self.in_place(reason),
        }
    }

    pub fn alert(&self, alert: &mut Alert) {
        let Alert {
            name,
            labels,
            annotations,
            sender: _,
            fingerprint: _,
            status: _,
            starts_at: _,
            ends_at: _,
            lookback: _,
            expression,
            entities,
            scope: _,
        } = alert;
        expression.iter_mut().for_each(|expression| self.expression(expression));
        entities.iter_mut().for_each(|entity| self.label(Rule::Name, &mut entity.name));
        self.in_place(name);
        self.labels(labels);
        self.labels(annotations);
    }

    pub fn subject(&self, subject: &mut Subject) {
        let Subject {
            title,
            labels,
            annotations,
            expression,
            entities,
            service: _,
            at: _,
            lookback: _,
            scope: _,
        } = subject;
        expression.iter_mut().for_each(|expression| self.expression(expression));
        entities.iter_mut().for_each(|entity| self.label(Rule::Name, &mut entity.name));
        self.in_place(title);
        self.labels(labels);
        self.labels(annotations);
    }

    pub fn condition(&self, Condition { field, test }: &mut Condition) {
        let rule = Rule::of(field);
        match test {
            Test::Is(value) | Test::IsNot(value) | Test::IsOrAbsent(value) => self.cell(rule, value),
            Test::In(values) => values.iter_mut().for_each(|value| self.cell(rule, value)),
            Test::Contains(text) | Test::Matches(text) => self.label(rule, text),
            Test::AtLeast(_) | Test::Below(_) | Test::Exists => {}
        }
        self.label(Rule::Name, field);
    }

    pub fn json(&self, value: &mut Value) {
        self.json_under(Rule::Inspect, value);
    }

    fn json_under(&self, rule: Rule, value: &mut Value) {
        match value {
            Value::Null | Value::Bool(_) => {}
            Value::String(text) => self.label(rule, text),
            Value::Number(number) => {
                if let Some(hidden) = self.hidden(rule, &number.as_f64().map_or(Cell::Null, Cell::from)) {
                    *value = Value::String(hidden);
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.json_under(rule, item)),
            Value::Object(entries) => {
                // In `{"name": "DB_PASSWORD", "value": …}` the name is the value's key.
                let name = entries.get("name").and_then(Value::as_str).unwrap_or_default().to_owned();
                for (key, mut entry) in std::mem::take(entries) {
                    let own = Rule::of(if key == "value" { &name } else { &key });
                    let is_inherited = matches!(rule, Rule::Hide(_)) && !matches!(own, Rule::Keep);
                    self.json_under(if is_inherited { rule } else { own }, &mut entry);
                    entries.insert(self.text(&key), entry);
                }
            }
        }
    }

    fn data(&self, data: &mut Data) {
        match data {
            Data::Table(table) => self.table(table),
            Data::Sample(sample) => self.sample(sample),
            Data::Metrics(series) => {
                for MetricSeries { labels, name: _, unit: _, statistic: _, points: _ } in series {
                    self.labels(labels);
                }
            }
            Data::Omitted { .. } => {}
        }
    }

    fn sample(&self, Sample { texts, attributes, resources, traces }: &mut Sample) {
        let mut rules = vec![Rule::Inspect; texts.len()];
        let operations = traces.iter().flat_map(|trace| &trace.spans).map(|span| (span.name, Rule::Name));
        let services = resources.iter().map(|resource| (resource.service, Rule::Keep));
        for (text, rule) in operations.chain(services) {
            if let Some(slot) = rules.get_mut(text as usize) {
                *slot = rule;
            }
        }
        texts.iter_mut().zip(rules).for_each(|(text, rule)| self.label(rule, text));
        self.pairs(attributes);
    }

    fn table(&self, Table { columns, rows }: &mut Table) {
        for (index, column) in columns.iter_mut().enumerate() {
            // `distinct(user.email)` gives nothing away, but `max(card.cvv)` would.
            if column.unit == Unit::Count {
                continue;
            }
            let rule = Rule::of(&column.name);
            self.label(Rule::Name, &mut column.name);
            let mut seen: HashMap<String, Option<String>> = HashMap::default();
            for cell in rows.iter_mut().filter_map(|row| row.get_mut(index)) {
                let hidden = match cell.text() {
                    Some(text) => seen.get(text).cloned().unwrap_or_else(|| {
                        seen.entry(text.to_owned()).or_insert(self.hidden(rule, cell)).clone()
                    }),
                    None => self.hidden(rule, cell),
                };
                if let Some(hidden) = hidden {
                    *cell = Cell::Text(hidden);
                }
            }
        }
    }

    fn pairs(&self, pairs: &mut [(String, Cell)]) {
        let mut keys: HashMap<String, (Rule, Option<String>)> = HashMap::default();
        for (key, value) in pairs {
            if !keys.contains_key(key) {
                keys.insert(key.clone(), (Rule::of(key), self.changed(key, Content::Name)));
            }
            let (rule, hidden_key) = &keys[key];
            self.cell(*rule, value);
            if let Some(hidden_key) = hidden_key {
                key.clone_from(hidden_key);
            }
        }
    }

    fn labels(&self, labels: &mut BTreeMap<String, String>) {
        for (mut key, mut value) in std::mem::take(labels) {
            self.label(Rule::of(&key), &mut value);
            self.label(Rule::Name, &mut key);
            labels.insert(key, value);
        }
    }

    fn in_place(&self, text: &mut String) {
        self.label(Rule::Inspect, text);
    }

    fn label(&self, rule: Rule, text: &mut String) {
        if let Some(hidden) = self.hidden_text(rule, text) {
            *text = hidden;
        }
    }

    fn cell(&self, rule: Rule, cell: &mut Cell) {
        if let Some(hidden) = self.hidden(rule, cell) {
            *cell = Cell::Text(hidden);
        }
    }

    fn hidden(&self, rule: Rule, cell: &Cell) -> Option<String> {
        match (rule, cell) {
            (_, Cell::Text(text)) => self.hidden_text(rule, text),
            (Rule::Keep, _) | (_, Cell::Null | Cell::Bool(_)) => None,
            (Rule::Hide(kind), Cell::Number(_)) => Some(self.placeholder(kind, cell.clone())),
            (Rule::Suspect | Rule::Name | Rule::Query | Rule::Inspect, Cell::Number(number)) => {
                let is_card = *number >= 1e13 && number.fract() == 0.0 && find::is_card(&number.to_string());
                is_card.then(|| self.placeholder(CARD, cell.clone()))
            }
        }
    }

    pub(crate) fn hidden_text(&self, rule: Rule, text: &str) -> Option<String> {
        match rule {
            Rule::Keep => None,
            Rule::Name => self.changed(text, Content::Name),
            Rule::Query => {
                self.changed(&format!("?{text}"), Content::Unknown).map(|query| query.replacen('?', "", 1))
            }
            Rule::Suspect if !text.contains([' ', '[']) && words::could_be_secret(text) => {
                Some(self.placeholder(VALUE, text.into()))
            }
            Rule::Suspect | Rule::Inspect => self.changed(text, Content::Unknown),
            Rule::Hide(_) if is_placeholder(text) || words::is_blank(text) => None,
            // A flag or a channel may be called `email`; an address has its own shape.
            Rule::Hide(EMAIL) if !text.contains('@') => self.changed(text, Content::Unknown),
            Rule::Hide(kind) => Some(self.placeholder(kind, text.into())),
        }
    }
}
