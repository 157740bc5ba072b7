//! Altered copies of a case, to show that a result does not hang on names, clocks, units or order, and that
//! it survives telemetry as it really arrives.

mod alert;
mod envelope;
mod json;
mod logs;
mod metrics;
mod recode;
mod spans;
mod survey;

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, BufWriter, Read, Write},
    path::Path,
};

use anyhow::{Context, Result};
use flate2::read::MultiGzDecoder;
use jiff::SignedDuration;
use serde_json::Value;

use self::{recode::Recoder, survey::Survey};
use crate::case::{ALERT, Case, SIGNALS, find_signal, plain_signal_file};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Variant {
    /// Only what had happened when the alert fired
    Cut,
    NoTraces,
    NoLogs,
    NoMetrics,
    /// One trace in ten
    Sampled,
    /// Services get meaningless names
    Renamed,
    /// Every clock is three days and some hours earlier
    Shifted,
    /// Every metric is a thousand times larger
    Rescaled,
    /// Records come in random order
    Shuffled,
    /// The alert does not say which service it is about
    NoServiceLabel,
    /// Metrics get meaningless names, and keep their units
    MeaninglessMetrics,
    /// The alert fires 5 seconds after the fault
    #[value(name = "alert-after-5s")]
    AlertAfter5Seconds,
    /// The alert fires 15 minutes after the fault
    #[value(name = "alert-after-15m")]
    AlertAfter15Minutes,
    /// The alert fires an hour after the fault
    #[value(name = "alert-after-1h")]
    AlertAfter1Hour,
    /// Three spans in ten are lost
    DroppedSpans,
    /// Three batches of spans in ten arrive twice
    DuplicateSpans,
    /// A server span has its client span's id, as in Zipkin
    SharedSpanIds,
    /// A load balancer starts every trace and exports nothing
    MissingRoots,
    /// All requests share a few trace ids
    TracePerConnection,
    /// A third of the services have clocks that are minutes off
    SkewedClocks,
    /// Each server span's name ends in different words
    SlugSpanNames,
    /// Traced services are all `unknown_service`, and only Kubernetes names them
    UnknownService,
    /// Logs have only Kubernetes names
    KubernetesLogs,
    /// Only an HTTP status code shows that a span failed
    HttpStatusOnly,
    /// Only a gRPC status code shows that a span failed
    GrpcStatusOnly,
    /// The alerting service also serves 40,000 health checks
    HealthChecks,
    /// A log's level is only in its body
    LevelInBody,
    /// Two workers export each counter and histogram under one resource
    SharedCounters,
    /// Each file ends in half a line
    CutLastLine,
    /// Traces are as Tempo exports them, under `batches`
    Batches,
    /// The older `instrumentationLibrary` keys
    OldKeys,
    /// Exceptions are log records, not span events
    ExceptionsAsLogs,
}

/// What became of a case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Altered {
    Written,
    /// A variant cannot be applied to this case, for this reason.
    LeftOut(&'static str),
}

impl Variant {
    /// Whether the requests in the shop's books can still all be counted.
    pub fn keeps_every_request(self) -> bool {
        !matches!(self, Self::Cut | Self::NoTraces | Self::Sampled | Self::DroppedSpans)
    }

    fn removes(self) -> Option<&'static str> {
        [(Self::NoTraces, "traces"), (Self::NoLogs, "logs"), (Self::NoMetrics, "metrics")]
            .into_iter()
            .find_map(|(variant, signal)| (variant == self).then_some(signal))
    }

    fn alert_delay(self) -> Option<SignedDuration> {
        match self {
            Self::AlertAfter5Seconds => Some(SignedDuration::from_secs(5)),
            Self::AlertAfter15Minutes => Some(SignedDuration::from_mins(15)),
            Self::AlertAfter1Hour => Some(SignedDuration::from_hours(1)),
            _ => None,
        }
    }

    fn needs_survey(self) -> bool {
        matches!(self, Self::SharedSpanIds | Self::SkewedClocks | Self::UnknownService | Self::HealthChecks)
            || self.alert_delay().is_some()
    }
}

