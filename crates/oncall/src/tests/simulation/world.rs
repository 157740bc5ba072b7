//! The handling of events: senders, people, jobs and crashes around the real engine.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    sync::{Arc, LazyLock, Mutex},
    task::{Context, Poll, Waker},
};

use inquest_auditor::Audited;
use inquest_core::{Alert, Scope, Subject};
use jiff::Timestamp;

use super::{
    chat::{Chat, Room},
    checks, damage,
    events::{Event, Fate, Luck},
};
use crate::{
    engine::{Committed, Done, Engine, Job, Look, Recount, deliver},
    journal::{Journal, Result},
    state::{Attempt, Record},
    tests::fixtures::{self, Answer, ROLL_BACK, START, secs},
    *,
};

pub const RULES: [&str; 5] = [
    "Errors service=gateway severity=critical",
    "Slow service=gateway severity=warning",
    "Errors service=checkout",
    "Lag service=billing",
    "Errors service=gateway env=staging",
];

const LONGEST_WATCHED_STEP: i64 = 20 * 3600;

pub static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    let limits = "concurrency = 2\nretention_days = 1\nfallback = 'pager'\nsecond_looks = ['15s']";
    fixtures::config(&format!("{limits}\nrecovery.give_up_after = '2m'\n{ROLL_BACK}"))
});

/// Each is a way to drive the engine wrongly that looks reasonable.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Bug {
    RecordBeforeSend,
    AcknowledgeBeforeCommit,
    RunAgainAfterCrash,
    ResendWithoutLooking,
}

pub enum Task {
    Look(Look),
    Act {
        incident: IncidentId,
        proposal: ProposalId,
        command: String,
        reopenings: u32,
    },
    Measure(IncidentId),
    Recount(Recount, Box<Published>),
    Deliver(BoxFuture<'static, Done>),
    /// Has ended, and waits for the journal.
    Record(Done),
}

pub struct World {
    /// By Inquest's clock.
    pub now: Timestamp,
    pub true_time: Timestamp,
    pub history: Vec<Event>,
    /// Webhooks that have yet to be acknowledged.
    pub wire: Vec<Alert>,
    pub tasks: Vec<Task>,
    /// Every proposal that people have been shown. A button can be pressed for ever.
    pub buttons: Vec<Proposal>,
    pub room: Arc<Mutex<Room>>,
    /// The journal's incidents after the last transaction, but for those that are unreadable or set aside.
    pub records: Vec<Record>,
    pub books: checks::Books,
    firing: [Option<Alert>; RULES.len()],
    engine: Engine,
    bug: Option<Bug>,
}

impl World {
    pub fn new(journal: Journal, bug: Option<Bug>) -> Self {
        let engine = Engine::new(journal, CONFIG.clone(), vec!["slack".into(), "pager".into()]);
        let (history, wire, tasks, buttons, room, records, books, firing) = Default::default();
        Self {
            now: START,
            true_time: START,
            history,
            wire,
            tasks,
            buttons,
            room,
            records,
            books,
            firing,
            engine,
            bug,
        }
    }

    pub fn journal(&self) -> &Journal {
        &self.engine.journal
    }

    /// Cheaper than a new one, whose statements would all be prepared again.
    pub fn into_empty_journal(self) -> Journal {
        for table in [
            "incidents",
            "alerts",
            "reports",
            "links",
            "merged",
            "sends",
            "set_aside",
            "marks",
            "ledger",
            "sqlite_sequence",
        ] {
            let sql = format!("DELETE FROM {table}");
            self.journal().connection().prepare_cached(&sql).unwrap().execute([]).unwrap();
        }
        self.engine.journal
    }

    pub fn next_deadline(&self) -> Option<i64> {
        let deadlines = self.records.iter().map(checks::without_routine_counts).flat_map(|record| {
            [record.look_at(), record.timer_at(), record.outbox.next().map(|(_, due, _)| due).min()]
        });
        let deadlines =
            deadlines.flatten().chain(damage::has_stranded_alerts(self.journal()).then_some(self.now));
        deadlines.min().map(|at| at.duration_since(self.now).as_secs().max(1))
    }

    fn pass(&mut self, seconds: i64) {
        self.now += secs(seconds);
        self.true_time += secs(seconds);
    }

