//! Finds the error that ended a run, among its warnings and the errors that it survived.

use inquest_catalog::Catalog;

use super::{Class, Complaint, FATAL, LogLine, MAX_COMPLAINTS, is_about_database, is_candidate, is_routine};

/// An error this close to a line that only says `giving up`, or to the end of the log, is what ended the run.
const LAST_LINES: usize = 5;
/// A longer line wraps the error that matters, which usually follows on a line of its own.
const PLAIN_BYTES: usize = 300;

pattern!(SEVERE, r"(^|[\s\[:=(.\x22])(error|err|severe)([\s\]:,\x22]|$)|[a-z](error|exception)\b");
pattern!(GIVING_UP, r"giving up|exiting|shutting down|aborting|failed to start|startup failed");

pub fn first_error(lines: &[&LogLine], catalog: &Catalog) -> Option<Complaint> {
    let read = |line: &&LogLine| Complaint::of(line, catalog);
    let Some(fatal) = lines.iter().position(|line| FATAL.is_match(&line.text) && !is_routine(&line.text))
    else {
        let last = &lines[lines.len().saturating_sub(LAST_LINES)..];
        let plain = || {
            let severe = || lines.iter().find(|line| is_severe(line));
            root_cause(lines).or_else(severe).or_else(|| last.iter().rfind(|line| is_error(line))).map(read)
        };
        return most_telling(lines.iter().filter(|line| is_error(line)), catalog).or_else(plain);
    };
    let (before, after) = lines.split_at(fatal);
    // A framework may only warn that its database turned it away, and then fail on what follows from that.
    let is_of_database = after.iter().any(|line| is_candidate(&line.text) && is_about_database(&line.text));
    let of_database = before
        .iter()
        .filter(|line| is_of_database && is_candidate(&line.text) && is_about_database(&line.text));
    let just_before = before[fatal.saturating_sub(LAST_LINES)..].iter().filter(|line| is_error(line));
    let of_traceback =
        || after.iter().rfind(|line| after[0].text.starts_with("Traceback") && is_severe(line));
    let of_fatal = || most_telling(after.iter().filter(|line| is_error(line)), catalog);
    of_fatal()
        .filter(|error| error.class != Class::Configuration || !is_of_database)
        .or_else(|| most_telling(of_database, catalog))
        .or_else(of_fatal)
        .or_else(|| most_telling(just_before, catalog).filter(|_| GIVING_UP.is_match(&after[0].text)))
        .or_else(|| root_cause(after).or_else(of_traceback).or(after.first()).map(read))
}

/// The earliest of those whose class tells most.
fn most_telling<'l>(
    lines: impl DoubleEndedIterator<Item = &'l &'l LogLine>,
    catalog: &Catalog,
) -> Option<Complaint> {
    let latest: Vec<_> = lines.rev().take(MAX_COMPLAINTS).map(|line| Complaint::of(line, catalog)).collect();
    let known = latest.into_iter().rev().filter(|error| error.class != Class::Other);
    known.min_by_key(|error| (error.class, error.text.len() > PLAIN_BYTES))
}

/// A Java stack trace ends with the error that began it.
fn root_cause<'s, 'l>(lines: &'s [&'l LogLine]) -> Option<&'s &'l LogLine> {
    lines.iter().rfind(|line| line.text.starts_with("Caused by"))
}

fn is_error(line: &LogLine) -> bool {
    is_candidate(&line.text) && !is_routine(&line.text)
}

fn is_severe(line: &LogLine) -> bool {
    SEVERE.is_match(&line.text) && is_error(line)
}
