//! Sentences that code wrote: each slot is filled again from the evidence.

use inquest_auditor::audit;
use inquest_core::*;

use crate::fixture::{ONSET, cell, checked, claim, report, share, table_of};

const TEXT: &str = "Since 03:04:05 UTC, 90% of requests to checkout on `1.4.2` failed, against 0% before.";

fn figure(formula: Formula, period: Period) -> Slot {
    Slot::Figure { formula, period: Some(period) }
}

fn name(name: &str) -> Slot {
    Slot::Name(name.into())
}

fn templated(text: &str, pattern: &str, slots: &[Slot]) -> Claim {
    let formula =
        |slot: &Slot| if let Slot::Figure { formula, .. } = slot { Some(formula.clone()) } else { None };
    let template = Some(Template { pattern: pattern.into(), slots: slots.into() });
    Claim { template, ..claim(text, &slots.iter().filter_map(formula).collect::<Vec<_>>()) }
}

fn sound() -> Claim {
    let slots = [
        Slot::Clock(ONSET.parse().unwrap()),
        figure(share(4, 0), Period::After),
        name("checkout"),
        Slot::Quote("1.4.2".into()),
        figure(share(2, 0), Period::Before),
    ];
    templated(TEXT, "Since {}, {} of requests to {} on {} failed, against {} before.", &slots)
}

/// The sound claim with another slot, and the text changed to agree with it.
fn with_slot(index: usize, slot: Slot, (old, new): (&str, &str)) -> Claim {
    let Template { pattern, mut slots } = sound().template.unwrap();
    slots[index] = slot;
    templated(&TEXT.replacen(old, new, 1), &pattern, &slots)
}

fn with_cause() -> Report {
    let summary = vec![name("checkout"), Slot::Quote("1.4.2".into()), figure(share(4, 0), Period::After)];
    Report {
        outcome: Outcome::CauseFound,
        summary: "A new version of checkout (`1.4.2`) fails 90% of requests.".into(),
        summary_template: Some(Template {
            pattern: "A new version of {} ({}) fails {} of requests.".into(),
            slots: summary,
        }),
        claims: vec![sound()],
        suspects: vec![Suspect {
            detail: "1.4.2".into(),
            targets: vec!["1.4.2".into()],
            claims: vec![0],
            ..Suspect::new(Entity::service("checkout"), CauseKind::Deploy)
        }],
        ..report()
    }
}

#[track_caller]
fn fails(claim: Claim, because: &str) {
    let claim = checked(claim);
    assert_eq!(claim.verdict, Verdict::Unsupported, "{}", claim.text);
    assert!(claim.reason.contains(because), "{}: {}", claim.text, claim.reason);
}

#[test]
fn a_sound_report_comes_through_whole() {
    let audited = audit(with_cause());
    assert_eq!((audited.outcome, audited.groundedness), (Outcome::CauseFound, 1.0), "{:?}", audited.claims);
    assert_eq!((&audited.summary, &audited.suspects), (&with_cause().summary, &with_cause().suspects));
}

#[test]
fn its_english_is_not_read() {
    let mut report = report();
    report.services.extend(["transit", "before"].map(String::from));
    let slots = [name("checkout"), figure(cell(2, 0, "p95(duration_ms)"), Period::Before)];
    report.claims.push(templated(
        "Calls to checkout spent 12 ms in transit before.",
        "Calls to {} spent {} in transit before.",
        &slots,
    ));
    assert_eq!(audit(report).claims[0].verdict, Verdict::Supported);
}

#[test]
fn any_change_to_the_text_fails() {
    for (old, new) in
        [("90%", "91%"), ("checkout", "cart"), ("1.4.2", "1.4.1"), ("03:04", "03:05"), ("failed", "passed")]
    {
        fails(Claim { text: TEXT.replace(old, new), ..sound() }, &format!("the evidence gives: {TEXT}"));
    }
}

#[test]
fn a_name_quote_or_time_that_the_evidence_lacks_fails() {
    fails(with_slot(2, name("ad"), ("checkout", "ad")), "`ad` is not in what it cites");
    fails(with_slot(3, Slot::Quote("1.4.3".into()), ("1.4.2", "1.4.3")), "`1.4.3` is not in what it cites");
    let later = Slot::Clock("2026-01-02T03:09:05Z".parse().unwrap());
    fails(with_slot(0, later, ("03:04", "03:09")), "is not in what it cites");
}

