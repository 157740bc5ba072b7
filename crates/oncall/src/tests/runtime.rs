//! The real handle: threads, tasks, files, processes and sockets.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use inquest_auditor::Audited;
use inquest_core::{Outcome, Recovery, RecoveryState, Report, Subject};
use jiff::Timestamp;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use super::fixtures::*;
use crate::*;

/// Behaves as the alert's name says, and keeps what it is sent.
#[derive(Default)]
struct Outside {
    looks: AtomicUsize,
    notices: Mutex<Vec<String>>,
}

impl Investigate for Outside {
    fn investigate(
        &self,
        subject: Subject,
        _: Timestamp,
        mut publish: Box<dyn FnMut(Audited) + Send>,
    ) -> BoxFuture<'_, Audited> {
        self.looks.fetch_add(1, Ordering::Relaxed);
        Box::pin(async move {
            let report = report(Answer::Blames("checkout"), &subject);
            match subject.title.as_str() {
                "Panics" => panic!("as the test asked"),
                "Hangs" => std::future::pending().await,
                "HangsLater" => {
                    publish(report);
                    std::future::pending().await
                }
                _ => report,
            }
        })
    }

    fn recovery<'a>(&'a self, _: &'a Report, _: Timestamp, _: Timestamp) -> BoxFuture<'a, Recovery> {
        Box::pin(async { recovery(RecoveryState::Recovered) })
    }

    fn recount<'a>(&'a self, report: &'a Report, until: Timestamp) -> BoxFuture<'a, Option<Audited>> {
        Box::pin(async move { Some(recounted(report, until)) })
    }
}

impl Channel for Outside {
    fn send<'a>(&'a self, message: &'a Message) -> BoxFuture<'a, Result<Sent, SendError>> {
        if let Body::Notice(text) = &message.body {
            self.notices.lock().unwrap().push(text.clone());
        }
        Box::pin(async { Ok(Sent { posted: None, check: Check::Confirmed }) })
    }

    fn find<'a>(&'a self, _: &'a Message) -> BoxFuture<'a, Result<Option<Sent>, SendError>> {
        Box::pin(async { Ok(None) })
    }
}

fn start(dir: &Path, toml: &str) -> Result<(Oncall, Arc<Outside>), StartError> {
    let outside = Arc::new(Outside::default());
    let parts = Parts {
        investigator: outside.clone(),
        channels: vec![("slack".into(), outside.clone())],
        redact: Arc::new(|text| text.replace("hunter2", "[secret]")),
    };
    Ok((Oncall::start(dir, config(toml), parts)?, outside))
}

async fn until<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..3000 {
        if let Some(found) = probe().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("it did not happen within a minute");
}

async fn fire(oncall: &Oncall, words: &str) -> Result<IncidentId, Unavailable> {
    Ok(oncall.accept(vec![alert(words, START)], None).await?[0].incident.unwrap())
}

async fn last_proposal(oncall: &Oncall, id: IncidentId, state: ProposalState) -> Proposal {
    until(async || oncall.get(id).await.unwrap()?.proposals.pop().filter(|last| last.state == state)).await
}

/// Approves an action that ends with this TOML, and waits until it is done.
async fn act(action: &str) -> Proposal {
    let dir = tempfile::tempdir().unwrap();
    let toml = format!(
        "recovery = {{ settle = '1ms', check_every = '1ms' }}
         [[actions]]\nname = 'fix'\nkinds = ['deploy']\nservices = ['checkout']\n{action}"
    );
    let (oncall, _) = start(dir.path(), &toml).unwrap();
    let id = fire(&oncall, "Errors service=checkout").await.unwrap();
    oncall.approve(&last_proposal(&oncall, id, ProposalState::Pending).await.id, "ana").await.unwrap();
    let done = last_proposal(&oncall, id, ProposalState::Done).await;
    oncall.shutdown().await;
    done
}

/// Answers every request with `reply`, and keeps them.
async fn listen(reply: &'static str) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let requests = Arc::new(Mutex::new(Vec::new()));
    let kept = requests.clone();
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            let mut request = Vec::new();
            while !request.ends_with(b"\r\n\r\n") && socket.read_buf(&mut request).await.is_ok_and(|n| n > 0)
            {
            }
            kept.lock().unwrap().push(String::from_utf8(request).unwrap());
            socket.write_all(reply.as_bytes()).await.ok();
        }
    });
    (url, requests)
}

