//! The named features. Each is zero where it does not apply, and is told to the user in its own words.

/// Which way a feature may count. The fit keeps to it, so that no reason contradicts common sense.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    For,
    Against,
    /// The kind of evidence, of which each lead has exactly one. It may count either way.
    Kind,
}

/// The features that are not zero.
pub type Features = Vec<(Feature, f64)>;

macro_rules! features {
    ($($variant:ident $name:literal $effect:ident $reason:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Feature {
            $(#[doc = $reason] $variant,)*
        }

        impl Feature {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its name in the weights file.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn effect(self) -> Effect {
                match self { $(Self::$variant => Effect::$effect,)* }
            }

            pub fn reason(self) -> &'static str {
                match self { $(Self::$variant => $reason,)* }
            }
        }
    };
}

features! {
    ErrorsStart "errors_start" Kind "errors start in it",
    CallsFail "calls_fail" Kind "calls fail",
    OwnTime "own_time" Kind "its own work takes longer",
    CallsSlow "calls_slow" Kind "calls lose time",
    MessagesWait "messages_wait" Kind "messages wait",
    SkippedStep "skipped_step" Kind "requests skip a usual step",
    RepeatedCalls "repeated_calls" Kind "it repeats its calls",
    Silence "silence" Kind "its spans stopped",
    Logs "logs" Kind "it logs new warnings or errors",
    Resource "resource" Kind "its use of a resource grew",
    Backlog "backlog" Kind "work waits for it",
    RequestMetric "request_metric" Kind "its latency or error metrics got worse",
    UnknownRose "unknown_rose" Kind "one of its metrics rose",
    UnknownFell "unknown_fell" Kind "one of its metrics fell",
    Misses "misses" Kind "it misses more lookups",
    LostLoad "lost_load" Kind "it handles no more requests",
    Stopped "stopped" Kind "it stopped or restarted",
    AlertMeasure "alert_measure" Kind "the alert's own measure shows it",
    QueueMeasure "queue_measure" Kind "the alert's own measure shows messages waiting in it",

    Certain "certain" For "the change is far beyond chance",
    BeyondNoise "beyond_noise" For "the change is beyond the series' noise",
    FarBeyondNoise "far_beyond_noise" For "it is many times that noise",
    Large "large" For "the change is large",
    Slower "slower" For "it takes many times as long",
    Steep "steep" For "the series moved by a large factor",
    Diluted "diluted" Against "the same metric rose more sharply elsewhere",
    MissesHarm "misses_harm" Against "it accounts for only part of the harm",
    AddsLittle "adds_little" Against "the first cause leaves little harm for it to account for",
    SeenBefore "seen_before" Against "it has happened earlier in the window too",
    Exhausted "exhausted" For "the resource has run out",
    LessHarm "less_harm" Against "the same metric shows more harm elsewhere",
    LittleTraffic "little_traffic" Against "little traffic is behind it",
    OneSeries "one_series" Against "its other series of that metric did not move",

    BeganLater "began_later" Against "it began after the symptom",
    BeganEarlier "began_earlier" Against "it began well before the symptom",
    Old "old" Against "it began long before the alert",
    Undated "undated" Against "nothing shows that it began with the symptom",
    Unlike "unlike" Against "it does not rise and fall with the symptom",
    CauseUnlike "cause_unlike" Against "it does not move with the symptom",
    OtherKind "other_kind" Against "it is another kind of trouble than the alert's",

    Explained "explained" Against "its host, a cache, or something else in the same requests explains it",
    Explains "explains" For "it explains trouble elsewhere",
    PassedOn "passed_on" Against "something that it depends on is in trouble too",
    MeasurePassedOn "measure_passed_on" Against "the measure follows trouble in something that it depends on",
    Unconfirmed "unconfirmed" Against "its spans, which tell more, do not show as much",
    Corroborated "corroborated" For "other kinds of evidence come with that use",
    ShortAndSuffering "short_and_suffering" For "it ran short of a resource, and its requests suffered",
    FollowsLoad "follows_load" Against "more traffic accounts for it",
    SendsMore "sends_more" For "it sends far more messages than before",
    LoadsDatabase "loads_database" For "a database behind it suffers",
    WorkFell "work_fell" Against "it does less work than before, as a victim would",

    Caller "caller" Against "it only made the calls",
    LastCallee "last_callee" Against "it only gave the last answer before",
    Mentioned "mentioned" For "another's errors name it",
    Place "place" Against "it is only where the services run",
    PlaceInSpans "place_in_spans" Against "it is only where the requests were served",
    Elsewhere "elsewhere" Against "it is only elsewhere in the same requests",
    OthersSuffer "others_suffer" For "its other calls or services suffer alike",
    OthersShow "others_show" For "the metrics of its other calls or services moved too",
    OthersFine "others_fine" Against "its other calls or services are fine",
    ErrorClass "error_class" For "this kind of failure points at it",
    AnsweredWell "answered_well" Against "the calls fail through no fault of its own",
    OneOfMany "one_of_many" Against "it is the alert's subject, and others suffer as it does",
    OffPath "off_path" Against "the alert's subject does not depend on it",

    Changed "changed" For "it was changed when the trouble began",
    ChangeMarks "change_marks" For "its version or flag marks the bad requests",
    StandsOut "stands_out" For "requests without its version, flag or instance are fine",
    PlaceStandsOut "place_stands_out" For "requests that are served elsewhere are fine",

    NoSymptom "none.no_symptom" For "the alert's subject shows nothing wrong",
    ClearSymptom "none.clear_symptom" Against "the alert's subject clearly suffers",
    SymptomUnconfirmed "none.symptom_unconfirmed" For "only metrics show the symptom, and spans do not",
    Noisy "none.noisy" For "much else moves a little, so something was bound to move more",
    SecondCause "none.second_cause" For "another cause has been named",
}
