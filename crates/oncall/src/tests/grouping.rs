use inquest_core::{Alert, AlertStatus, CauseKind};
use jiff::Timestamp;

use super::{desk::Desk, fixtures::*};
use crate::*;

fn reasons(desk: &Desk, id: IncidentId) -> Vec<Grouping> {
    desk.get(id).alerts.iter().map(|alert| alert.grouping).collect()
}

#[test]
fn a_thousand_repeats_across_a_restart_are_one_investigation() {
    let mut desk = Desk::new("");
    let mut alert = alert("Errors service=checkout", START);
    let id = desk.accept(&alert).incident;
    desk.answer(Answer::Blames("checkout"));
    for round in 0..1000 {
        if round == 500 {
            desk = desk.restart("");
        }
        desk.now += secs(10);
        alert.annotations.insert("value".into(), round.to_string());
        let accepted = desk.accept(&alert);
        assert_eq!((accepted.incident, accepted.repeat), (id, true));
    }
    assert!(desk.looks.is_empty());
    assert_eq!(desk.lines()[0].alert_count, 1);
}

#[test]
fn two_hundred_pods_of_one_service_are_one_incident_and_one_look() {
    let mut desk = Desk::new("");
    let ids: Vec<_> = (0..200).map(|pod| desk.fire(&format!("Errors service=checkout pod={pod}"))).collect();
    desk.answer(Answer::Blames("checkout"));
    desk.wait(600);
    assert!(desk.looks.is_empty());
    assert_eq!(desk.lines().len(), 1);
    assert_eq!(reasons(&desk, ids[199])[..2], [Grouping::Opened, Grouping::SameService]);
}

#[test]
fn other_scopes_other_services_and_other_hours_stay_apart() {
    let mut desk = Desk::new("");
    desk.fire("Errors service=checkout env=prod");
    desk.answer(Answer::Blames("checkout"));
    desk.fire("Errors service=checkout env=staging");
    desk.fire("Errors service=checkout env=prod cluster=west");
    desk.fire("Errors service=search env=prod");
    desk.fire("DiskFull env=prod");
    desk.accept(&alert("Slow service=checkout env=prod", START - secs(3 * 3600)));
    // The cause calls payment, and a caller's fault does not explain its callee's.
    desk.fire("Errors service=payment env=prod");
    desk.wait(30);
    while !desk.looks.is_empty() {
        desk.answer(Answer::Inconclusive);
    }
    assert_eq!(desk.lines().len(), 7);
}

#[test]
fn a_trickle_cannot_stretch_an_incident_over_hours() {
    let mut desk = Desk::new("");
    for pod in 0..4 {
        desk.fire(&format!("Errors service=checkout pod={pod}"));
        desk.wait(8 * 60);
    }
    assert_eq!(desk.lines().iter().map(|line| line.alert_count).collect::<Vec<_>>(), [2, 2]);
}

#[test]
fn callers_of_the_cause_join_it_without_a_look_of_their_own() {
    let mut desk = Desk::new("");
    let first = desk.fire("Errors service=gateway");
    let second = desk.fire("Slow service=checkout");
    assert_eq!(desk.looks.len(), 1);
    desk.answer(Answer::Blames("payment"));
    assert!(desk.looks.is_empty());
    assert_eq!(desk.fire("Down service=payment"), first);
    assert_eq!(desk.get(second).line.id, first);
    assert_eq!(reasons(&desk, first), [Grouping::Opened, Grouping::DependsOnCause, Grouping::DependsOnCause]);
    assert_eq!(desk.letters.len(), 1);
}

#[test]
fn a_look_that_finds_a_known_cause_joins_that_incident_and_stops() {
    let mut desk = Desk::new("");
    let first = desk.fire("Errors service=gateway");
    desk.answer(Answer::Blames("payment"));
    desk.fire("Lag service=billing");
    assert!(!desk.answer_early(Answer::Blames("payment")));
    assert_eq!(reasons(&desk, first), [Grouping::Opened, Grouping::SameCause]);
    assert_eq!(desk.lines().len(), 1);
}

