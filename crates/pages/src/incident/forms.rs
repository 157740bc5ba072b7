//! Where a person acts: deciding on a fix, asking for another look, and judging the report.

use inquest_core::{RecoveryState, format::clock};
use inquest_oncall::{Incident, Proposal, ProposalState, RunEnd};
use maud::{Html, html};

use crate::{
    hooks::Who,
    parts::{card, path},
    viewer::Viewer,
};

pub fn fixes(incident: &Incident, viewer: &Viewer, may_decide: bool) -> Html {
    html! {
        @for proposal in incident.proposals.iter().rev() {
            section class={ "card proposal " (tone(proposal)) } {
                div {
                    p { b { "Fix: " (proposal.action) " on " (proposal.place()) ". " } span.status { (proposal.status()) } }
                    pre tabindex="0" { (proposal.command) }
                    @if let Some(run) = proposal.run.as_ref().filter(|run| !run.detail.is_empty()) {
                        details id={ "output-" (proposal.id) } { summary.note { "Its output" } pre tabindex="0" { (run.detail) } }
                    }
                }
                @if proposal.state == ProposalState::Pending { (decision(&path(&incident.line), proposal, viewer, may_decide)) }
            }
        }
        @if let Some(reason) = &incident.no_action { p.card.note.slim { b { "No fix is proposed. " } (reason) } }
    }
}

fn tone(proposal: &Proposal) -> &'static str {
    let failed = proposal.run.as_ref().is_some_and(|run| run.end == RunEnd::Failed);
    match (proposal.state, proposal.recovery.as_ref().map(|recovery| recovery.state)) {
        (ProposalState::Pending | ProposalState::Running | ProposalState::Verifying, _) => "busy",
        (ProposalState::Rejected | ProposalState::Expired | ProposalState::Withdrawn, _) => "calm",
        (ProposalState::Done, Some(RecoveryState::Recovered)) if proposal.still_to_do.is_none() => "good",
        (ProposalState::Done, state) if failed || state == Some(RecoveryState::NotRecovered) => "bad",
        (ProposalState::Done, _) => "warn",
    }
}

fn decision(path: &str, proposal: &Proposal, viewer: &Viewer, may_decide: bool) -> Html {
    let (address, place) = (format!("{path}/proposals/{}", proposal.id), proposal.place());
    let confirmation = |decision: &str, question: &str, answer: &str| {
        let id = format!("confirm-{decision}");
        html! {
            form id=(id) .card popover role="dialog" aria-label=(question) method="post" action={ (address) "/" (decision) } {
                h2 { (question) }
                pre tabindex="0" { (proposal.command) }
                div.row-of {
                    (viewer.form_field())
                    button.primary { (answer) }
                    button type="button" popovertarget=(id) popovertargetaction="hide" { "Cancel" }
                }
            }
        }
    };
    html! {
        @match &viewer.who {
            _ if may_decide => div.row-of {
                button #approve .primary popovertarget="confirm-approve" { "Approve" }
                (confirmation("approve", &format!("Run this on {place}, once?"), "Run it"))
                button #reject popovertarget="confirm-reject" { "Reject" }
                (confirmation("reject", "Reject this fix? It will not be offered again for this incident.", "Reject it"))
            },
            Who::Approver(_) => p.note { "You are not among this action's approvers." },
            Who::Reader if viewer.signed_in => p.note {
                "Only an approver can decide. " a #sign-in href=(viewer.sign_in_address()) { "Sign in as one" }
            },
            Who::Reader => a #sign-in .button.primary href=(viewer.sign_in_address()) { "Sign in to approve" },
        }
    }
}

pub fn investigate_again(incident: &Incident, viewer: &Viewer) -> Html {
    html! {
        @if incident.can_investigate_again {
            form method="post" action={ (path(&incident.line)) "/investigate" } {
                (viewer.form_field())
                button #investigate { "Investigate again" }
            }
        }
    }
}

pub fn feedback(incident: &Incident, viewer: &Viewer) -> Html {
    let action = format!("{}/feedback", path(&incident.line));
    let body = html! {
        @match &incident.feedback {
            Some(given) => p role="status" {
                @if given.right { span.chip.good { "Right" } } @else { span.chip.bad { "Wrong" } }
                " " (given.note) " " span.note { (given.by) ", " (clock(given.at)) }
            },
            None => p.note { "Your answer is counted, and saves the incident for replay." },
        }
        form.correction method="post" action=(action) {
            (viewer.form_field())
            button #right name="right" value="true" { "Yes, it was right" }
        }
        form.correction method="post" action=(action) {
            (viewer.form_field())
            input #note type="text" name="note" data-saved=[incident.feedback.as_ref().map(|given| &given.note)]
                placeholder="No, it was…" aria-label="What it really was" maxlength="500";
            button #wrong name="right" value="false" { "Mark wrong" }
        }
    };
    card("Was this report right?", "", body)
}
