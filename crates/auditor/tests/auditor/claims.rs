use inquest_core::{Cells, Claim, ClaimKind, EvidenceId, Formula, Unit, Verdict, format};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::fixture::{cell, checked, citing, claim, report, share, table_of};

#[track_caller]
fn passes(claim: Claim) {
    let claim = checked(claim);
    assert_eq!(claim.verdict, Verdict::Supported, "{}: {}", claim.text, claim.reason);
}

#[track_caller]
fn fails(claim: Claim, because: &str) {
    let claim = checked(claim);
    assert_eq!(claim.verdict, Verdict::Unsupported, "{}", claim.text);
    assert!(claim.reason.contains(because), "{}: {}", claim.text, claim.reason);
}

fn about_checkout(text: &str) -> Claim {
    let p95 = |evidence| cell(evidence, 0, "p95(duration_ms)");
    claim(text, &[share(1, 0), cell(1, 0, "errors"), cell(1, 0, "count"), share(2, 0), p95(1), p95(2)])
}

#[test]
fn true_sentences_pass_however_they_are_rounded() {
    for text in [
        "Since 03:04:05 UTC, 37.5% of checkout's requests failed (45 of 120), against 0% before.",
        "Checkout failed about 40% of its requests after 03:04.",
        "The p95 of `checkout` rose from 12 ms to 1.25 s.",
        "checkout's p95 is up to 1,250 milliseconds from 0.012s (E1).",
        "checkout took 12 ms before and takes more than 1.2 seconds now, with 45/120 failing.",
        "checkout logged an email address, and 38 percent failed.",
    ] {
        passes(about_checkout(text));
    }
}

#[test]
fn a_wrong_number_unit_time_period_or_service_fails() {
    for (text, because) in [
        ("checkout failed 46 of 120 requests.", "46 is none of its figures"),
        ("checkout failed 40% of its requests.", "40% is none"),
        ("checkout failed ninety percent of its requests.", "ninety"),
        ("checkout failed three requests.", "three is none"),
        ("checkout's p95 is 1.25 ms.", "1.25 ms is none"),
        ("checkout's p99 is 1.25 s.", "`p99` labels none"),
        ("checkout had 120 errors.", "counts all the records"),
        ("Since 03:09:05 UTC, 37.5% of checkout's requests failed.", "03:09:05 is neither"),
        ("Before the onset, 37.5% of checkout's requests failed.", "is from since the onset"),
        ("Since the onset, 0% of checkout's requests failed, against 37.5% before.", "is from before"),
        ("checkout's p95 is 12 ms.", "which it does not say"),
        ("checkout's p95 fell from 1.25 s to 12 ms.", "not from earlier to later"),
        ("checkout's p95 fell from 12 ms to 1.25 s.", "no fall"),
        ("120 of 45 requests to checkout failed.", "no part and its whole"),
        ("120 of 120 requests to checkout failed.", "no part and its whole"),
        ("cart failed 45 requests.", "`cart` labels none"),
        ("checkout failed 45 calls to fraud-service.", "`fraud-service` labels none"),
        ("Billing failed 45 requests.", "is a figure of checkout"),
        ("checkout 1.4.3 failed 45 requests.", "`1.4.3` labels none"),
        ("checkout failed 45 requests with `disk full`.", "`disk full` labels none"),
    ] {
        fails(about_checkout(text), because);
    }
}

#[test]
fn a_name_is_not_found_inside_a_longer_one() {
    passes(claim("cart-db failed 7 requests.", &[cell(1, 2, "errors")]));
    passes(claim("10.0.0.1:5432 failed 8 requests.", &[cell(1, 3, "errors")]));
    fails(claim("cart failed 7 requests.", &[cell(1, 2, "errors")]), "`cart` labels none");
    fails(claim("`1.4` of checkout failed 45 requests.", &[cell(4, 0, "errors")]), "`1.4` labels none");
}

#[test]
fn figures_cannot_change_places() {
    let services = [cell(1, 0, "errors"), cell(1, 2, "errors")];
    passes(claim("checkout failed 45 requests and cart-db 7.", &services));
    fails(claim("checkout failed 7 requests and cart-db 45.", &services), "is a figure of cart-db");
    let versions = [share(4, 0), share(4, 1)];
    passes(claim(
        "90% of checkout's requests with `service.version` = `1.4.2` failed, against 0% with `1.4.1`.",
        &versions,
    ));
    fails(
        claim("90% of checkout's requests with `1.4.1` failed, against 0% with `1.4.2`.", &versions),
        "not of `1.4.1`",
    );
}

