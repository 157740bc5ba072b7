//! Incidents and their reports: storing, finding what is due, and reading for people.

use std::collections::BTreeMap;

use inquest_core::{Report, migrate_report, wording};
use jiff::Timestamp;
use rusqlite::{
    params,
    types::{FromSql, FromSqlError, FromSqlResult, ValueRef},
};

use super::{Error, Journal, Json, Result, Time, blame};
use crate::{Certainty, FeedbackCount, Filter, Incident, IncidentId, Page, Published, State, state::Record};

const MAX_PAGE: usize = 100_000;
const MAX_SEARCH_WORDS: usize = 20;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Queue {
    Looks,
    Timers,
    /// Incidents whose last look lacked a source, and began before the given time.
    Blind,
    /// Incidents that nothing has happened to since the given time.
    Idle,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Backlog {
    pub looks: u32,
    pub deliveries: u32,
    pub oldest_delivery: Option<Timestamp>,
    pub failed_deliveries: u32,
}

impl Journal {
    pub fn next_incident_id(&self) -> Result<IncidentId> {
        self.run("INSERT INTO marks VALUES ('incident', 1) ON CONFLICT DO UPDATE SET value = value + 1", [])?;
        Ok(self.value("SELECT value FROM marks WHERE name = 'incident'", [])?.expect("it was just written"))
    }

    pub fn save(&self, record: &Record) -> Result<()> {
        let Record { line, outbox, feedback, .. } = record;
        if !record.takes_alerts() {
            self.unlink(line.id)?;
        }
        self.unqueue_sends(line.id)?;
        for (channel, due, _) in outbox.next() {
            let values = (channel, line.severity as u8, Time(due), line.id);
            self.run("INSERT OR IGNORE INTO sends VALUES (?, ?, ?, ?)", values)?;
        }
        blame(line.id, || {
            self.run(
                "INSERT OR REPLACE INTO incidents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                params![
                    line.id,
                    line.state == State::Firing,
                    line.severity as u8,
                    search_text(record),
                    record.look_at().map(Time),
                    record.timer_at().map(Time),
                    record.is_busy(),
                    outbox.waiting().min().map(Time),
                    outbox.waiting().count() as u32,
                    outbox.failed() as u32,
                    feedback.as_ref().map(|feedback| feedback.right),
                    (record.is_settled() && feedback.is_none()).then_some(Time(record.heard_at)),
                    Json(record),
                    record.blind_since().map(Time),
                ],
            )
        })
    }

    /// Nothing for an incident that is set aside.
    pub fn record(&self, id: IncidentId) -> Result<Option<Record>> {
        let sql = "SELECT record FROM incidents
                   WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM set_aside WHERE incident = ?1)";
        match blame(id, || self.value::<Json<Record>>(sql, [id]))? {
            // Saving it would overwrite another.
            Some(Json(record)) if record.line.id != id => {
                Err(Error::Damaged { incident: id, reason: "its record has another's id".into() })
            }
            record => Ok(record.map(|Json(record)| record)),
        }
    }

    /// Follows a merge.
    pub fn current_id(&self, id: IncidentId) -> Result<IncidentId> {
        Ok(self.value("SELECT incident FROM merged WHERE id = ?", [id])?.unwrap_or(id))
    }

    pub fn busy(&self) -> Result<Vec<Record>> {
        let ids =
            self.rows("SELECT id FROM incidents INDEXED BY incidents_busy WHERE busy", [], |row| row.get(0))?;
        ids.into_iter().filter_map(|id| self.record(id).transpose()).collect()
    }

    /// The first few whose time has come: the most severe first, then the longest waiting.
    pub fn due(&self, queue: Queue, by: Timestamp) -> Result<Vec<IncidentId>> {
        // The limits bound how long one turn keeps alerts waiting for the journal.
        let sql = match queue {
            Queue::Looks => {
                "SELECT id FROM incidents WHERE severity IN (0, 1, 2, 3) AND look_at <= ?
                 AND id NOT IN (SELECT incident FROM set_aside) ORDER BY severity, look_at, id LIMIT 32"
            }
            Queue::Timers => {
                "SELECT id FROM incidents WHERE timer_at <= ?
                 AND id NOT IN (SELECT incident FROM set_aside) ORDER BY timer_at, id LIMIT 32"
            }
            Queue::Blind => {
                "SELECT id FROM incidents WHERE blind_since < ?
                 AND id NOT IN (SELECT incident FROM set_aside) ORDER BY blind_since, id LIMIT 32"
            }
            Queue::Idle => {
                "SELECT id FROM incidents WHERE idle_since <= ?1 AND id NOT IN (SELECT incident FROM set_aside)
                 UNION ALL SELECT incident FROM set_aside WHERE at <= ?1 LIMIT 8"
            }
        };
        self.rows(sql, [Time(by)], |row| row.get(0))
    }

    /// The channels that have a message waiting, whether or not they are still set up.
    pub fn channels_with_sends(&self) -> Result<Vec<String>> {
        // One look-up a channel, where DISTINCT would read every message.
        let sql = "WITH RECURSIVE each(name) AS (
                       SELECT min(channel) FROM sends
                       UNION ALL SELECT (SELECT min(channel) FROM sends WHERE channel > name) FROM each WHERE name NOT NULL)
                   SELECT name FROM each WHERE name NOT NULL";
        self.rows(sql, [], |row| row.get(0))
    }

    /// As [`Self::due`], for the messages of one channel.
    pub fn due_sends(&self, channel: &str, by: Timestamp) -> Result<Vec<IncidentId>> {
        let sql = "SELECT incident FROM sends WHERE channel = ? AND severity IN (0, 1, 2, 3) AND at <= ?
                   ORDER BY severity, at, incident LIMIT 32";
        self.rows(sql, (channel, Time(by)), |row| row.get(0))
    }

    pub(super) fn unqueue_sends(&self, id: IncidentId) -> Result<()> {
        self.run("DELETE FROM sends WHERE incident = ?", [id])
    }

    pub fn backlog(&self) -> Result<Backlog> {
        let sql = "SELECT (SELECT count(*) FROM incidents WHERE look_at IS NOT NULL
                           AND id NOT IN (SELECT incident FROM set_aside)),
                          coalesce(sum(waiting), 0), min(waiting_since), coalesce(sum(failed), 0)
                   FROM incidents INDEXED BY incidents_unsent
                   WHERE (waiting OR failed) AND id NOT IN (SELECT incident FROM set_aside)";
        Ok(self.db.prepare_cached(sql)?.query_row([], |row| {
            Ok(Backlog {
                looks: row.get(0)?,
                deliveries: row.get(1)?,
                oldest_delivery: row.get::<_, Option<Time>>(2)?.map(|Time(since)| since),
                failed_deliveries: row.get(3)?,
            })
        })?)
    }

    pub fn remove(&self, id: IncidentId) -> Result<()> {
        self.unlink(id)?;
        self.unqueue_sends(id)?;
        self.run("DELETE FROM set_aside WHERE incident = ?", [id])?;
        self.run("DELETE FROM alerts WHERE incident = ?", [id])?;
        self.run("DELETE FROM reports WHERE incident = ?", [id])?;
        self.run("DELETE FROM merged WHERE incident = ?", [id])?;
        self.run("DELETE FROM incidents WHERE id = ?", [id])
    }

    pub fn save_report(&self, id: IncidentId, report: &Published) -> Result<()> {
        self.run("INSERT OR REPLACE INTO reports VALUES (?, ?)", (id, Json(report)))
    }

    pub fn report(&self, id: IncidentId) -> Result<Option<Published>> {
        let report = blame(id, || self.value("SELECT report FROM reports WHERE incident = ?", [id]))?;
        Ok(report.map(|Migrated(report)| Published(report)))
    }

    pub fn incident(&self, record: &Record, max_alerts: u32) -> Result<Incident> {
        Ok(Incident {
            line: record.line.clone(),
            alerts: self.alerts(record.line.id, max_alerts)?,
            report: self.report(record.line.id)?,
            proposals: record.fixes.proposals.clone(),
            no_action: record.fixes.no_action.clone(),
            route: record.outbox.routes.join(", "),
            receipts: record.outbox.items.iter().map(|item| item.receipt.clone()).collect(),
            feedback: record.feedback.clone(),
            can_investigate_again: record.can_look_again(),
        })
    }

    pub fn page(&self, filter: &Filter) -> Result<Page> {
        let limit = filter.limit.min(MAX_PAGE);
        let search = filter.search.to_lowercase();
        let words: Vec<_> = search.split_whitespace().take(MAX_SEARCH_WORDS).collect();
        // The narrow index answers the search, so only the matches' records are read.
        let sql = format!(
            "SELECT id FROM incidents INDEXED BY incidents_search WHERE id < ? AND firing IS NOT ? {}
             AND id NOT IN (SELECT incident FROM set_aside) ORDER BY id DESC LIMIT {}",
            "AND instr(search, ?) ".repeat(words.len()),
            limit + 1
        );
        let before = filter.before.unwrap_or(IncidentId(i64::MAX));
        let unwanted = filter.state.map(|state| state != State::Firing);
        let mut values = params![before, unwanted].to_vec();
        values.extend(words.iter().map(|word| word as &dyn rusqlite::ToSql));
        let ids: Vec<IncidentId> = self.rows(&sql, &*values, |row| row.get(0))?;
        let records = ids.iter().take(limit).filter_map(|id| self.record(*id).transpose());
        let records: Vec<Record> = records.collect::<Result<_>>()?;
        Ok(Page {
            next: records.last().filter(|_| ids.len() > limit).map(|record| record.line.id),
            feedback: records.iter().filter_map(|it| Some((it.line.id, it.feedback.clone()?))).collect(),
            lines: records.into_iter().map(|record| record.line).collect(),
        })
    }

    pub fn feedback_by_certainty(&self) -> Result<BTreeMap<Certainty, FeedbackCount>> {
        let sql = "SELECT id FROM incidents INDEXED BY incidents_feedback WHERE was_right IS NOT NULL";
        let mut counts = BTreeMap::<_, FeedbackCount>::new();
        for id in self.rows(sql, [], |row| row.get(0))? {
            let Some(Record { feedback: Some(feedback), judged, line, .. }) = self.record(id)? else {
                continue;
            };
            let certainty = judged.or(line.finding).map_or(Certainty::NoCause, |finding| finding.certainty());
            let count = counts.entry(certainty).or_default();
            *(if feedback.right { &mut count.right } else { &mut count.wrong }) += 1;
        }
        Ok(counts)
    }

    pub fn feedback_count(&self) -> Result<FeedbackCount> {
        let count = |right: bool| self.value("SELECT count(*) FROM incidents WHERE was_right = ?", [right]);
        Ok(FeedbackCount { right: count(true)?.unwrap_or(0), wrong: count(false)?.unwrap_or(0) })
    }
}

