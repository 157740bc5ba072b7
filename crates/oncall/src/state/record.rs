//! Everything kept about one incident but its alerts and its report.

use std::collections::{BTreeMap, BTreeSet};

use inquest_core::{Alert, OWN_SERVICE, Outcome, Report, format, wording};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Fixes, Flapping, Looks, Outbox, Recounts, flapping::FLAPPING_FROM};
use crate::{
    Activity, Cause, Feedback, Finding, IncidentId, Line, Note, NoteKind, ProposalState, Severity, State,
    Withdrawal,
};

/// Bounds what one incident takes to read. A larger storm goes on in another.
const MAX_ALERTS: u32 = 10_000;
/// Of the names that an incident can be found by, and of the characters in each.
const MAX_NAMES: usize = 200;
const MAX_NAME_CHARS: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub line: Line,
    /// The row of the alert that is investigated: the first of the most severe.
    pub lead: i64,
    /// When a sender last spoke of it, or it last changed. Retention counts from here.
    pub heard_at: Timestamp,
    pub looks: Looks,
    pub fixes: Fixes,
    pub outbox: Outbox,
    #[serde(default)]
    pub flapping: Flapping,
    #[serde(default)]
    pub recounts: Recounts,
    /// Counts the reports published.
    #[serde(default)]
    pub report_revision: u32,
    pub feedback: Option<Feedback>,
    /// The conclusion that stood when the feedback was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judged: Option<Finding>,
    /// The names of its alerts and their entities, for search.
    #[serde(default)]
    pub names: BTreeSet<String>,
    /// The sender's groups whose cut alerts hold it open, each until when.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub cut_groups: BTreeMap<String, Timestamp>,
}

impl Record {
    /// An incident of one alert, stored in row `lead`.
    pub fn open(id: IncidentId, alert: &Alert, lead: i64, now: Timestamp) -> Self {
        let line = Line {
            id,
            state: State::Firing,
            title: alert.name.clone(),
            entity: alert.entities.first().cloned(),
            service: alert.service().map(str::to_owned),
            scope: alert.scope.clone(),
            severity: Severity::of(alert),
            started_at: alert.starts_at,
            opened_at: now,
            resolved_at: None,
            reopenings: 0,
            alert_count: 1,
            firing_count: 1,
            activity: Activity::Queued,
            finding: None,
            asked_by: None,
            revision: 0,
        };
        let (fixes, outbox, flapping, recounts, names, cut_groups) = Default::default();
        let mut record = Self {
            line,
            lead,
            heard_at: now,
            looks: Looks::first(now),
            fixes,
            outbox,
            flapping,
            recounts,
            report_revision: 0,
            feedback: None,
            judged: None,
            names,
            cut_groups,
        };
        record.add_names_of(alert);
        record
    }

    pub fn add_names_of(&mut self, alert: &Alert) {
        let names = [&alert.name].into_iter().chain(alert.entities.iter().map(|entity| &entity.name));
        self.add_names(names.map(|name| format::clip(name, MAX_NAME_CHARS)));
    }

    fn add_names(&mut self, names: impl IntoIterator<Item = String>) {
        for name in names {
            if self.names.len() < MAX_NAMES {
                self.names.insert(name);
            }
        }
    }

    /// Takes in the alerts of an incident that nobody has been told of. Returns whether they are news,
    /// and not just more of the same.
    pub fn absorb(&mut self, other: Self, now: Timestamp) -> bool {
        let (line, joined) = (&mut self.line, other.line);
        let worse = joined.severity < line.severity;
        let is_news = worse || joined.title != line.title || joined.grouped_by() != line.grouped_by();
        line.alert_count += joined.alert_count;
        line.firing_count += joined.firing_count;
        line.started_at = line.started_at.min(joined.started_at);
        if worse {
            (line.title, line.service, line.severity) = (joined.title, joined.service, joined.severity);
            (line.entity, line.scope) = (joined.entity, joined.scope);
            self.lead = other.lead;
        }
        self.add_names(other.names);
        self.cut_groups.extend(other.cut_groups);
        self.take_routes(other.outbox, now);
        is_news
    }