#[test]
fn one_rule_on_many_services_is_a_storm_even_with_no_telemetry() {
    let mut desk = Desk::new("");
    let alerts: Vec<_> = (0..200).map(|n| alert(&format!("Errors service=s{n}"), START)).collect();
    desk.commit(|engine, now| alerts.iter().try_for_each(|alert| engine.accept(alert, now).map(drop)));
    (0..10).for_each(|_| desk.wait(0));
    assert_eq!((desk.lines().len(), desk.lines()[0].alert_count, desk.looks.len()), (1, 200, 1));
}

#[test]
fn a_rule_that_names_nothing_gathers_its_own_alerts() {
    let mut desk = Desk::new("");
    assert_eq!(desk.fire("QuotaFull namespace=shop of=cpu"), desk.fire("QuotaFull namespace=shop of=pods"));
    assert_ne!(desk.fire("QuotaFull namespace=shop of=disks"), desk.fire("CertificateExpiry namespace=shop"));
}

#[test]
fn alerts_go_with_what_an_exporter_reports_on_and_not_with_the_exporter() {
    let mut desk = Desk::new("");
    let mut fire = |words| desk.fire(&format!("{words} job=kube-state-metrics namespace=shop"));
    let node = fire("KubeNodeNotReady node=n1");
    assert_eq!(fire("KubeNodePressure node=n1"), node);
    fire("KubeNodeNotReady node=n2");
    fire("KubeJobFailed job_name=backup");
    fire("KubePodCrashLooping container=cart pod=cart-1");
    assert_eq!(desk.lines().len(), 4);
    assert_eq!(reasons(&desk, node), [Grouping::Opened, Grouping::SameEntity]);
}

#[test]
fn one_shared_database_is_one_incident_however_each_caller_feels_it() {
    let mut desk = Desk::new("");
    let first = desk.fire("Errors service=checkout");
    desk.answer(Answer::BlamesDatabase("sales", CauseKind::Errors));
    desk.fire("Slow service=reports");
    desk.answer(Answer::BlamesDatabase("sales", CauseKind::Slow));
    desk.fire("PostgresDown job=postgres instance=sales:9187");
    desk.fire("Errors service=gateway");
    use Grouping::*;
    assert_eq!(reasons(&desk, first), [Opened, SameCause, DependsOnCause, DependsOnCause]);
}

#[test]
fn a_cause_joins_namespaces_only_if_its_name_means_one_thing_in_both() {
    for (database, incidents) in [("sales.data.svc", 1), ("postgres", 2)] {
        let mut desk = Desk::new("");
        for namespace in ["shop", "office"] {
            desk.fire(&format!("Errors service=checkout namespace={namespace}"));
            desk.answer(Answer::BlamesDatabase(database, CauseKind::Down));
        }
        assert_eq!(desk.lines().len(), incidents, "{database}");
    }
}

#[test]
fn cut_alerts_hold_an_incident_open_until_their_group_is_whole_or_silent() {
    const HOUR: i64 = 3600;
    let held = || {
        let mut desk = Desk::new("");
        let listed = alert("Errors service=checkout", START);
        let id = desk.accept(&listed).incident.unwrap();
        notify(&mut desk, &[resolved(&listed, START + secs(1))], "ours", true);
        assert_eq!(desk.get(id).line.state, State::Firing);
        (desk, id)
    };
    fn notify(desk: &mut Desk, alerts: &[Alert], key: &str, has_cut_alerts: bool) {
        let group = crate::AlertGroup { key: key.to_owned(), has_cut_alerts };
        desk.commit(|engine, now| engine.accept_all(alerts, Some(&group), now));
    }

    let (mut desk, id) = held();
    notify(&mut desk, &[], "another", false);
    assert_eq!(desk.get(id).line.state, State::Firing);
    let cut = alert("Slow service=checkout", START);
    notify(&mut desk, std::slice::from_ref(&cut), "ours", false);
    assert_eq!(desk.get(id).line.state, State::Firing, "an alert that was cut is now listed");
    notify(&mut desk, &[resolved(&cut, START + secs(2))], "ours", false);
    assert_eq!(desk.get(id).line.state, State::Resolved);

    let (mut desk, id) = held();
    notify(&mut desk, &[], "ours", false);
    assert_eq!(desk.get(id).line.state, State::Resolved);

    let (mut desk, id) = held();
    desk.wait(4 * HOUR);
    notify(&mut desk, &[], "ours", true);
    desk.wait(4 * HOUR);
    assert_eq!(desk.get(id).line.state, State::Firing, "a repeat renews the hold");
    desk.wait(HOUR);
    assert_eq!(desk.get(id).line.state, State::Resolved);
}

