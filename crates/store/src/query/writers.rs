//! Tells apart processes that report one cumulative series, as the workers of a forking server do.
//! Read as one, their totals would seem to rise and restart at every sample.

use super::steps::Reading;
use crate::segment::Instrument;

/// More workers than one machine runs. It bounds the search for a free writer.
const MAX_WRITERS: usize = 256;

/// Each process has its own start time. One that reports only after another has stopped is its restart.
pub fn split(instrument: Instrument, mut readings: Vec<Reading<'_>>) -> Vec<Vec<Reading<'_>>> {
    if !instrument.is_cumulative()
        || readings.windows(2).all(|pair| pair[0].point.start == pair[1].point.start)
    {
        return vec![readings];
    }
    readings.sort_by_key(|reading| (reading.point.start, reading.point.time));
    let mut processes: Vec<_> = readings.chunk_by(|a, b| a.point.start == b.point.start).collect();
    processes.sort_by_key(|process| process[0].point.time);

    let mut writers: Vec<Vec<Reading<'_>>> = Vec::new();
    for process in processes {
        let has_stopped = |writer: &Vec<Reading<'_>>| {
            writer.last().is_some_and(|last| last.point.time < process[0].point.time)
        };
        match writers.iter().position(has_stopped).or((writers.len() == MAX_WRITERS).then_some(0)) {
            Some(writer) => writers[writer].extend(process),
            None => writers.push(process.to_vec()),
        }
    }
    writers
}
