//! Events, from either API group.

use jiff::Timestamp;

use super::{Id, Kind, Metadata, Reference};

parts! {
    pub struct Event {
        pub metadata: Metadata,
        #[serde(alias = "regarding")]
        pub involved_object: Reference,
        pub r#type: String,
        pub reason: String,
        #[serde(alias = "note")]
        pub message: String,
        #[serde(alias = "deprecatedCount")]
        pub count: Option<u32>,
        #[serde(alias = "deprecatedFirstTimestamp")]
        pub first_timestamp: Option<Timestamp>,
        #[serde(alias = "deprecatedLastTimestamp")]
        pub last_timestamp: Option<Timestamp>,
        /// The scheduler sets this one, and `series`, in place of the others.
        pub event_time: Option<Timestamp>,
        pub series: Option<Series>,
    }

    pub struct Series {
        pub count: u32,
        pub last_observed_time: Option<Timestamp>,
    }
}

impl Event {
    pub fn about(&self) -> Option<Id<'_>> {
        let object = &self.involved_object;
        let namespace =
            if object.namespace.is_empty() { &self.metadata.namespace } else { &object.namespace };
        Some(Id::new(Kind::named(&object.kind)?, namespace, &object.name))
    }

    pub fn first(&self) -> Option<Timestamp> {
        self.first_timestamp.or(self.event_time).or(self.metadata.creation_timestamp)
    }

    pub fn last(&self) -> Option<Timestamp> {
        self.series
            .as_ref()
            .and_then(|series| series.last_observed_time)
            .or(self.last_timestamp)
            .or(self.first())
    }

    pub fn times(&self) -> u32 {
        self.series.as_ref().map(|series| series.count).or(self.count).unwrap_or(1).max(1)
    }

    pub fn text(&self) -> &str {
        self.message.trim_start_matches("(combined from similar events): ")
    }
}
