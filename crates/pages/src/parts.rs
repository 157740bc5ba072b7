//! The small pieces that several pages share.

use inquest_core::{EntityKind, Outcome, format::clip, wording};
use inquest_oncall::{Activity, Condition, Health, Line, State};
use jiff::SignedDuration;
use maud::{Html, html};

pub fn card(title: &str, aside: &str, body: Html) -> Html {
    html! { section.card { header { h2 { (title) } @if !aside.is_empty() { span.note { (aside) } } } (body) } }
}

/// What stands between backticks came from telemetry, and is shown as code.
pub fn sentence(text: &str) -> Html {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 0 { (part) } @else { code { (part) } }
        }
    }
}

/// An alert's name can be a paragraph. The list of its alerts has all of it.
pub fn title(line: &Line) -> String {
    clip(&line.title, 120)
}

pub fn path(line: &Line) -> String {
    format!("/incidents/{}", line.id)
}

pub fn state(line: &Line) -> Html {
    match line.state {
        _ if line.asked_by.is_some() => html! { span.chip.calm { "By hand" } },
        State::Firing => html! { span.chip.dot.bad { "Firing" } },
        State::Resolved => html! { span.chip.dot.good { "Resolved" } },
    }
}

pub fn activity(line: &Line) -> Html {
    let (tone, words) = match line.activity {
        Activity::Idle => return html! {},
        Activity::Queued => ("busy", "Queued"),
        Activity::Investigating => ("busy", "Investigating"),
        Activity::LookingAgain => ("busy", "Looking again"),
        Activity::AwaitingApproval => ("warn", "Awaiting approval"),
        Activity::Acting => ("busy", "Running the fix"),
        Activity::Verifying => ("busy", "Measuring recovery"),
    };
    html! { span class={ "chip dot " (tone) } { (words) } }
}

/// One for each dependency that is not working.
pub fn health_banners(health: &Health) -> Html {
    html! {
        @for (dependency, condition) in &health.dependencies {
            @if let Condition::Unable(why) = condition {
                p.banner.warn { b { (dependency) " is not working: " } (why) }
            }
        }
    }
}

pub fn tone(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::CauseFound => "bad",
        Outcome::Inconclusive | Outcome::CannotMeasure => "warn",
        Outcome::NoAnomaly => "good",
    }
}

/// The incident's entity, environment, cluster and namespace, as far as it has them.
pub fn place(line: &Line) -> String {
    let entity = line.entity.as_ref().map(wording::entity);
    let is_subject = |name: &String| {
        line.entity.as_ref().is_some_and(|it| it.kind == EntityKind::Namespace && it.name == *name)
    };
    let namespace = line.scope.namespace.clone().filter(|name| !is_subject(name));
    let parts = [&entity, &line.scope.environment, &line.scope.cluster, &namespace];
    parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" · ")
}

/// Roughly: `45 s`, `12 min`, `3 h`.
pub fn lapse(span: SignedDuration) -> String {
    match span.as_secs().max(0) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