    fn fire(&mut self, rule: usize) {
        self.pass(1);
        let alert = self.firing[rule].get_or_insert_with(|| fixtures::alert(RULES[rule], self.true_time));
        self.wire.push(alert.clone());
    }

    fn resolve(&mut self, rule: usize) {
        if let Some(alert) = self.firing[rule].take() {
            self.books.ended.push(alert.clone());
            self.wire.push(fixtures::resolved(&alert, self.true_time));
        }
    }

    pub fn step(&mut self, event: Event) -> Result<(), String> {
        self.history.push(event);
        match event {
            Event::Fire { rule } => self.fire(rule),
            Event::Resolve { rule } => self.resolve(rule),
            Event::Flap { rule } => {
                self.resolve(rule);
                self.fire(rule);
            }
            Event::Webhook { index, duplicate, fate } => {
                let alert = self.wire[index].clone();
                let accepted = self.commit(fate, |engine, now| engine.accept(&alert, now));
                if accepted.is_some() || self.bug == Some(Bug::AcknowledgeBeforeCommit) {
                    self.books.acknowledged(alert);
                    if !duplicate {
                        self.wire.remove(index);
                    }
                }
            }
            Event::Click { index, approve, by, fate } => {
                let shown = self.buttons[index].clone();
                if approve && by != "mallory" && checks::may_approve(self, &shown) {
                    self.books.approved.push((shown.id.clone(), shown.command.clone()));
                }
                self.commit(fate, |engine, now| engine.decide(&shown.id, approve, by, now));
            }
            Event::Work { index, luck, fate } => {
                let task = self.tasks.remove(index);
                let next = self.work(task, luck, fate);
                self.tasks.extend(next);
            }
            Event::Wait { seconds, fate } => {
                // A server that works sees a long wait go by. To any other it is a jump of the clock.
                let steps = if fate == Fate::Commits { 1 + seconds / LONGEST_WATCHED_STEP } else { 1 };
                for _ in 0..steps {
                    self.pass(seconds / steps);
                    self.commit(fate, |_, _| Ok(()));
                }
            }
            Event::Request { index, fate } => {
                let id = self.records[index].line.id;
                self.commit(fate, |engine, now| engine.request_look(id, "ana", now));
            }
            Event::SourceReturns { fate } => drop(self.commit(fate, Engine::source_returned)),
            Event::Crash => self.crash(),
            Event::Damage { index, row, byte } => {
                let id = self.records[index].line.id;
                damage::inflict(self.journal(), id, row, byte);
                self.books.damaged.push(id);
                self.records = checks::records(self.journal());
            }
            Event::ClockJumps { days } => {
                self.now += secs(days * 24 * 3600);
                self.books.clock_jumps.push(days);
            }
        }
        checks::promises(self)
    }

    /// Returns what is left of the task.
    fn work(&mut self, task: Task, luck: Luck, fate: Fate) -> Option<Task> {
        let done = match task {
            Task::Look(look) => {
                let (report, last) = (report(luck.answer, &look.subject), !luck.early);
                let done = Done::Reported { incident: look.incident, number: look.number, report, last };
                if luck.early {
                    let wanted = self.commit(fate, |engine, now| engine.finish(done.clone(), now));
                    return wanted.unwrap_or(fate == Fate::DiskFails).then_some(Task::Look(look));
                }
                done
            }
            Task::Act { incident, proposal, command, reopenings } => {
                self.books.ran.push((proposal, command, reopenings));
                Done::Ran { incident, run: Run { end: luck.end, detail: String::new(), at: self.now } }
            }
            Task::Measure(incident) => {
                Done::Measured { incident, recovery: fixtures::recovery(luck.recovery) }
            }
            Task::Recount(recount, report) => {
                let report = (!luck.early).then(|| fixtures::recounted(&report, recount.until).into());
                Done::Recounted { recount, report }
            }
            Task::Deliver(mut delivery) => {
                self.room.lock().unwrap().network = luck.network;
                let poll = delivery.as_mut().poll(&mut Context::from_waker(Waker::noop()));
                match poll {
                    Poll::Pending => return Some(Task::Deliver(delivery)),
                    Poll::Ready(done) => done,
                }
            }
            Task::Record(done) => {
                self.commit(fate, |engine, now| engine.finish(done.clone(), now));
                return (fate == Fate::DiskFails).then_some(Task::Record(done));
            }
        };
        Some(Task::Record(done))
    }

