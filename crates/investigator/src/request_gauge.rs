//! The gauges that are read from the backend's totals of spans. The sweep, the chart and the test of recovery all
//! read them here, so they agree.

use std::sync::Arc;

use futures::future::OptionFuture;
use inquest_core::{
    AggregateQuery, Condition, Evidence, Gauge, Period, Query, SeriesQuery, Table, Test, Unit, field,
};
use inquest_sources::Session;
use jiff::Timestamp;

use crate::vitals::{P95, points, span_count, vitals};

#[derive(Debug, Clone)]
pub struct RequestGauge {
    /// Picks one span of each request.
    pub filter: Vec<Condition>,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Failed,
    P95,
    /// The share that took this many milliseconds or more.
    Slow(f64),
}

/// A gauge's totals over one period.
pub struct Totals {
    pub all: Arc<Evidence>,
    /// Asked only for [`Kind::Slow`].
    pub slow: Option<Arc<Evidence>>,
    /// Absent where there was no request, or no answer.
    pub level: Option<f64>,
}

pub fn slower_than(ms: f64) -> Condition {
    Condition::new(field::DURATION_MS, Test::AtLeast(ms))
}

impl RequestGauge {
    pub fn of(gauge: &Gauge) -> Option<Self> {
        let (filter, kind) = match gauge {
            Gauge::ErrorShare { filter } => (filter, Kind::Failed),
            Gauge::Latency { filter } => (filter, Kind::P95),
            Gauge::SlowShare { filter, slow_ms } => (filter, Kind::Slow(*slow_ms)),
            Gauge::SecretShare { .. } | Gauge::Metric { .. } | Gauge::Rule { .. } | Gauge::Pods { .. } => {
                return None;
            }
        };
        Some(Self { filter: filter.clone(), kind })
    }

    /// As a report stores it, with its title and unit.
    pub fn described(&self) -> (Gauge, &'static str, Unit) {
        let filter = self.filter.clone();
        match self.kind {
            Kind::Failed => (Gauge::ErrorShare { filter }, "failed requests", Unit::Share),
            Kind::P95 => (Gauge::Latency { filter }, "p95 latency", Unit::Milliseconds),
            Kind::Slow(slow_ms) => (Gauge::SlowShare { filter, slow_ms }, "slow requests", Unit::Share),
        }
    }

    pub async fn totals(&self, session: &Session, period: Period) -> Totals {
        let (all, slow) = self.ask(session, period, Query::Aggregate).await;
        let level = all.table().and_then(|table| self.level(table, 0, slow.as_deref()));
        Totals { all, slow, level }
    }

    /// Over the session's whole window.
    pub async fn points(&self, session: &Session, step_seconds: u32) -> Vec<(Timestamp, f64)> {
        let series = |of| Query::Series(SeriesQuery { of, step_seconds });
        let (all, slow) = self.ask(session, Period::Window, series).await;
        points(&all, |table, row| self.level(table, row, slow.as_deref()))
    }

    async fn ask(
        &self,
        session: &Session,
        period: Period,
        query: impl Fn(AggregateQuery) -> Query,
    ) -> (Arc<Evidence>, Option<Arc<Evidence>>) {
        let slow = match self.kind {
            Kind::Slow(ms) => Some(span_count([&self.filter[..], &[slower_than(ms)]].concat())),
            Kind::Failed | Kind::P95 => None,
        };
        futures::join!(
            Box::pin(session.ask(period, query(vitals(&self.filter)))),
            OptionFuture::from(slow.map(|slow| Box::pin(session.ask(period, query(slow)))))
        )
    }

    fn level(&self, all: &Table, row: usize, slow: Option<&Evidence>) -> Option<f64> {
        match self.kind {
            Kind::P95 => all.number(row, P95),
            Kind::Failed => Some(all.number(row, "errors")? / all.number(row, "count")?),
            Kind::Slow(_) => {
                let slow = slow.filter(|slow| slow.observation.is_whole())?.table();
                // A total has no time, and so matches. A bucket with no slow request has no row.
                let count = slow.and_then(|slow| {
                    let is_same =
                        |other: &usize| slow.cell(*other, field::TIME) == all.cell(row, field::TIME);
                    slow.number((0..slow.rows.len()).find(is_same)?, "count")
                });
                Some(count.unwrap_or(0.0) / all.number(row, "count")?)
            }
        }
    }
}
