//! The promises, checked against what senders, people and the chat service saw for themselves.

use std::collections::BTreeMap;

use inquest_core::{Alert, AlertStatus, Checked, RecoveryState, Verdict};
use jiff::Timestamp;

use super::{
    chat::{Post, Room},
    damage,
    world::{CONFIG, Task, World},
};
use crate::{journal::Journal, state::Record, *};

macro_rules! require {
    ($holds:expr, $($complaint:tt)*) => {
        if !$holds {
            return Err(format!($($complaint)*));
        }
    };
}

/// Kept outside the journal, so that they can contradict it.
#[derive(Default)]
pub struct Books {
    /// Episodes that their sender has ended, whether or not we have heard.
    pub ended: Vec<Alert>,
    /// Clicks by an allowed person, in time, while the alert fired: the proposal and what it showed.
    pub approved: Vec<(ProposalId, String)>,
    /// With how often the incident had reopened by then.
    pub ran: Vec<(ProposalId, String, u32)>,
    pub damaged: Vec<IncidentId>,
    pub episodes_set_aside: Vec<damage::Episode>,
    pub clock_jumps: Vec<i64>,
    /// Why a transaction failed on a working disk.
    pub refused: Option<String>,
    /// The true time at which each incident was last heard of.
    heard_at: BTreeMap<IncidentId, Timestamp>,
    /// Firing alerts that got a 2xx, and their incident once it is known.
    accepted: Vec<(Alert, Option<IncidentId>)>,
    cleaned_up: Vec<IncidentId>,
    cleaned_too_soon: Option<IncidentId>,
    merged: bool,
    set_aside: bool,
}

impl Books {
    pub fn acknowledged(&mut self, alert: Alert) {
        if alert.status == AlertStatus::Firing && !self.accepted.iter().any(|(known, _)| *known == alert) {
            self.accepted.push((alert, None));
        }
    }

    pub fn note_removals(
        &mut self,
        before: Vec<Record>,
        after: &[Record],
        journal: &Journal,
        true_time: Timestamp,
    ) {
        for new in after {
            if !before.iter().any(|old| (old.line.id, old.heard_at) == (new.line.id, new.heard_at)) {
                self.heard_at.insert(new.line.id, true_time);
            }
        }
        for gone in before.iter().filter(|old| !after.iter().any(|new| new.line.id == old.line.id)) {
            if journal.current_id(gone.line.id).unwrap() != gone.line.id {
                self.merged = true;
            } else if self.damaged.contains(&gone.line.id) && journal.is_set_aside(gone.line.id).unwrap() {
                self.set_aside = true;
            } else if gone.line.finding.is_some()
                && true_time >= self.heard_at[&gone.line.id] + CONFIG.retention()
            {
                self.cleaned_up.push(gone.line.id);
            } else {
                self.cleaned_too_soon = Some(gone.line.id);
            }
        }
    }
}

/// One that cannot be read is left out, and [`Books::note_removals`] asks why it has gone.
pub fn records(journal: &Journal) -> Vec<Record> {
    let sql = "SELECT record FROM incidents WHERE id NOT IN (SELECT incident FROM set_aside)";
    let mut select = journal.connection().prepare_cached(sql).unwrap();
    let parse = |row: &rusqlite::Row| Ok(serde_json::from_str(row.get_ref(0)?.as_str()?).ok());
    select.query_map([], parse).unwrap().filter_map(Result::unwrap).collect()
}

pub fn may_approve(world: &World, shown: &Proposal) -> bool {
    let firing =
        |record: &Record| Some(record.line.id) == shown.id.incident() && record.line.firing_count > 0;
    world.now < shown.expires_at && world.records.iter().any(firing)
}

pub fn promises(world: &mut World) -> Result<(), String> {
    require!(world.books.refused.is_none(), "a working disk refused work: {:?}", world.books.refused);
    alerts(world)?;
    actions(world)?;
    let room = world.room.lock().unwrap();
    for record in &world.records {
        work(world, record)?;
        receipts(record, &room.posts)?;
        thread(record)?;
    }
    // A step adds at most one post.
    room.posts.last().map_or(Ok(()), |post| published(post, &room))
}

