//! The promises, checked against what senders, people and the chat service saw for themselves.

use inquest_core::{Alert, AlertStatus, Checked, RecoveryState, Verdict};
use jiff::Timestamp;

use super::{
    chat::{Post, Room},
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
    pub ran: Vec<(ProposalId, String)>,
    /// Firing alerts that got a 2xx, and their incident once it is known.
    accepted: Vec<(Alert, Option<IncidentId>)>,
    cleaned_up: Vec<IncidentId>,
    cleaned_too_soon: Option<IncidentId>,
    merged: bool,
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
        now: Timestamp,
    ) {
        for gone in before.iter().filter(|old| !after.iter().any(|new| new.line.id == old.line.id)) {
            if journal.current_id(gone.line.id).unwrap() != gone.line.id {
                self.merged = true;
            } else if gone.line.finding.is_some() && now >= gone.heard_at + CONFIG.retention() {
                self.cleaned_up.push(gone.line.id);
            } else {
                self.cleaned_too_soon = Some(gone.line.id);
            }
        }
    }
}

pub fn records(journal: &Journal) -> Vec<Record> {
    let mut select = journal.connection().prepare_cached("SELECT record FROM incidents").unwrap();
    let parse = |row: &rusqlite::Row| Ok(serde_json::from_str(row.get_ref(0)?.as_str()?).unwrap());
    select.query_map([], parse).unwrap().map(Result::unwrap).collect()
}

pub fn may_approve(world: &World, shown: &Proposal) -> bool {
    let firing =
        |record: &Record| Some(record.line.id) == shown.id.incident() && record.line.firing_count > 0;
    world.now < shown.expires_at && world.records.iter().any(firing)
}

pub fn promises(world: &mut World) -> Result<(), String> {
    alerts(world)?;
    actions(world)?;
    let room = world.room.lock().unwrap();
    for record in &world.records {
        work(world, record)?;
        receipts(record, &room.posts)?;
    }
    // A step adds at most one post.
    room.posts.last().map_or(Ok(()), |post| published(post, &room))
}

fn alerts(world: &mut World) -> Result<(), String> {
    require!(world.books.cleaned_too_soon.is_none(), "clean-up took {:?}", world.books.cleaned_too_soon);
    let mut accepted = std::mem::take(&mut world.books.accepted);
    accepted.retain(|(_, incident)| !incident.is_some_and(|id| world.books.cleaned_up.contains(&id)));
    for (alert, incident) in &mut accepted {
        let episode = world.journal().episode(alert).unwrap();
        *incident = episode.as_ref().and_then(|episode| episode.incident);
        let Some(record) = world.records.iter().find(|record| Some(record.line.id) == *incident) else {
            return Err(format!("an accepted alert is lost: {}", alert.fingerprint));
        };
        require!(record.line.scope == alert.scope, "{} is in another scope's incident", alert.fingerprint);
        let open = episode.is_some_and(|episode| episode.closed_at.is_none());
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
    require!(world.books.approved.contains(last), "{last:?} ran without approval");
    let same = |run: &(ProposalId, String)| run.0.incident() == last.0.incident() && run.1 == last.1;
    require!(!earlier.iter().any(same), "{last:?} ran twice");
    Ok(())
}

fn work(world: &World, record: &Record) -> Result<(), String> {
    let id = record.line.id;
    let pending = record.looks.running || record.look_at().is_some();
    require!(record.line.finding.is_some() || pending, "incident {id} has no answer and no work pending");
    require!(!record.is_busy() || !world.tasks.is_empty(), "incident {id} waits for a job that nobody has");
    let looks = world.tasks.iter().filter(|task| matches!(task, Task::Look(_))).count();
    require!(looks <= CONFIG.concurrency, "{looks} looks at once");
    for proposal in &record.fixes.proposals {
        let expired_early = proposal.state == ProposalState::Expired && world.now < proposal.expires_at;
        require!(!expired_early, "another's timer expired {}", proposal.id);
        let recovered = proposal.recovery.as_ref().is_some_and(|it| it.state == RecoveryState::Recovered);
        require!(!recovered || proposal.run.is_some(), "{} recovered without a run", proposal.id);
    }
    let items = record.outbox.items.iter().map(|item| &item.receipt);
    let reminders =
        items.filter(|it| it.note == Some(NoteKind::Reminder) && it.to.channel == "slack").count();
    require!(reminders <= record.fixes.proposals.len(), "incident {id} has too many reminders");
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

/// After healing.
pub fn finished(world: &World) -> Result<(), String> {
    for record in &world.records {
        let id = record.line.id;
        require!(record.is_settled() && record.line.finding.is_some(), "incident {id} is unfinished");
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
pub fn situations(world: &World) -> [(&'static str, bool); 8] {
    let room = world.room.lock().unwrap();
    let told = |words| {
        room.posts.iter().any(|post| post.note.as_ref().is_some_and(|note| note.text.contains(words)))
    };
    [
        ("an action ran", !world.books.ran.is_empty()),
        ("a crash in mid-run", told("stopped while it was running")),
        ("a recovery", told("Recovered")),
        ("a reminder", told("Nobody has answered")),
        ("a merge", world.books.merged),
        ("a clean-up", !world.books.cleaned_up.is_empty()),
        ("our own message found", room.found),
        ("the fallback", room.posts.iter().any(|post| post.channel == "pager")),
    ]
}
