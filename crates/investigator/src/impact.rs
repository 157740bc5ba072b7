//! The backend's answers about who was hurt, as an impact and the claim that states it.

use std::{collections::BTreeMap, sync::Arc};

use inquest_core::{Claim, Evidence, Impact, ImpactQueries, Role, Unit};
use jiff::Timestamp;

use crate::sentence::{Sentence, cell, clock, date, figure, name, say, total};

const DAY_SECONDS: i64 = 86_400;
/// Longer text is no currency.
const MAX_CURRENCY_CHARS: usize = 20;

/// One answer for each of an [`ImpactQueries`].
pub struct Answers {
    pub requests: Arc<Evidence>,
    pub slow_requests: Option<Arc<Evidence>>,
    pub users: Option<Arc<Evidence>>,
    pub tenants: Option<Arc<Evidence>>,
    pub money: Option<Arc<Evidence>>,
}

impl Answers {
    /// Nothing where the requests could not be counted.
    pub fn state(&self, queries: ImpactQueries) -> Option<(Impact, Claim)> {
        let as_of = self.requests.range.end;
        let is_lower_bound = self.is_lower_bound(&queries, as_of);
        let least = if is_lower_bound { say!("at least ") } else { say!("") };
        let mut parts = Vec::new();
        let mut count =
            |evidence: Option<&Arc<Evidence>>, column: usize, clause: &dyn Fn(Sentence) -> Sentence| {
                let table = evidence?.table()?;
                let column = &table.columns.get(column)?.name;
                parts.push(clause(total(evidence?, column)?));
                table.number(0, column).map(|count| count as u64)
            };
        let mut impact = Impact {
            requests: Some(count(Some(&self.requests), 0, &|n| say!("{} requests were observed", n))?),
            failed_requests: count(Some(&self.requests), 1, &|n| say!("{} failed", n)),
            slow_requests: count(self.slow_requests.as_ref(), 0, &|n| say!("{} were slow", n)),
            users: count(self.users.as_ref(), 0, &|n| say!("{}{} users were hit", least, n)),
            tenants: count(self.tenants.as_ref(), 0, &|n| say!("{}{} tenants were hit", least, n)),
            is_lower_bound,
            as_of: Some(as_of),
            queries: Some(queries),
            ..Impact::default()
        };
        if let Some((mut sums, words)) = self.money.as_deref().and_then(money) {
            parts.push(say!("the value at stake was {}{}", least, words));
            impact.money = sums.values().next().copied().filter(|_| sums.len() == 1);
            if sums.keys().all(String::is_empty) {
                sums.clear();
            }
            impact.money_by_currency = sums;
        }
        let is_same_day =
            as_of.as_second() / DAY_SECONDS == self.requests.range.start.as_second() / DAY_SECONDS;
        let moment = if is_same_day { clock(as_of) } else { date(as_of) };
        let sentence = say!("since the onset and as of {}, {}.", moment, Sentence::join("{}, {}", parts));
        Some((impact, sentence.claim(Role::Impact)))
    }

    fn is_lower_bound(&self, queries: &ImpactQueries, as_of: Timestamp) -> bool {
        let is_old =
            [&self.users, &self.tenants, &self.money].into_iter().flatten().any(|it| it.range.end < as_of);
        // A request with no amount is no purchase, but every request has a user.
        is_old || [&queries.users, &queries.tenants].into_iter().flatten().any(|query| !query.is_complete)
    }
}

/// The sum in each currency. The last column is the sum, and any column before it is the currency.
fn money(evidence: &Evidence) -> Option<(BTreeMap<String, f64>, Sentence)> {
    let table = evidence.table().filter(|_| evidence.observation.is_whole())?;
    let (amount, group) = table.columns.split_last()?;
    let mut sums = BTreeMap::new();
    for row in 0..table.rows.len() {
        let currency = group.first().and_then(|group| table.text(row, &group.name)).unwrap_or_default();
        let Some(sum) = table.number(row, &amount.name) else { continue };
        let mut words = figure(sum, Unit::Plain, cell(evidence, row, &amount.name), Some(evidence.period));
        if !currency.is_empty() {
            words = say!("{} {}", words, name(currency));
        }
        // Numeric codes all read as no currency, and must not be taken for one.
        if currency.len() > MAX_CURRENCY_CHARS || sums.insert(currency.to_owned(), (sum, words)).is_some() {
            return None;
        }
    }
    let words = Sentence::join("{} + {}", sums.values().map(|(_, words)| words.clone()));
    (!sums.is_empty())
        .then(|| (sums.into_iter().map(|(currency, (sum, _))| (currency, sum)).collect(), words))
}