    /// While it flaps, its end is news only once it has lasted for `reopen_within`.
    pub fn resolve(&mut self, at: Timestamp, reopen_within: SignedDuration, now: Timestamp) {
        self.line.state = State::Resolved;
        self.line.resolved_at = Some(at);
        self.fixes.withdraw(Withdrawal::Resolved);
        self.flapping.tell_end_at = Some(if self.is_flapping() { now + reopen_within } else { now });
        self.tell_end(now);
    }

    /// Tells people that it has resolved, if the time for that has come.
    pub fn tell_end(&mut self, now: Timestamp) {
        if self.flapping.tell_end_at.take_if(|at| *at <= now).is_some()
            && let Some(at) = self.line.resolved_at
        {
            let resolved = format!("The alert resolved at {}.", format::clock(at));
            let text = self.line.still_to_do().iter().fold(resolved, |text, rest| format!("{text} {rest}"));
            self.tell(NoteKind::Resolved, text, now);
        }
    }

    /// Makes a resolved incident about the one alert of `firing`, and has that investigated.
    pub fn reopen(&mut self, firing: Self, look_gap: SignedDuration, now: Timestamp) {
        let Line { id, opened_at, reopenings, alert_count, revision, .. } = self.line;
        self.line = Line {
            id,
            opened_at,
            reopenings: reopenings + 1,
            alert_count: alert_count + 1,
            finding: self.line.finding.take(),
            revision,
            ..firing.line
        };
        self.lead = firing.lead;
        self.flapping.reopened_at = Some(now);
        self.add_names(firing.names);
        // The report that stands is about the earlier firing, and must not count the calm between the two.
        self.recounts.start_over(None);
        self.fixes.reopen();
        self.looks
            .again_for_new_firing(if self.is_flapping() { look_gap } else { SignedDuration::ZERO }, now);
        if self.flapping.tell_end_at.take().is_none() {
            let mut text = format!("The alert fired again at {}.", format::clock(self.line.started_at));
            if self.is_flapping() {
                text +=
                    " It is flapping, so you will not be told of each firing, only when it stays resolved.";
            }
            self.tell(NoteKind::Reopened, text, now);
        }
        self.take_routes(firing.outbox, now);
    }

    fn take_routes(&mut self, from: Outbox, now: Timestamp) {
        for rule in from.routes {
            self.outbox.route(rule, from.destinations.clone(), now);
        }
    }

    fn is_flapping(&self) -> bool {
        self.line.reopenings >= FLAPPING_FROM
    }

    /// Whether to tell people of this conclusion or command. While it flaps, they hear of each only once.
    pub fn is_news(&mut self, what: String) -> bool {
        !self.is_flapping() || self.flapping.told.insert(what)
    }

    /// The clock was set back, and what waits must not wait that much longer.
    pub fn set_back(&mut self, by: SignedDuration) {
        self.looks.set_back(by);
        self.fixes.set_back(by);
        self.recounts.set_back(by);
        self.outbox.set_back(by);
        self.cut_groups.values_mut().chain(&mut self.flapping.tell_end_at).for_each(|at| *at -= by);
    }

    /// Takes a report's headline. Returns the sentence for people, if the conclusion is new.
    pub fn conclude(&mut self, report: &Report, now: Timestamp) -> Option<String> {
        let finding = Finding {
            outcome: report.outcome,
            summary: report.summary.clone(),
            confidence: report.confidence,
            cause: report.cause().map(|cause| Cause {
                entity: cause.entity.clone(),
                service: cause.service.clone(),
                kind: cause.kind,
                detail: cause.detail.clone(),
            }),
            disputed: report.disputed,
            groundedness: report.groundedness,
            checked: report.checked,
            at: now,
            late: self.line.state == State::Resolved && self.line.asked_by.is_none(),
        };
        // Wording and figures differ from one look to the next. Only these make another conclusion.
        let gist = |of: &Finding| {
            (of.outcome, of.disputed, of.cause.as_ref().map(|cause| (cause.entity.clone(), cause.kind)))
        };
        let (new, late) = (gist(&finding), finding.late);
        let mut sentences = match self.line.finding.replace(finding) {
            None => Vec::new(),
            Some(earlier) if gist(&earlier) == new => return None,
            Some(_) => vec!["The conclusion has changed.".to_owned()],
        };
        if !self.is_news(format!("{new:?}")) {
            return None;
        }
        sentences.push(if report.disputed { wording::DISPUTED } else { &report.summary }.to_owned());
        let sides =
            wording::sides(report).map(|(who, whom)| format!("{who} names {}.", wording::suspect(whom)));
        sentences.extend(sides.chain(late.then(|| wording::LATE.to_owned())));
        Some(sentences.join(" "))
    }