/// A stored report of any format, in today's.
struct Migrated(Report);

impl FromSql for Migrated {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let Json(stored) = Json::column_result(value)?;
        let report = migrate_report(stored).map_err(FromSqlError::other)?;
        serde_json::from_value(report).map(Self).map_err(FromSqlError::other)
    }
}

/// Every word that the list prints of an incident, and the names of its other alerts.
pub(super) fn search_text(record: &Record) -> String {
    let line = &record.line;
    let scope = [&line.service, &line.scope.environment, &line.scope.cluster, &line.scope.namespace];
    let mut parts: Vec<String> = scope.into_iter().flatten().chain(&record.names).cloned().collect();
    parts.push(line.title.clone());
    parts.extend(line.entity.iter().map(wording::entity));
    if let Some(finding) = &line.finding {
        let outcome = if finding.disputed { "disputed" } else { wording::outcome(finding.outcome) };
        parts.extend([finding.summary.clone(), outcome.to_owned()]);
        if let Some(cause) = &finding.cause {
            let (kind, confidence) = (wording::kind(cause.kind), wording::confidence(finding.confidence));
            parts.push(format!("{}: {kind}, {confidence} {}", wording::entity(&cause.entity), cause.detail));
            parts.extend(cause.service.clone());
        }
    }
    parts.extend(record.feedback.iter().map(|feedback| {
        format!("marked {} {}", if feedback.right { "right" } else { "wrong" }, feedback.note)
    }));
    parts.join(" ").to_lowercase()
}