fn alerts(world: &mut World) -> Result<(), String> {
    require!(
        world.books.cleaned_too_soon.is_none(),
        "clean-up took, or damage was blamed on, {:?}",
        world.books.cleaned_too_soon
    );
    let mut accepted = std::mem::take(&mut world.books.accepted);
    let is_damaged = |id| world.books.damaged.contains(&id);
    let is_gone = |id| {
        world.books.cleaned_up.contains(&id) || is_damaged(id) && !damage::is_stored(world.journal(), id)
    };
    accepted.retain(|(_, incident)| !incident.is_some_and(is_gone));
    for (alert, incident) in &mut accepted {
        let episode = world.journal().episode(alert).unwrap();
        *incident = episode.as_ref().and_then(|episode| episode.incident);
        let open = episode.is_some_and(|episode| episode.closed_at.is_none());
        let Some(record) = world.records.iter().find(|record| Some(record.line.id) == *incident) else {
            let Some(id) = incident.filter(|id| is_damaged(*id)) else {
                return Err(format!("an accepted alert is lost: {}", alert.fingerprint));
            };
            let journal = world.journal();
            let is_left = open && journal.is_set_aside(id).unwrap() && !damage::has_stranded_alerts(journal);
            require!(
                !is_left || damage::may_stay_behind(journal, alert, id, &world.books.episodes_set_aside),
                "{} is left in {id}",
                alert.fingerprint
            );
            continue;
        };
        require!(record.line.scope == alert.scope, "{} is in another scope's incident", alert.fingerprint);
        require!(open || world.books.ended.contains(alert), "{} was closed while firing", alert.fingerprint);
        require!(
            !open || record.line.state == State::Firing,
            "{} fires in a closed incident",
            alert.fingerprint
        );
    }
    world.books.accepted = accepted;
    Ok(())
}

fn actions(world: &World) -> Result<(), String> {
    let Some((last, earlier)) = world.books.ran.split_last() else { return Ok(()) };
    let (proposal, command, reopenings) = last;
    let shown = (proposal.clone(), command.clone());
    require!(world.books.approved.contains(&shown), "{last:?} ran without approval");
    let same = |run: &(ProposalId, String, u32)| {
        run.0 == *proposal || (run.0.incident(), &run.1, run.2) == (proposal.incident(), command, *reopenings)
    };
    require!(!earlier.iter().any(same), "{last:?} ran twice");
    Ok(())
}

fn work(world: &World, record: &Record) -> Result<(), String> {
    let id = record.line.id;
    let pending = record.looks.running || record.look_at().is_some();
    require!(record.line.finding.is_some() || pending, "incident {id} has no answer and no work pending");
    require!(!record.is_busy() || !world.tasks.is_empty(), "incident {id} waits for a job that nobody has");
    let looks = world
        .tasks
        .iter()
        .filter(|task| matches!(task, Task::Look(look) if !world.books.damaged.contains(&look.incident)))
        .count();
    require!(looks <= CONFIG.concurrency, "{looks} looks at once");
    for proposal in &record.fixes.proposals {
        let expired_early = proposal.state == ProposalState::Expired && world.now < proposal.expires_at;
        let was_set_back = world.books.clock_jumps.iter().any(|days| *days < 0);
        require!(!expired_early || was_set_back, "another's timer expired {}", proposal.id);
        let recovered = proposal.recovery.as_ref().is_some_and(|it| it.state == RecoveryState::Recovered);
        require!(!recovered || proposal.run.is_some(), "{} recovered without a run", proposal.id);
    }
    let items = record.outbox.items.iter().map(|item| &item.receipt);
    let reminders =
        items.filter(|it| it.note == Some(NoteKind::Reminder) && it.to.channel == "slack").count();
    let proposals = world.buttons.iter().filter(|shown| shown.id.incident() == Some(id)).count();
    require!(reminders <= proposals, "incident {id} has too many reminders");
    Ok(())
}

/// However often it flaps, its thread is short, and ends with the truth.
fn thread(record: &Record) -> Result<(), String> {
    let in_slack = record.outbox.items.iter().filter(|item| item.receipt.to.channel == "slack");
    let notes = in_slack.filter_map(|item| item.receipt.note);
    let states: Vec<_> =
        notes.filter(|kind| matches!(kind, NoteKind::Resolved | NoteKind::Reopened)).collect();
    let id = record.line.id;
    require!(states.windows(2).all(|pair| pair[0] != pair[1]), "incident {id} repeats itself: {states:?}");
    let is_over = record.line.state == State::Resolved && record.flapping.tell_end_at.is_none();
    let told_over = states.last().map(|kind| *kind == NoteKind::Resolved);
    require!(told_over.is_none_or(|told| told == is_over), "incident {id} ends with {states:?}");
    Ok(())
}

