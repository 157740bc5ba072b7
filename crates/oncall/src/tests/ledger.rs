use super::{desk::Desk, fixtures::*};
use crate::{journal::Journal, *};

fn worked(journal: Journal) -> (Desk, IncidentId) {
    let mut desk = Desk::on(journal, ROLL_BACK, START);
    let id = desk.fire("Errors service=checkout");
    desk.answer_early(Answer::Blames("checkout"));
    desk.answer(Answer::Blames("checkout"));
    desk.approve(id, "ana").unwrap();
    desk.ran(id, RunEnd::Failed);
    (desk, id)
}

fn verify(desk: &Desk, head: Option<&str>) -> Result<u64, String> {
    let verdict = desk.engine.journal.verify(head).unwrap();
    verdict.map(|verified| verified.entries).map_err(|error| error.to_string())
}

#[test]
fn every_query_verdict_approval_and_action_is_entered_once() {
    let dir = tempfile::tempdir().unwrap();
    let (desk, id) = worked(Journal::open(dir.path()).unwrap());
    let sql = "SELECT group_concat(entry ->> 'event', ' ') FROM ledger";
    let events: String = desk.engine.journal.connection().query_row(sql, [], |row| row.get(0)).unwrap();
    assert_eq!(events, "opened query verdict concluded verdict proposed concluded approved ran");
    let report = desk.get(id).report.unwrap();
    assert_eq!(verify_ledger(dir.path(), report.ledger_head.as_deref()).unwrap().entries, 9);
    let elsewhere = verify_ledger(&dir.path().join("typo"), None);
    assert!(matches!(elsewhere, Err(LedgerError::Unreadable { .. })));
}

#[test]
fn an_edit_a_removal_and_a_reordering_are_found() {
    for (sql, found) in [
        ("UPDATE ledger SET entry = replace(entry, 'ana', 'bo')", "8 was edited or moved"),
        ("UPDATE ledger SET entry = CAST(x'ff' AS TEXT) WHERE seq = 3", "3 was edited or moved"),
        ("UPDATE ledger SET at = at + 1 WHERE seq = 2", "2 was edited or moved"),
        ("DELETE FROM ledger WHERE seq = 4", "4 was removed"),
        ("DELETE FROM ledger WHERE seq < 3", "1 was removed"),
        ("DELETE FROM ledger WHERE seq = 9", "9 was removed"),
        ("DELETE FROM ledger", "1 was removed"),
        (
            "UPDATE ledger SET seq = -seq WHERE seq IN (3, 4); UPDATE ledger SET seq = 7 + seq WHERE seq < 0",
            "3 was edited or moved",
        ),
    ] {
        let (desk, _) = worked(Journal::in_memory());
        desk.sql(sql);
        assert_eq!(verify(&desk, None), Err(format!("ledger entry {found}")), "{sql}");
    }
}

#[test]
fn a_carefully_cut_tail_shows_against_the_published_head() {
    let (desk, id) = worked(Journal::in_memory());
    desk.sql("DELETE FROM ledger WHERE seq > 5; UPDATE sqlite_sequence SET seq = 5");
    assert_eq!(verify(&desk, None), Ok(5));
    let report = desk.get(id).report.unwrap();
    assert!(verify(&desk, report.ledger_head.as_deref()).unwrap_err().contains("cut or rewritten"));
}

#[test]
fn retention_shortens_the_chain_without_breaking_it() {
    let (mut desk, _) = worked(Journal::in_memory());
    desk.wait_days(32);
    desk.fire("Slow service=search");
    assert_eq!(verify(&desk, None), Ok(2));
    desk.sql("DELETE FROM ledger WHERE seq = 10");
    assert!(verify(&desk, None).is_err());
}

#[test]
fn a_double_click_on_feedback_is_entered_once() {
    let (mut desk, id) = worked(Journal::in_memory());
    for (right, entries) in [(true, 10), (true, 10), (false, 11)] {
        desk.wait(1);
        let feedback = |at| Feedback { right, note: String::new(), by: "ana".into(), at };
        desk.commit(|engine, at| engine.feedback(id, feedback(at))).unwrap();
        assert_eq!(verify(&desk, None), Ok(entries));
    }
}