    pub fn tell(&mut self, kind: NoteKind, text: String, now: Timestamp) {
        self.outbox.tell(&Note { kind, text }, now);
    }

    /// Marks a change that people can see.
    pub fn touch(&mut self, now: Timestamp) {
        self.heard_at = now;
        self.line.revision += 1;
        self.line.activity = self.activity();
        self.outbox.refresh(now);
    }

    fn activity(&self) -> Activity {
        match self.fixes.state() {
            Some(ProposalState::Pending) => Activity::AwaitingApproval,
            Some(ProposalState::Running) => Activity::Acting,
            Some(ProposalState::Verifying) => Activity::Verifying,
            _ if self.looks.running => Activity::Investigating,
            _ if self.line.finding.is_none() => Activity::Queued,
            _ if self.look_at().is_some() => Activity::LookingAgain,
            _ => Activity::Idle,
        }
    }

    /// Every incident gets one report. It gets more while it fires or a person asks, with no fix under way.
    pub fn look_at(&self) -> Option<Timestamp> {
        let open = (self.line.state == State::Firing || self.looks.requested) && !self.fixes.is_acting();
        self.looks.due.filter(|_| !self.looks.running && (open || self.line.finding.is_none()))
    }

    /// When its last look began, if that lacked a source and only the source's return would bring another.
    pub fn blind_since(&self) -> Option<Timestamp> {
        let outcome = self.line.finding.as_ref()?.outcome;
        let was_blind = outcome == Outcome::CannotMeasure || self.looks.lacked_source;
        let is_waiting = self.line.state == State::Firing && !self.looks.running && self.looks.due.is_none();
        (was_blind && is_waiting).then_some(self.looks.began_at)
    }

    /// A fix is judged against the report that it was approved on.
    pub fn is_report_pinned(&self) -> bool {
        self.fixes.is_acting() || self.fixes.has_recovered()
    }

    pub fn can_look_again(&self) -> bool {
        let is_coming = self.looks.running || self.looks.requested || self.line.finding.is_none();
        !is_coming && !self.is_report_pinned()
    }

    pub fn timer_at(&self) -> Option<Timestamp> {
        [self.outbox.announce_at, self.fixes.timer(), self.recounts.timer(), self.flapping.tell_end_at]
            .into_iter()
            .flatten()
            .chain(self.cut_groups.values().copied())
            .min()
    }

    /// Whether some job of it is under way, and would be cut off by a crash.
    pub fn is_busy(&self) -> bool {
        self.looks.running
            || self.fixes.measuring
            || self.recounts.running
            || self.fixes.state() == Some(ProposalState::Running)
            || self.outbox.sending().next().is_some()
    }

    /// Whether nothing more will happen unless an alert or a person comes.
    pub fn is_settled(&self) -> bool {
        !self.is_busy() && self.look_at().or(self.timer_at()).or(self.outbox.waiting().next()).is_none()
    }

    pub fn takes_alerts(&self) -> bool {
        self.line.state == State::Firing && self.has_room()
    }

    pub fn has_room(&self) -> bool {
        self.line.alert_count < MAX_ALERTS
    }

    pub fn may_merge(&self) -> bool {
        self.line.state == State::Firing && !self.outbox.announced
    }

    pub fn is_about_inquest(&self) -> bool {
        self.line.service.as_deref() == Some(OWN_SERVICE)
    }
}
