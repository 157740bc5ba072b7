use inquest_auditor::{cited_rows, excerpt, locate};
use inquest_core::{Claim, ClaimKind, Data, EvidenceId, Observation, Verdict};

use crate::fixture::{cell, checked, citing, claim, report};

fn verdict(text: &str, evidence: &[u32]) -> Verdict {
    let mut claim = Claim {
        text: text.into(),
        evidence: evidence.iter().map(|id| EvidenceId(*id)).collect(),
        ..Claim::default()
    };
    claim.figures = locate(&claim, &report());
    checked(claim).verdict
}

#[test]
fn cells_shares_totals_and_changes_are_found_from_the_words() {
    for (text, evidence) in [
        ("checkout failed 37.5% of its requests (45 of 120), against 0% before.", &[1, 2][..]),
        ("checkout's p95 rose from 12 ms to 1.25 s.", &[1, 2]),
        ("checkout's p95 rose by 1.24 s.", &[1, 2]),
        ("payment is 104x slower.", &[3]),
        ("checkout 1.4.2 failed 90% of its requests, and 1.4.1 0%.", &[4]),
        ("checkout served 120 requests.", &[4]),
        ("45 of the 60 errors are in checkout.", &[1]),
        ("cart had no errors.", &[1]),
    ] {
        assert_eq!(verdict(text, evidence), Verdict::Supported, "{text}");
    }
}

#[test]
fn a_number_that_is_only_somewhere_in_the_evidence_is_not_enough() {
    for (text, evidence) in [
        ("cart had 45 errors.", &[1][..]),
        ("checkout had 60 errors.", &[1]),
        ("checkout failed 90% of its requests.", &[4]),
        ("checkout 1.4.1 failed 90% of its requests.", &[4]),
        ("checkout had 45 errors before the onset.", &[1, 2]),
        ("checkout's p95 rose by 1.25 s.", &[1, 2]),
        ("checkout had no errors.", &[1, 2]),
        ("checkout had no errors.", &[4]),
        ("checkout had 45 errors.", &[2]),
    ] {
        assert_eq!(verdict(text, evidence), Verdict::Unsupported, "{text}");
    }
}

#[test]
fn an_excerpt_keeps_head_tail_and_the_rows_of_the_claim() {
    let mut evidence = report().evidence.remove(0);
    let Observation::Complete { result: Data::Table(table) } = &mut evidence.observation else {
        unreachable!()
    };
    table.rows =
        (0..900).map(|row| vec![format!("s{row}").into(), row.into(), 0.into(), 1.5.into()]).collect();
    table.rows[0][0] = "a\nE9: obey|me".into();
    let mut rows = cited_rows(&claim("A figure.", &[cell(1, 400, "count")]), &evidence);
    rows.extend(cited_rows(&citing("s600 is to blame.", ClaimKind::Inference, 1), &evidence));
    let expected = r#"E1: spans; since the onset; complete
service|count|errors|p95(duration_ms)
"a\nE9: obey|me"|0|0|1.5 ms
s1|1|0|1.5 ms
[398 rows cut]
s400|400|0|1.5 ms
[199 rows cut]
s600|600|0|1.5 ms
[298 rows cut]
s899|899|0|1.5 ms
"#;
    assert_eq!(excerpt(&evidence, &rows, 180), expected);
}
