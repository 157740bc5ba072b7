//! OTLP/JSON as text. Building it by hand is several times faster than through a tree of values, and is safe
//! because the generator's own words need no escaping.

/// Appends to a string, which cannot fail.
macro_rules! append {
    ($text:expr, $($format:tt)*) => {{
        let _ = std::fmt::Write::write_fmt(&mut $text, format_args!($($format)*));
    }};
}
pub(super) use append;

/// The Collector's batches are about this large.
const BATCH: usize = 512;

/// The inside of a JSON array.
#[derive(Clone, Default)]
pub struct Attributes(String);

impl Attributes {
    pub fn of(pairs: &[(&str, &str)]) -> Self {
        let mut attributes = Self::default();
        for (key, value) in pairs {
            attributes.text(key, value);
        }
        attributes
    }

    pub fn text(&mut self, key: &str, value: &str) -> &mut Self {
        self.add(key, "stringValue", value)
    }

    pub fn whole(&mut self, key: &str, value: u16) -> &mut Self {
        self.add(key, "intValue", &value.to_string())
    }

    pub fn with(&self, key: &str, value: &str) -> Self {
        let mut more = self.clone();
        more.text(key, value);
        more
    }

    fn add(&mut self, key: &str, kind: &str, value: &str) -> &mut Self {
        debug_assert!(!value.contains(['"', '\\', '\n']), "{value} needs escaping");
        let comma = if self.0.is_empty() { "" } else { "," };
        self.0.extend([comma, r#"{"key":""#, key, r#"","value":{""#, kind, r#"":""#, value, r#""}}"#]);
        self
    }
}

impl std::fmt::Display for Attributes {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, r#""attributes":[{}]"#, self.0)
    }
}

/// The keys of a signal's resources, scopes and records.
pub struct Envelope([&'static str; 3]);

pub const TRACES: Envelope = Envelope(["resourceSpans", "scopeSpans", "spans"]);
pub const LOGS: Envelope = Envelope(["resourceLogs", "scopeLogs", "logRecords"]);
pub const METRICS: Envelope = Envelope(["resourceMetrics", "scopeMetrics", "metrics"]);

impl Envelope {
    /// Adds a line for each batch of one resource's records.
    pub fn write(&self, out: &mut String, resource: &Attributes, records: &[String]) {
        let [resources, scopes, key] = self.0;
        for batch in records.chunks(BATCH) {
            append!(
                *out,
                r#"{{"{resources}":[{{"resource":{{{resource}}},"{scopes}":[{{"scope":{{}},"{key}":["#
            );
            for (index, record) in batch.iter().enumerate() {
                out.extend([if index == 0 { "" } else { "," }, record]);
            }
            out.push_str("]}]}]}\n");
        }
    }
}
