//! The engine on real SQL, with the clock and every job in the test's hands.

use std::collections::VecDeque;

use inquest_core::{Alert, RecoveryState};
use jiff::Timestamp;

use super::fixtures::{self, Answer, START, secs};
use crate::{
    engine::{Done, Engine, Job, Letter, Look, Recount},
    journal::{Journal, Result},
    state::Attempt,
    *,
};

pub struct Desk {
    pub engine: Engine,
    pub now: Timestamp,
    pub looks: VecDeque<Look>,
    pub letters: VecDeque<Letter>,
    pub commands: Vec<String>,
    pub measuring: Option<IncidentId>,
    pub recounts: VecDeque<(Recount, Box<Published>)>,
}

impl Desk {
    pub fn new(config: &str) -> Self {
        Self::on(Journal::in_memory(), config, START)
    }

    pub fn on(journal: Journal, config: &str, now: Timestamp) -> Self {
        let config = fixtures::config(config);
        let channels = ["slack".to_owned()].into_iter().chain(config.fallback.clone().map(|to| to.channel));
        let channels: Vec<_> = channels.collect();
        config.check(&channels).unwrap();
        let (looks, letters, commands, recounts) = Default::default();
        let engine = Engine::new(journal, config, channels);
        let mut desk = Self { engine, now, looks, letters, commands, measuring: None, recounts };
        desk.commit(|engine, now| engine.resume(now));
        desk
    }

    pub fn restart(self, config: &str) -> Self {
        Self::on(self.engine.journal, config, self.now)
    }

    pub fn commit<T>(&mut self, work: impl Fn(&mut Engine, Timestamp) -> Result<T>) -> T {
        let (now, mut value) = (self.now, None);
        let committed = self.engine.transact(now, |engine| {
            value = Some(work(engine, now)?);
            engine.advance(now)
        });
        for job in committed.unwrap().jobs {
            match job {
                Job::Look(look) => self.looks.push_back(look),
                Job::Deliver(letter) => self.letters.push_back(letter),
                Job::Act { command, .. } => self.commands.push(command.to_string()),
                Job::Recount(recount, report) => self.recounts.push_back((recount, report)),
                Job::Measure { incident, .. } => self.measuring = Some(incident),
            }
        }
        value.unwrap()
    }

    pub fn wait(&mut self, seconds: i64) {
        self.now += secs(seconds);
        self.commit(|_, _| Ok(()));
    }

    /// An hour at a time, since a long step would be taken for a jump of the clock.
    pub fn wait_days(&mut self, days: i64) {
        (0..days * 24).for_each(|_| self.wait(3600));
    }

    pub fn resolve(&mut self, alert: &Alert) {
        self.accept(&fixtures::resolved(alert, self.now));
    }

    pub fn sql(&self, statements: &str) {
        self.engine.journal.connection().execute_batch(statements).unwrap();
    }

    pub fn accept(&mut self, alert: &Alert) -> Accepted {
        self.commit(|engine, now| engine.accept(alert, now))
    }

    pub fn fire(&mut self, words: &str) -> IncidentId {
        self.accept(&fixtures::alert(words, self.now)).incident.unwrap()
    }

    pub fn finish(&mut self, done: Done) -> bool {
        self.commit(|engine, now| engine.finish(done.clone(), now))
    }

    /// Ends the oldest look.
    pub fn answer(&mut self, answer: Answer) {
        let look = self.looks.pop_front().expect("a look is running");
        self.finish(look.reported(fixtures::report(answer, &look.subject), true));
    }

    pub fn answer_early(&mut self, answer: Answer) -> bool {
        let look = &self.looks[0];
        self.finish(look.reported(fixtures::report(answer, &look.subject), false))
    }

    pub fn approve(&mut self, id: IncidentId, by: &str) -> Result<Proposal, Refusal> {
        let proposal = self.get(id).proposals.pop().expect("there is a proposal");
        self.commit(|engine, now| engine.decide(&proposal.id, true, by, now))
    }

    pub fn ran(&mut self, incident: IncidentId, end: RunEnd) {
        self.finish(Done::Ran { incident, run: Run { end, detail: "output".into(), at: self.now } });
    }

    pub fn measured(&mut self, state: RecoveryState) {
        let incident = self.measuring.take().expect("a measurement is running");
        self.finish(Done::Measured { incident, recovery: fixtures::recovery(state) });
    }

    /// Ends the oldest count.
    pub fn recounted(&mut self) {
        let (recount, report) = self.recounts.pop_front().expect("a count is running");
        let report = Some(fixtures::recounted(&report, recount.until).into());
        self.finish(Done::Recounted { recount, report });
    }

    /// Ends the oldest attempt, and returns its letter.
    pub fn attempt(&mut self, outcome: Result<Check, SendError>) -> Letter {
        let letter = self.letters.pop_front().expect("a message is on its way");
        let posted = Some(Posted { place: letter.to.to_string(), id: letter.message.id.clone() });
        let attempt = outcome.map_or_else(Attempt::Failed, |check| Attempt::Sent(Sent { posted, check }));
        self.finish(letter.done(attempt));
        letter
    }

    /// Delivers all that is waiting, and returns the text of the notes.
    pub fn deliver(&mut self) -> Vec<String> {
        let mut notes = Vec::new();
        self.wait(2);
        while !self.letters.is_empty() {
            if let Body::Note { note, .. } = self.attempt(Ok(Check::Confirmed)).message.body {
                notes.push(note.text);
            }
            if self.letters.is_empty() {
                self.wait(2);
            }
        }
        notes
    }

    pub fn get(&self, id: IncidentId) -> Incident {
        let journal = &self.engine.journal;
        let record = journal.record(journal.current_id(id).unwrap()).unwrap().expect("the incident exists");
        journal.incident(&record, u32::MAX).unwrap()
    }

    pub fn lines(&self) -> Vec<Line> {
        self.engine.journal.page(&Filter { limit: 1000, ..Filter::default() }).unwrap().lines
    }
}
