//! What the rollups add to an answer, and how far that can be trusted.

use inquest_core::{Measure, Query, Signal};

use super::{
    Filter, Scan,
    field::{Field, Fixed},
};
use crate::{
    dictionary::Part,
    rollup::{Bin, Rollup, Step},
    segment::Record,
    time::{Extent, SECOND},
    value::timestamp,
};

/// A step that is this many times finer than a rollup's would show nothing that was measured.
const MAX_PIECES: i64 = 60;

/// Some records of one group, within one step of the answer.
pub struct Counted<'a> {
    /// Has the fields that they share.
    pub group: &'a Record,
    pub time: i64,
    pub bins: &'a [Bin],
    /// The part of `bins` that is taken to fall in the range and the step.
    pub share: f64,
}

/// Reads the rollups for one `aggregate` or `series` query.
pub struct Reader {
    /// Whether rollups keep all that the query asks about.
    is_answerable: bool,
    reads_names: bool,
    reads_durations: bool,
    step: Option<i64>,
    /// The ends of the last data that was left out, and that was estimated.
    left_out: Option<i64>,
    estimated: Option<i64>,
}

impl Reader {
    /// `inputs` are the fields of `measures`.
    pub fn new(
        filter: &Filter<'_>,
        by: &[Field<'_>],
        measures: &[Measure],
        inputs: &[Field<'_>],
        step: Option<i64>,
    ) -> Self {
        let is_numeric =
            |measure| !matches!(measure, &Measure::Count | Measure::Errors | Measure::Distinct(_));
        let (numeric, counted): (Vec<_>, Vec<_>) =
            measures.iter().zip(inputs).partition(|(measure, _)| is_numeric(measure));
        let fields = || filter.fields().chain(by).chain(counted.iter().map(|(_, field)| *field));
        Self {
            is_answerable: fields().all(is_kept)
                && numeric.iter().all(|(_, field)| matches!(field, Field::Fixed(Fixed::Duration))),
            reads_names: fields().any(|field| matches!(field, Field::Term(key) if key.part == Part::Name)),
            reads_durations: !numeric.is_empty(),
            step,
            left_out: None,
            estimated: None,
        }
    }

    /// Where the range or a step cuts through a rollup's step, its records are taken to be evenly spread.
    pub fn read<'a>(
        &mut self,
        scan: Scan<'_>,
        rollup: &'a Rollup,
        filter: &Filter<'_>,
        mut each: impl FnMut(Counted<'a>),
    ) {
        let end = Some(rollup.times[scan.signal as usize].end);
        let mut cells = rollup.cells(scan.signal, scan.extent).peekable();
        if cells.peek().is_none() {
            return;
        }
        if !self.is_answerable || self.step.is_some_and(|step| rollup.step.nanos() / step > MAX_PIECES) {
            self.left_out = self.left_out.max(end);
            return;
        }
        let (groups, filter) = (rollup.segment.records(scan.signal), filter.bind(&rollup.segment));
        let passes: Vec<_> = groups.iter().map(|group| filter.passes(group)).collect();
        let mut is_estimate = self.reads_names && rollup.lacks_names;
        for (cell, extent) in cells.filter(|(cell, _)| passes[cell.group as usize]) {
            let (group, bins) =
                (&groups[cell.group as usize], cell.bins.of(&rollup.counts[scan.signal as usize].bins));
            let mut rest = extent.intersection(scan.extent);
            while !rest.is_empty() {
                let step_end =
                    self.step.map_or(rest.end, |step| (rest.start / step * step).saturating_add(step));
                let piece = Extent { end: step_end.min(rest.end), ..rest };
                is_estimate |= self.reads_durations || piece != extent;
                each(Counted {
                    group,
                    time: piece.start,
                    bins,
                    share: piece.length() as f64 / extent.length() as f64,
                });
                rest.start = piece.end;
            }
        }
        self.estimated = self.estimated.max(end.filter(|_| is_estimate));
    }

    /// Why the answer is partial.
    pub fn cut(&self) -> Option<String> {
        self.left_out.map(removed).or(self.estimated.map(estimated))
    }
}

fn is_kept(field: &Field<'_>) -> bool {
    match field {
        Field::Term(key) => key.is_of_resource() || (key.signal, key.part) == (Signal::Spans, Part::Name),
        Field::Fixed(Fixed::Kind | Fixed::Error | Fixed::Root | Fixed::Severity) => true,
        Field::Fixed(Fixed::Time | Fixed::TraceId | Fixed::SpanId | Fixed::Duration) => false,
    }
}

/// Why the rollups make an answer partial, apart from what a [`Reader`] finds.
pub fn cut(scan: Scan<'_>, query: &Query) -> Option<String> {
    let signal = scan.signal;
    let dropped =
        scan.rollups().filter_map(|rollup| rollup.dropped[signal as usize].overlapping(scan.extent));
    if let Some(end) = dropped.map(|dropped| dropped.end).max() {
        return Some(removed(end));
    }
    let last = |is_cut: &dyn Fn(&Rollup) -> bool| {
        scan.rollups().filter(|rollup| is_cut(rollup)).map(|rollup| rollup.times[signal as usize].end).max()
    };
    let (names, step) = match query {
        Query::Aggregate(_) | Query::Series(_) => return None,
        Query::Metrics(query) => (&query.names[..], Some(i64::from(query.step_seconds) * SECOND)),
        Query::Fields(_) if signal == Signal::Metrics => (&[][..], None),
        Query::Fields(_) | Query::Search(_) | Query::Traces(_) => {
            return last(&|rollup| rollup.cells(signal, scan.extent).next().is_some()).map(removed);
        }
    };
    let is_thinned = |rollup: &Rollup| match names {
        [] => !rollup.thinned.is_empty(),
        names => names.iter().any(|name| rollup.thinned.contains(name)),
    };
    // At the coarser steps, too much would be moved across the ends of the range.
    let is_fine_enough = |rollup: &Rollup| {
        let kept = rollup.step.metric_nanos();
        rollup.step == Step::Minute
            && kept <= scan.extent.length()
            && step.is_none_or(|step| step % kept == 0)
    };
    let overlaps = |rollup: &Rollup| {
        rollup.times[signal as usize].overlaps(scan.extent)
            && rollup.extents(signal).overlapping(scan.extent).is_some()
    };
    last(&|rollup| is_thinned(rollup) && !is_fine_enough(rollup) && overlaps(rollup)).map(estimated)
}

pub fn removed(end: i64) -> String {
    format!("the store's caps have removed data from before {:.0}", timestamp(end))
}

fn estimated(end: i64) -> String {
    format!("{}, which is estimated from rollups", removed(end))
}