#[test]
fn the_last_resolution_closes_an_incident_and_a_later_firing_opens_another() {
    let mut desk = Desk::new("reopen_within = '0s'");
    let [one, two] = ["Errors service=checkout", "Slow service=checkout"].map(|words| alert(words, START));
    let id = desk.accept(&one).incident.unwrap();
    desk.accept(&two);
    desk.wait(60);
    let [one_ends, two_ends] = [&one, &two].map(|alert| resolved(alert, desk.now));
    desk.accept(&one_ends);
    assert_eq!(desk.get(id).line.state, State::Firing);
    assert_eq!(desk.get(id).alerts[0].alert.status, AlertStatus::Resolved);
    desk.accept(&two_ends);
    assert_eq!(desk.get(id).line.state, State::Resolved);

    assert!(desk.accept(&one).repeat, "a late copy");
    let again = desk.fire("Errors service=checkout");
    assert_ne!(again, id);
    desk.accept(&one_ends);
    assert_eq!(desk.get(again).line.state, State::Firing, "a late end is not the new episode's");
}

#[test]
fn an_alert_that_its_sender_only_lost_sight_of_fires_again() {
    let mut desk = Desk::new("");
    let alert = alert("Errors service=checkout", START);
    desk.accept(&alert);
    desk.accept(&resolved(&alert, START + secs(1)));
    desk.wait(600);
    let again = desk.accept(&alert);
    assert!(!again.repeat && desk.get(again.incident.unwrap()).line.state == State::Firing);
}

#[test]
fn an_end_alone_starts_nothing_and_still_closes_a_start_that_it_overtook() {
    let mut desk = Desk::new("");
    let alert = alert("Errors service=checkout", START);
    assert_eq!(desk.accept(&resolved(&alert, START + secs(1))).incident, None);
    assert!(desk.lines().is_empty());
    let id = desk.accept(&alert).incident.unwrap();
    assert_eq!(desk.get(id).line.state, State::Resolved);
}

#[test]
fn a_new_episode_ends_the_one_whose_end_we_missed() {
    let mut desk = Desk::new("");
    let old = desk.fire("Errors service=checkout");
    desk.wait(3600);
    desk.fire("Errors service=checkout");
    assert_eq!(desk.get(old).line.state, State::Resolved);
}

#[test]
fn the_most_distant_times_are_taken_like_any_other() {
    let mut desk = Desk::new(ROLL_BACK);
    for time in [Timestamp::MIN, Timestamp::MAX] {
        let alert = alert("Errors service=checkout", time);
        desk.accept(&alert);
        desk.answer(Answer::Blames("checkout"));
        desk.accept(&Alert { ends_at: Some(time), ..resolved(&alert, time) });
    }
    assert!(desk.lines().iter().all(|line| line.state == State::Resolved));
}

#[test]
fn lists_filter_search_and_page() {
    let mut desk = Desk::new("");
    let first = desk.fire("Errors service=gateway");
    desk.answer(Answer::Blames("payment"));
    let second = desk.fire("Größe_100% service=search");
    let third = desk.fire("Lag service=mail");
    desk.accept(&resolved(&alert("Lag service=mail", START), START));
    let ids = |filter| {
        let page = desk.engine.journal.page(&filter).unwrap();
        (page.lines.iter().map(|line| line.id).collect::<Vec<_>>(), page.next)
    };
    let search = |words: &str| ids(Filter { search: words.into(), ..Filter::default() }).0;
    assert_eq!(search("PAYMENT errors"), [first]);
    assert_eq!(search("%"), [second]);
    assert_eq!(search("GRÖ"), [second]);
    assert_eq!(ids(Filter { state: Some(State::Resolved), ..Filter::default() }).0, [third]);
    assert_eq!(ids(Filter { limit: 2, ..Filter::default() }), (vec![third, second], Some(second)));
    assert_eq!(ids(Filter { before: Some(second), ..Filter::default() }), (vec![first], None));
}