/// Writes the case into `folder` as plain files, with all the variants applied. Alters its truth to match.
pub fn alter(variants: &[Variant], case: &mut Case, folder: &Path) -> Result<Altered> {
    let has = |variant| variants.contains(&variant);
    let mut alert: Value = serde_json::from_slice(&fs::read(case.folder.join(ALERT))?)?;
    let mut files = Vec::new();
    for signal in SIGNALS {
        let is_kept = variants.iter().all(|each| each.removes() != Some(signal));
        files.push((
            signal,
            find_signal(&case.folder, signal)
                .filter(|_| is_kept)
                .map_or(Ok(Vec::new()), |path| lines(&path))?,
        ));
    }
    let all_lines = || files.iter().flat_map(|(_, lines)| lines);
    let survey = if variants.iter().any(|each| each.needs_survey()) {
        Survey::of(all_lines())?
    } else {
        Survey::default()
    };
    if let Some(delay) = variants.iter().find_map(|each| each.alert_delay()) {
        let Some(injected) = case.truth.injected_at else {
            return Ok(Altered::LeftOut("no fault's time is known"));
        };
        if (injected + delay).as_nanosecond() > survey.latest {
            return Ok(Altered::LeftOut("the data ends before the moved alert"));
        }
        alert::move_to(&mut alert, injected + delay);
    }
    let mut recoder = Recoder::new(variants, &alert, all_lines(), case)?;
    let subject = alert::service(&alert);

    fs::create_dir_all(folder)?;
    let mut renamed_metrics = metrics::Renamed::default();
    let mut exceptions = Vec::new();
    for (signal, mut lines) in files {
        match signal {
            "traces" if has(Variant::HealthChecks) => {
                lines.extend(spans::health_checks(&survey, subject.as_deref()))
            }
            "logs" if !has(Variant::NoLogs) => lines.append(&mut exceptions),
            _ => {}
        }
        if lines.is_empty() {
            continue;
        }
        recoder.shuffle(&mut lines);
        let mut file = BufWriter::new(File::create(plain_signal_file(folder, signal))?);
        let mut last = Vec::new();
        for line in &lines {
            let mut batch =
                serde_json::from_str(line).with_context(|| format!("a line of {signal} is not JSON"))?;
            for variant in variants {
                spans::alter(*variant, &mut batch, &survey);
                logs::alter(*variant, &mut batch, &mut exceptions);
                metrics::alter(*variant, &mut batch, &mut renamed_metrics);
                envelope::alter_resources(*variant, &mut batch, &survey, subject.as_deref());
            }
            recoder.edit("", &mut batch);
            envelope::alter_keys(variants, &mut batch);
            last = serde_json::to_vec(&batch)?;
            let is_resent = signal == "traces" && has(Variant::DuplicateSpans) && json::is_unlucky(line);
            for _ in 0..=usize::from(is_resent) {
                file.write_all(&last)?;
                file.write_all(b"\n")?;
            }
        }
        if has(Variant::CutLastLine) {
            file.write_all(&last[..last.len() / 2])?;
        }
        file.flush()?;
    }
    if has(Variant::NoServiceLabel) {
        alert::remove_service(&mut alert);
    }
    alert::rewrite_expression(&mut alert, |expression| renamed_metrics.in_expression(expression));
    recoder.edit("", &mut alert);
    fs::write(folder.join(ALERT), alert.to_string())?;
    recoder.edit_truth(case);
    Ok(Altered::Written)
}

fn lines(path: &Path) -> Result<Vec<String>> {
    let file = File::open(path)?;
    let is_compressed = path.extension().is_some_and(|extension| extension == "gz");
    let reader: Box<dyn Read> =
        if is_compressed { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut lines = BufReader::new(reader).lines().collect::<Result<Vec<_>, _>>()?;
    lines.retain(|line| !line.trim().is_empty());
    Ok(lines)
}
