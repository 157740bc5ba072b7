//! The journal as files on a disk.

use std::{fs, path::Path};

use super::{desk::Desk, fixtures::*};
use crate::{journal::Journal, *};

fn bytes_in(dir: &Path) -> Vec<u8> {
    // Closing the file that holds SQLite's locks would release them.
    let files = fs::read_dir(dir).unwrap().map(|file| file.unwrap().path());
    files.filter(|path| !path.ends_with("journal.db-shm")).flat_map(|path| fs::read(path).unwrap()).collect()
}

fn holds(dir: &Path, text: &str) -> bool {
    String::from_utf8_lossy(&bytes_in(dir)).contains(text)
}

#[test]
fn retention_gives_the_space_back_and_erases_what_it_deletes() {
    for was_shrinkable in [true, false] {
        let dir = tempfile::tempdir().unwrap();
        let journal = Journal::open(dir.path()).unwrap();
        if !was_shrinkable {
            journal.connection().execute_batch("PRAGMA auto_vacuum = NONE; VACUUM").unwrap();
        }
        drop(journal);
        let mut desk = Desk::on(Journal::open(dir.path()).unwrap(), "retention_days = 1", START);
        desk.sql("PRAGMA synchronous = OFF");
        for number in 0..40 {
            let mut alert = alert(&format!("Errors env={number}"), START);
            alert.annotations.insert("summary".into(), "marker ".repeat(100 * number + 1));
            desk.accept(&alert);
            desk.answer(Answer::Blames("checkout"));
        }
        desk.deliver();
        assert!(desk.engine.journal.erase_log().unwrap() && holds(dir.path(), "marker"));
        let before = bytes_in(dir.path()).len();

        desk.wait_days(3);
        assert!(desk.engine.journal.erase_log().unwrap());
        assert!(!holds(dir.path(), "marker") && !holds(dir.path(), "checkout"));
        assert!(bytes_in(dir.path()).len() < before / 3);
    }
}

#[test]
fn sqlite_keeps_its_temporary_data_in_memory() {
    let dir = tempfile::tempdir().unwrap();
    for journal in [Journal::open(dir.path()), Journal::snapshot(dir.path())] {
        let store = journal.unwrap().connection().query_row("PRAGMA temp_store", [], |row| row.get(0));
        assert_eq!(store, Ok(2));
    }
}

#[test]
fn a_journal_that_was_emptied_or_removed_is_not_taken_for_a_new_one() {
    let empty: fn(&Path) = |file| fs::write(file, "").unwrap();
    let remove = |file: &Path| fs::remove_file(file).unwrap();
    let leave_no_tables = |file: &Path| {
        fs::remove_file(file).unwrap();
        rusqlite::Connection::open(file).unwrap().execute_batch("PRAGMA journal_mode = WAL").unwrap();
    };
    for mishap in [empty, remove, leave_no_tables] {
        let dir = tempfile::tempdir().unwrap();
        assert_eq!(check_journal(dir.path()).unwrap(), Checkup::default());
        drop(Journal::open(dir.path()).unwrap());
        mishap(&dir.path().join("journal.db"));
        for refusal in [
            Journal::open(dir.path()).err().unwrap().to_string(),
            verify_ledger(dir.path(), None).unwrap_err().to_string(),
            check_journal(dir.path()).unwrap_err().to_string(),
        ] {
            assert!(refusal.contains("empty or gone"), "{refusal}");
        }
    }
}