#[tokio::test]
async fn identical_webhooks_at_once_are_all_accepted_and_investigated_once() {
    let dir = tempfile::tempdir().unwrap();
    let (oncall, outside) = start(dir.path(), "").unwrap();
    let ids = futures::future::try_join_all((0..50).map(|_| fire(&oncall, "Errors service=checkout"))).await;
    assert_eq!(ids.unwrap(), [IncidentId(1); 50]);
    let incident =
        until(async || oncall.get(IncidentId(1)).await.unwrap().filter(|it| it.report.is_some())).await;
    assert_eq!(outside.looks.load(Ordering::Relaxed), 1);

    let json = serde_json::to_value(incident).unwrap();
    assert_eq!([&json["id"], &json["state"], &json["report"]["outcome"]], ["1", "firing", "cause_found"]);
    assert_eq!(json["alerts"][0]["fingerprint"], "Errors service=checkout");
}

#[tokio::test]
async fn the_journal_is_private_has_one_owner_and_is_taken_up_again() {
    let home = tempfile::tempdir().unwrap();
    let dir = home.path().join("data");
    let (oncall, outside) = start(&dir, "").unwrap();
    fire(&oncall, "Hangs service=checkout").await.unwrap();
    until(async || (outside.looks.load(Ordering::Relaxed) == 1).then_some(())).await;
    assert!(matches!(start(&dir, ""), Err(StartError::InUse(_))));
    for path in fs::read_dir(&dir).unwrap().map(|file| file.unwrap().path()).chain([dir.clone()]) {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    oncall.shutdown().await;
    assert!(fire(&oncall, "Errors").await.is_err());

    // A program that another test is just starting shares our lock for a moment.
    let (_oncall, outside) = until(async || start(&dir, "").ok()).await;
    until(async || (outside.looks.load(Ordering::Relaxed) == 1).then_some(())).await;
}

#[tokio::test]
async fn a_newer_journal_and_a_foreign_file_are_refused_and_left_alone() {
    let [newer, foreign] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let db = rusqlite::Connection::open(newer.path().join("journal.db")).unwrap();
    db.execute_batch("PRAGMA user_version = 99").unwrap();
    assert!(start(newer.path(), "").err().unwrap().to_string().contains("upgrade Inquest"));

    fs::write(foreign.path().join("journal.db"), "my notes").unwrap();
    assert!(start(foreign.path(), "").err().unwrap().to_string().contains("not a database"));
    assert_eq!(fs::read_to_string(foreign.path().join("journal.db")).unwrap(), "my notes");
}

#[tokio::test]
async fn a_look_that_panics_or_hangs_still_ends_in_a_report() {
    let dir = tempfile::tempdir().unwrap();
    let (oncall, _) = start(dir.path(), "look_timeout = '2s'\nsecond_looks = []").unwrap();
    for (name, outcome) in [
        ("Panics", Outcome::CannotMeasure),
        ("Hangs", Outcome::CannotMeasure),
        ("HangsLater", Outcome::CauseFound),
    ] {
        let id = fire(&oncall, &format!("{name} env={name}")).await.unwrap();
        let idle =
            until(async || oncall.get(id).await.unwrap().filter(|it| it.line.activity == Activity::Idle));
        assert_eq!(idle.await.report.unwrap().outcome, outcome, "{name}");
    }
}

#[tokio::test]
async fn a_program_gets_its_arguments_as_written_and_none_of_our_environment() {
    let done = act("run = ['echo', '{service}; $HOME `id` hunter2']").await;
    assert_eq!(done.run.unwrap().detail, "exit status: 0\ncheckout; $HOME `id` [secret]");
    assert_eq!(done.recovery.unwrap().state, RecoveryState::Recovered);
    let seen =
        act("run = ['printenv', 'CARGO_PKG_NAME', 'CARGO_MANIFEST_DIR']\nenv = ['CARGO_PKG_NAME']").await;
    assert_eq!(seen.run.unwrap().detail, "exit status: 1\ninquest-oncall");
}

#[tokio::test]
async fn a_program_that_is_missing_fails_and_one_that_never_ends_is_unknown() {
    let missing = act("run = ['/no/such/program']").await;
    assert_eq!((missing.run.unwrap().end, missing.recovery), (RunEnd::Failed, None));
    let endless = act("run = ['yes']\ntimeout = '200ms'").await.run.unwrap();
    assert!(endless.end == RunEnd::Unknown && endless.detail.chars().count() <= 1000);
}

#[tokio::test]
async fn a_request_is_sent_once_and_follows_no_redirect() {
    for (reply, end) in [
        ("HTTP/1.1 204 No Content\r\n\r\n", RunEnd::Succeeded),
        ("HTTP/1.1 307 Moved\r\nlocation: /elsewhere\r\ncontent-length: 0\r\n\r\n", RunEnd::Failed),
        ("", RunEnd::Unknown),
    ] {
        let (url, requests) = listen(reply).await;
        let done =
            act(&format!("http = {{ url = '{url}/{{service}}', headers_from_env.key = 'CARGO_PKG_NAME' }}"))
                .await;
        assert_eq!(done.run.unwrap().end, end);
        let requests = requests.lock().unwrap();
        let whole =
            |request: &str| request.starts_with("POST /checkout ") && request.contains("key: inquest-oncall");
        assert!(matches!(&requests[..], [request] if whole(request)), "{requests:?}");
    }
}

#[tokio::test]
async fn while_the_journal_cannot_be_written_alerts_are_refused_people_told_and_the_heartbeat_silent() {
    let dir = tempfile::tempdir().unwrap();
    let (url, beats) = listen("HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").await;
    let (oncall, outside) =
        start(dir.path(), &format!("heartbeat_url = '{url}'\nheartbeat_every = '20ms'")).unwrap();
    let beats = || beats.lock().unwrap().len();
    let notice =
        async |index: usize| until(async || outside.notices.lock().unwrap().get(index).cloned()).await;
    until(async || (oncall.health().dependencies["heartbeat"] == Condition::Working).then_some(())).await;

    let db = rusqlite::Connection::open(dir.path().join("journal.db")).unwrap();
    let refuse = "CREATE TRIGGER full BEFORE INSERT ON marks BEGIN SELECT raise(FAIL, 'disk is full'); END";
    db.execute_batch(refuse).unwrap();
    let refusal = fire(&oncall, "Errors").await.unwrap_err().0;
    assert!(refusal.contains("disk is full"), "{refusal}");
    let before = beats();
    assert!(notice(0).await.contains("refusing alerts"));
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert!(!oncall.health().ready && beats() <= before + 1);
    assert_eq!(oncall.list(Filter::default()).await.unwrap().lines, []);

    until(async || db.execute_batch("DROP TRIGGER full").ok()).await;
    assert_eq!(notice(1).await, "Inquest can store alerts again.");
    assert!(fire(&oncall, "Errors").await.is_ok() && beats() > before + 1);
}

#[tokio::test]
async fn damage_that_a_reader_finds_is_set_aside_shown_in_health_and_told_once() {
    let dir = tempfile::tempdir().unwrap();
    let (oncall, outside) = start(dir.path(), "").unwrap();
    let id = fire(&oncall, "Errors service=checkout").await.unwrap();
    until(async || {
        oncall
            .get(id)
            .await
            .unwrap()
            .filter(|it| it.receipts.iter().any(|sent| sent.state == Delivery::Confirmed))
    })
    .await;
    let db = rusqlite::Connection::open(dir.path().join("journal.db")).unwrap();
    db.execute_batch("UPDATE incidents SET record = 'x' || record").unwrap();
    assert_eq!(check_journal(dir.path()).unwrap().damaged[0].incident, id);

    assert!(oncall.list(Filter::default()).await.unwrap().lines.iter().all(|line| line.id != id));
    let health = oncall.health();
    assert!(health.ready && health.set_aside == [id] && oncall.damage(id).is_some());
    assert!(
        matches!(&health.dependencies["incident storage"], Condition::Unable(why) if why.contains("incident 1 (Errors)"))
    );
    let told = async || db.query_row("SELECT 1 FROM set_aside WHERE told != '[]'", [], |_| Ok(())).ok();
    until(told).await;
    assert!(
        matches!(&outside.notices.lock().unwrap()[..], [notice] if notice.contains("incident 1 (Errors)"))
    );
}

#[tokio::test]
async fn alerts_are_taken_while_due_work_cannot_be_started_and_health_says_so() {
    let dir = tempfile::tempdir().unwrap();
    let (oncall, _) = start(dir.path(), "").unwrap();
    let db = rusqlite::Connection::open(dir.path().join("journal.db")).unwrap();
    db.execute_batch("INSERT INTO sends VALUES (CAST(x'ff' AS TEXT), 0, 0, 9)").unwrap();
    fire(&oncall, "Errors service=checkout").await.unwrap();
    assert!(matches!(oncall.health().dependencies["scheduler"], Condition::Unable(_)));
}