#[test]
fn a_figure_of_another_period_fails() {
    fails(with_slot(4, figure(share(1, 0), Period::Before), (" 0%", " 37.5%")), "another period");
    // A derived table says in a column which period each row is of.
    let own = |row| [name("payment"), figure(cell(3, row, "own"), Period::Before)];
    let pattern = "{} took {} before.";
    assert_eq!(
        checked(templated("payment took 12 ms before.", pattern, &own(0))).verdict,
        Verdict::Supported
    );
    fails(templated("payment took 1.25 s before.", pattern, &own(1)), "another period");
}

#[test]
fn a_figure_of_another_service_fails() {
    fails(with_slot(2, name("cart"), ("checkout", "cart")), "is of checkout, which it does not name");
    // Only the query's filter says whose figure this is.
    let slots = [
        name("cart"),
        figure(cell(4, 0, "errors"), Period::After),
        figure(cell(2, 1, "errors"), Period::Before),
    ];
    let claim = templated(
        "cart failed 45 requests, against 3 before.",
        "{} failed {} requests, against {} before.",
        &slots,
    );
    fails(claim, "is of checkout, which it does not name");
}

#[test]
fn a_tampered_table_fails_even_if_the_stored_figure_agrees_with_it() {
    for stored in [0.9, 0.1] {
        let mut report = with_cause();
        table_of(&mut report, 4).rows[0][2] = 5.0.into();
        report.claims[0].figures[0].value = stored;
        let audited = audit(report);
        assert_eq!((audited.claims[0].verdict, audited.cause()), (Verdict::Unsupported, None));
        assert!(!audited.summary.contains("90%"), "{}", audited.summary);
    }
}

#[test]
fn a_number_outside_a_slot_fails() {
    let slots = [name("checkout"), figure(cell(1, 0, "errors"), Period::After)];
    fails(templated("checkout failed 45 of 46.", "{} failed {} of 46.", &slots), "no figure");
    fails(templated("checkout failed 45 of .", "{} failed {} of {}.", &slots), "one slot for each gap");
}

#[test]
fn a_partial_result_gives_no_figure() {
    let slots = [name("cart"), figure(cell(7, 1, "errors"), Period::After)];
    fails(templated("cart failed 0 requests.", "{} failed {} requests.", &slots), "partial");
}

#[test]
fn a_tampered_summary_is_replaced() {
    let tamperings: [fn(&mut Report); 4] = [
        |report| report.summary = report.summary.replace("fails", "passes"),
        |report| report.summary = report.summary.replace("90%", "99%"),
        |report| report.summary = report.summary.replace("1.4.2", "1.4.9"),
        |report| {
            report.summary = report.summary.replace("checkout", "cart");
            report.summary_template.as_mut().unwrap().slots[0] = name("cart");
        },
    ];
    for (index, tamper) in tamperings.iter().enumerate() {
        let mut report = with_cause();
        tamper(&mut report);
        let audited = audit(report);
        assert_eq!(
            (audited.summary.as_str(), &audited.summary_template),
            ("The cause is in checkout.", &None)
        );
        assert!(audited.groundedness < 1.0, "{index}");
    }
}

#[test]
fn a_tampered_suspect_is_only_a_hypothesis() {
    let tamperings: [fn(&mut Suspect); 4] = [
        |suspect| suspect.entity.name = "cart".into(),
        |suspect| suspect.detail = "1.4.1".into(),
        |suspect| suspect.detail = "1.4.2 and tenant = acme".into(),
        |suspect| suspect.targets = vec!["1.4.1".into()],
    ];
    for (index, tamper) in tamperings.iter().enumerate() {
        let mut report = with_cause();
        tamper(&mut report.suspects[0]);
        let audited = audit(report);
        assert_eq!(audited.outcome, Outcome::Inconclusive, "{index}");
        assert!(audited.suspects[0].detail.is_empty() && audited.suspects[0].targets.is_empty(), "{index}");
    }
}

#[test]
fn a_models_claim_is_read_as_prose_whatever_template_it_brings() {
    let slots = [name("checkout"), figure(cell(1, 0, "errors"), Period::After)];
    let claim = templated("I restarted checkout after 45 errors.", "I restarted {} after {} errors.", &slots);
    fails(Claim { author: Author::Model, ..claim }, "something was done");
}