fn receipts(record: &Record, posts: &[Post]) -> Result<(), String> {
    for item in &record.outbox.items {
        if matches!(item.receipt.state, Delivery::Confirmed | Delivery::Unverified) {
            let must_be_current = item.note.is_none() && item.posted.is_some();
            let has = posts.iter().any(|post| {
                post.incident.line.id == record.line.id
                    && post.channel == item.receipt.to.channel
                    && post.note == item.note
                    && (!must_be_current || post.incident.line == record.line)
            });
            require!(has, "marked delivered, but the channel lacks it: {:?}", item.receipt);
        }
    }
    Ok(())
}

fn published(post: &Post, room: &Room) -> Result<(), String> {
    let copies = room.posts.iter().filter(|other| other.id == post.id).count();
    let could_know = post.channel == "slack" && !room.sent_blind.contains(&post.id);
    require!(!could_know || copies == 1, "{} was posted twice", post.id);
    let Some(report) = &post.incident.report else { return Ok(()) };
    let proven = report.claims.iter().all(|claim| claim.verdict == Verdict::Supported);
    require!(report.checked != Checked::Nothing, "{} holds an unaudited report", post.id);
    require!(proven || (report.cause().is_none() && report.actions.is_empty()), "{} acts on a lie", post.id);
    require!(report.subject.scope == post.incident.line.scope, "{} holds another's report", post.id);
    Ok(())
}

/// An alert that goes on firing is counted for a day, which is not work left over.
pub fn without_routine_counts(record: &Record) -> Record {
    let mut record = record.clone();
    if record.line.state == State::Firing {
        record.recounts.start_over(None);
    }
    record
}

/// After healing.
pub fn finished(world: &World, healed_at: Timestamp) -> Result<(), String> {
    let took = world.true_time.duration_since(healed_at);
    require!(took.as_hours() < 24, "work was left waiting for {took:#}");
    for record in &world.records {
        let id = record.line.id;
        require!(
            without_routine_counts(record).is_settled() && record.line.finding.is_some(),
            "incident {id} is unfinished"
        );
        require!(record.line.activity == Activity::Idle, "incident {id} says {:?}", record.line.activity);
        require!(!record.outbox.items.is_empty(), "nobody was told of incident {id}");
        for item in record.outbox.items.iter().filter(|item| item.receipt.state == Delivery::Failed) {
            let tried_for = item.receipt.at.duration_since(item.since);
            require!(tried_for.as_hours() >= 24, "incident {id} gave up on a message after {tried_for:#}");
        }
    }
    world.journal().verify(None).unwrap().map(drop).map_err(|error| error.to_string())
}

/// What the seeds must reach between them, if their passing is to mean anything.
pub fn situations(world: &World) -> [(&'static str, bool); 14] {
    let room = world.room.lock().unwrap();
    let told = |words| {
        room.posts.iter().any(|post| post.note.as_ref().is_some_and(|note| note.text.contains(words)))
    };
    [
        ("an action ran", !world.books.ran.is_empty()),
        ("a crash in mid-run", told("stopped while it was running")),
        ("a recovery", told("Recovered")),
        ("a reminder", told("Nobody has answered")),
        ("a count", world.records.iter().any(|record| has_count(world, record))),
        ("a merge", world.books.merged),
        ("a clean-up", !world.books.cleaned_up.is_empty()),
        ("an incident set aside", world.books.set_aside),
        ("the clock set forward", world.books.clock_jumps.contains(&40)),
        ("the clock set back", world.books.clock_jumps.contains(&-40)),
        ("a reopening", told("fired again")),
        ("flapping", world.records.iter().any(|record| record.line.reopenings >= 3)),
        ("our own message found", room.found),
        ("the fallback", room.posts.iter().any(|post| post.channel == "pager")),
    ]
}

fn has_count(world: &World, record: &Record) -> bool {
    world
        .journal()
        .report(record.line.id)
        .is_ok_and(|report| report.is_some_and(|it| it.impact.as_of.is_some()))
}
