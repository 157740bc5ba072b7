//! Made-up evidence: a few services, measured before and after an onset.

use inquest_core::{
    AggregateQuery, Asked, Cell, Data, Evidence, EvidenceId, Measure, Observation, Period, Query, Report,
    Signal, Table, TimeRange, Unit, Window, field,
};
use jiff::{SignedDuration, Timestamp};
use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};

/// Ordinary words, prefixes of one another, and names with digits.
const SERVICES: &[&str] = &[
    "ad",
    "auth",
    "auth-proxy",
    "billing",
    "cart",
    "cart-db",
    "edge",
    "email",
    "ledger.v2",
    "order",
    "s3-sync",
    "search",
];
pub const BEFORE: EvidenceId = EvidenceId(1);
pub const AFTER: EvidenceId = EvidenceId(2);
pub const BYTES: &str = "max(attribute.size)";

/// The first service gets worse, and the last has no errors at all.
pub fn draw(random: &mut StdRng) -> Report {
    let services: Vec<_> = SERVICES.sample(random, 6).map(|name| name.to_string()).collect();
    let onset =
        Timestamp::UNIX_EPOCH + SignedDuration::from_secs(random.random_range(1_700_000_000..1_800_000_000));
    let reach = SignedDuration::from_mins(15);
    let window = TimeRange { start: onset - reach, end: onset + reach };
    let measures = vec![
        Measure::Count,
        Measure::Errors,
        Measure::P95(field::DURATION_MS.into()),
        Measure::Max("attribute.size".into()),
    ];
    let query = AggregateQuery {
        signal: Signal::Spans,
        filter: Vec::new(),
        group_by: vec![field::SERVICE.into()],
        measures,
        limit: 50,
    };
    let mut columns = query.columns();
    columns[4].unit = Unit::Bytes;

    let traffic: Vec<_> = services.iter().map(|_| 10f64.powf(random.random_range(2.0..4.7))).collect();
    let evidence = [(BEFORE, Period::Before), (AFTER, Period::After)].map(|(id, period)| {
        let rows = services.iter().enumerate().map(|(index, service)| {
            let is_bad = index == 0 && period == Period::After;
            let count = (traffic[index] * random.random_range(0.8..1.2)).round();
            let failing =
                if is_bad { random.random_range(0.1..0.95) } else { random.random_range(0.0..0.04) };
            let errors = if index + 1 == services.len() { 0.0 } else { (count * failing).ceil() };
            let latency = 10f64.powf(random.random_range(if is_bad { 2.8..4.3 } else { 0.3..2.5 }));
            let bytes = 10f64.powf(random.random_range(3.0..9.5)).round();
            vec![Cell::from(service.as_str()), count.into(), errors.into(), latency.into(), bytes.into()]
        });
        Evidence {
            id,
            source: "bench".into(),
            query: Asked::Query(Query::Aggregate(query.clone())),
            period,
            range: Window::of(window, onset).range(period),
            observation: Observation::of(
                Data::Table(Table { columns: columns.clone(), rows: rows.collect() }),
                None,
            ),
            link: None,
            took_ms: 0,
            result_sha256: None,
        }
    });
    Report { window, onset: Some(onset), services, evidence: evidence.into(), ..Report::default() }
}

/// Makes the result since the onset a partial one.
pub fn cut_short(report: &mut Report) {
    let observation = &mut report.evidence[1].observation;
    let rows = observation.data().expect("it has rows").clone();
    *observation = Observation::of(rows, Some("a shard timed out".into()));
}