    /// The pages show a proposal as soon as it is in the journal.
    fn see_buttons(&mut self) {
        for proposal in self.records.iter().filter_map(|record| record.fixes.pending()) {
            if !self.buttons.iter().any(|shown| shown.id == proposal.id) {
                self.buttons.push(proposal.clone());
            }
        }
    }

    /// One turn of the journal's thread. Returns the reply, if its caller gets one.
    fn commit<T>(&mut self, fate: Fate, work: impl Fn(&mut Engine, Timestamp) -> Result<T>) -> Option<T> {
        let (now, mut reply) = (self.now, None);
        let committed = self.engine.transact(now, |engine| {
            reply = Some(work(engine, now)?);
            engine.advance(now)?;
            if fate == Fate::DiskFails {
                Err(std::io::Error::other("the disk is full").into())
            } else {
                Ok(())
            }
        });
        if let (Err(error), false) = (&committed, fate == Fate::DiskFails) {
            self.books.refused = Some(error.to_string());
        }
        let Committed { jobs, set_aside, .. } = committed.ok()?;
        for Damage { incident, .. } in set_aside {
            self.books.episodes_set_aside.extend(damage::episodes(&self.engine.journal, incident));
        }
        let records = checks::records(self.journal());
        let before = std::mem::replace(&mut self.records, records);
        self.books.note_removals(before, &self.records, &self.engine.journal, self.true_time);
        self.see_buttons();
        if fate == Fate::CrashAfterCommit {
            self.crash();
            return None;
        }
        jobs.into_iter().for_each(|job| self.start(job));
        reply
    }

    fn start(&mut self, job: Job) {
        let task = match job {
            Job::Look(look) => Task::Look(look),
            Job::Measure { incident, .. } => Task::Measure(incident),
            Job::Recount(recount, report) => Task::Recount(recount, report),
            Job::Act { incident, command, .. } => {
                let record = self.records.iter().find(|record| record.line.id == incident).unwrap();
                let proposal = record.fixes.proposals.last().unwrap().id.clone();
                Task::Act {
                    incident,
                    proposal,
                    command: command.to_string(),
                    reopenings: record.line.reopenings,
                }
            }
            Job::Deliver(letter) => {
                if self.bug == Some(Bug::RecordBeforeSend) {
                    let done = letter.done(Attempt::Sent(Sent { posted: None, check: Check::Confirmed }));
                    self.commit(Fate::Commits, |engine, now| engine.finish(done.clone(), now));
                }
                let name = if letter.to.channel == "slack" { "slack" } else { "pager" };
                let (chat, now) = (Chat { name, room: self.room.clone() }, self.now);
                let uncertain = letter.uncertain && self.bug != Some(Bug::ResendWithoutLooking);
                Task::Deliver(Box::pin(async move {
                    letter.done(deliver(&chat, &letter.message, uncertain, now).await)
                }))
            }
        };
        self.tasks.push(task);
    }

    /// The engine keeps nothing between transactions, so all that dies is the tasks.
    fn crash(&mut self) {
        self.tasks.clear();
        for record in self.records.iter_mut().filter(|_| self.bug == Some(Bug::RunAgainAfterCrash)) {
            if let Some(Proposal { id, command, .. }) = record.fixes.last_in(ProposalState::Running).cloned()
            {
                self.tasks.push(Task::Act {
                    incident: record.line.id,
                    proposal: id,
                    command,
                    reopenings: record.line.reopenings,
                });
            }
        }
        self.commit(Fate::Commits, |engine, now| engine.resume(now));
    }
}

/// Audited once for each answer and scope, since auditing would be most of a seed's cost.
fn report(answer: Answer, subject: &Subject) -> Arc<Audited> {
    thread_local!(static REPORTS: RefCell<BTreeMap<(Answer, Scope), Arc<Audited>>> = RefCell::default());
    REPORTS.with_borrow_mut(|reports| {
        let subject = || Subject { scope: subject.scope.clone(), ..Subject::default() };
        let entry = reports.entry((answer, subject().scope));
        entry.or_insert_with(|| Arc::new(fixtures::report(answer, &subject()))).clone()
    })
}
