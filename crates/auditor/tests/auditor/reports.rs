use inquest_auditor::{Audited, audit};
use inquest_core::*;

use crate::fixture::{cell, citing, claim, report, table_of};

fn with_cause() -> Report {
    Report {
        outcome: Outcome::CauseFound,
        confidence: Confidence::High,
        summary: "Version `1.4.2` of checkout fails its requests.".into(),
        claims: vec![claim("45 requests failed on `1.4.2` of checkout.", &[cell(4, 0, "errors")])],
        suspects: vec![Suspect {
            detail: "service.version = 1.4.2".into(),
            targets: vec!["1.4.2".into()],
            claims: vec![0],
            ..Suspect::new(Entity::service("checkout"), CauseKind::Deploy)
        }],
        actions: vec![ProposedAction {
            name: "undo".into(),
            entity: Entity::service("checkout"),
            service: Some("checkout".into()),
            command: "undo".into(),
        }],
        ..report()
    }
}

#[test]
fn a_sound_report_keeps_its_cause_and_audits_the_same_again() {
    let audited = audit(with_cause());
    assert_eq!((audited.outcome, audited.groundedness), (Outcome::CauseFound, 1.0));
    assert_eq!((&audited.summary, &audited.suspects), (&with_cause().summary, &with_cause().suspects));
    assert_eq!(audit(audited.clone().into_report()), audited);
}

#[test]
fn any_tampering_leaves_an_unsupported_claim_whatever_the_stored_verdict() {
    let tamperings: [fn(&mut Report); 9] = [
        |report| report.claims[0].text = report.claims[0].text.replace("45", "54"),
        |report| report.claims[0].figures[0].value = 54.0,
        |report| report.claims[0].evidence.clear(),
        |report| report.evidence.retain(|evidence| evidence.id != EvidenceId(4)),
        |report| table_of(report, 4).rows[0][2] = 4.0.into(),
        |report| report.summary = "cart is why checkout fails 99% of its requests.".into(),
        |report| report.suspects[0].entity.name = "cart".into(),
        |report| report.suspects[0].detail = "service.version = 1.4.1".into(),
        |report| report.suspects[0].targets = vec!["1.4.1".into()],
    ];
    for (index, tamper) in tamperings.iter().enumerate() {
        let mut report = audit(with_cause()).into_report();
        tamper(&mut report);
        let audited = audit(report);
        assert!(audited.claims.iter().any(|claim| claim.verdict == Verdict::Unsupported), "{index}");
        assert!(audited.groundedness < 1.0 && !audited.summary.contains("99"), "{index}");
        let only_the_summary = index == 5;
        assert_eq!(audited.cause().is_some(), only_the_summary, "{index}");
        assert_eq!(audited.actions.is_empty(), !only_the_summary, "{index}");
    }
}

#[test]
fn a_report_of_format_1_has_no_templates_and_passes_as_prose() {
    let mut stored = serde_json::to_value(with_cause()).unwrap();
    stored["format"] = 1.into();
    stored["suspects"] = serde_json::json!([{
        "service": "checkout", "kind": "deploy", "detail": "service.version = 1.4.2", "targets": ["1.4.2"], "claims": [0],
    }]);
    stored["actions"][0].as_object_mut().unwrap().remove("entity");
    assert!(!stored.to_string().contains("template"));
    let audited = audit(serde_json::from_value(migrate_report(stored).unwrap()).unwrap());
    assert_eq!((audited.outcome, audited.groundedness), (Outcome::CauseFound, 1.0));
    assert_eq!((&audited.summary, &audited.suspects), (&with_cause().summary, &with_cause().suspects));
}

#[test]
fn only_our_own_journal_keeps_a_models_verdicts_and_never_against_code() {
    let mut stored = audit(with_cause()).into_report();
    stored.checked = Checked::FiguresByCodeAndReasoningByModel;
    for text in ["Version 1.4.2 caused the errors.", "Version 9.9.9 caused the errors."] {
        stored.claims.push(Claim { verdict: Verdict::Supported, ..citing(text, ClaimKind::Inference, 4) });
    }
    let verdicts = |audited: Audited| [audited.claims[1].verdict, audited.claims[2].verdict];
    assert_eq!(verdicts(Audited::restore(stored.clone())), [Verdict::Supported, Verdict::Unsupported]);
    assert_eq!(verdicts(audit(stored)), [Verdict::Unverifiable, Verdict::Unsupported]);
}