#[test]
fn quoted_text_may_be_cut_and_holds_no_figures() {
    let own = [cell(3, 0, "own"), cell(3, 1, "own")];
    passes(claim(
        "Own time of `Charge 'card' 5 ti…` in payment rose from a median of 12 ms to 1.25 s.",
        &own,
    ));
}

#[test]
fn a_claim_without_figures_must_point_at_a_row() {
    passes(citing("`1.4.2` of checkout first served at 03:03:59 UTC.", ClaimKind::Measurement, 4));
    for fragment in ["checkout", "`1.4.2`", "Something is very wrong."] {
        fails(citing(fragment, ClaimKind::Measurement, 4), "no statement");
    }
    fails(citing("`1.4.3` of checkout is new.", ClaimKind::Measurement, 4), "no row");
    assert_eq!(
        checked(citing("checkout is broken.", ClaimKind::Measurement, 1)).verdict,
        Verdict::Unverifiable
    );
}

#[test]
fn an_absence_needs_a_whole_result_from_a_source_with_data() {
    let absent = |text, evidence| citing(text, ClaimKind::Absence, evidence);
    passes(absent("ad has sent no spans since 03:04:05 UTC.", 5));
    passes(absent("payment has sent no spans since the onset.", 1));
    passes(claim("cart had no errors.", &[cell(1, 1, "errors")]));
    fails(claim("checkout had no errors in 120 requests.", &[cell(1, 0, "count")]), "empty or zero");
    fails(claim("cart had no errors.", &[cell(7, 1, "errors")]), "not a whole result");
    fails(absent("payment has sent no spans since the onset.", 7), "not a whole result");
    fails(claim("cart had 0 errors.", &[cell(7, 1, "errors")]), "not a whole result");
    fails(absent("ad logged nothing.", 6), "had any data");
    fails(absent("cart sent no spans.", 5), "looked only at ad");
    fails(absent("ad sent no spans before the onset.", 5), "only for since the onset");
    fails(absent("ad sent no spans.", 8), "failed");
    fails(citing("ad is slow.", ClaimKind::Measurement, 5), "no data");
}

#[test]
fn a_partial_result_gives_no_total() {
    let total = |evidence| {
        Formula::Sum(Cells { evidence: EvidenceId(evidence), rows: vec![0, 1], column: "count".into() })
    };
    passes(claim("There were 1,324 requests.", &[total(1)]));
    fails(claim("There were 1,324 requests.", &[total(7)]), "partial");
}

#[test]
fn the_words_decide_the_kind() {
    for text in
        ["I restarted checkout, which had 45 errors.", "checkout has been rolled back after 45 errors."]
    {
        fails(about_checkout(text), "something was done");
    }
    let inference = checked(claim("Version 1.4.2 caused 45 errors in checkout.", &[cell(4, 0, "errors")]));
    assert_eq!(inference.verdict, Verdict::Unverifiable);
    fails(citing("Version 1.4.3 caused the errors.", ClaimKind::Inference, 4), "`1.4.3`");
    fails(Claim { text: "checkout is failing.".into(), ..Claim::default() }, "cites no evidence");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_format_writes_passes_and_twice_it_fails(digits in -999.0..999.0f64, power in -6..9i32, unit in 0..7usize) {
        let units = [Unit::Count, Unit::Share, Unit::Milliseconds, Unit::Seconds, Unit::Bytes, Unit::PerSecond, Unit::Plain];
        let (value, unit) = (digits * 10f64.powi(power), units[unit]);
        let verdict = |written: f64| {
            let mut report = report();
            let table = table_of(&mut report, 1);
            (table.columns[3].unit, table.rows[0][3]) = (unit, value.into());
            let mut claim = claim(&format!("checkout is at {}.", format::quantity(written, unit)), &[cell(1, 0, "p95(duration_ms)")]);
            claim.figures[0].value = value;
            report.claims.push(claim);
            inquest_auditor::audit(report).claims[0].verdict
        };
        prop_assert_eq!(verdict(value), Verdict::Supported);
        if format::quantity(value, unit) != format::quantity(value * 2.0, unit) && (unit != Unit::Count || value.abs() > 1.0) {
            prop_assert_eq!(verdict(value * 2.0), Verdict::Unsupported);
        }
    }

    #[test]
    fn no_text_makes_it_panic(text in "([ -~é…×−µ]|checkout| from | to |12 ms|two|03:04|`){0,40}") {
        checked(about_checkout(&text));
    }
}
