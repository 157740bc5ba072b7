//! Scores `inquest serve` while the shop breaks: its first answer, whether the fix it proposes works, and the
//! impact in its postmortem.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use demo_shop::{Alert, Launcher, USUAL_ADMIN};
use inquest_core::RecoveryState;
use inquest_oncall::{Activity, Line, Proposal, ProposalState};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use tokio::{
    net::TcpListener,
    task::block_in_place,
    time::{sleep, timeout},
};

use crate::{
    answer::Answer,
    postmortem,
    process::{Server, free_address},
    run::{Recording, Run, Trial},
    score::{FAILING_SHARE, Score},
    truth::Truth,
    waves::Schedule,
};

pub const SHOP_SETTINGS: &str = include_str!("../../deploy/demo/inquest.toml");
/// The model's settings pass through. The user's Slack, backends and tokens must not.
const PASSED_ON: [&str; 3] = ["INQUEST_MODEL", "INQUEST_AUDITOR_", "OPENAI_"];
/// Long enough for a model.
const DEADLINE: Duration = Duration::from_secs(300);
const TOTAL_WAIT: Duration = Duration::from_secs(15);
const QUICK_POLL: Duration = Duration::from_millis(25);
/// Once there is a report, each answer carries it.
const SLOW_POLL: Duration = Duration::from_millis(500);

struct Observed {
    /// With the truth as far as that report could know it.
    answer: Result<(Answer, Truth)>,
    recovered: bool,
    /// Where requests failed and the alert ended.
    postmortem_error: Option<f64>,
}

#[derive(Deserialize)]
struct Incident {
    #[serde(flatten)]
    line: Line,
    report: Value,
    proposals: Vec<Proposal>,
}

struct Api {
    server: Server,
    client: reqwest::Client,
    token: String,
}

impl Schedule {
    pub async fn score_live(&self, binary: &Path) -> Result<Vec<Score>> {
        let mut scores = Vec::new();
        for (mut case, observed) in self.play(|trial| observe(trial, binary.to_owned())).await? {
            let recovered = observed.as_ref().is_ok_and(|observed| observed.recovered);
            let postmortem_error = observed.as_ref().ok().and_then(|observed| observed.postmortem_error);
            let answer = observed.and_then(|observed| observed.answer).map(|(answer, truth)| {
                case.truth = truth;
                answer
            });
            let mut score = Score::of(&case, answer);
            score.marks.recovered = case.truth.has_one_cure().then_some(recovered);
            score.marks.postmortem = postmortem_error.map(|error| error <= postmortem::TOLERANCE);
            scores.push(score);
        }
        Ok(scores)
    }
}

async fn observe(trial: Trial, binary: PathBuf) -> Result<(Recording, Observed)> {
    let folder = tempfile::tempdir()?;
    let admin = TcpListener::bind("127.0.0.1:0").await?;
    let settings = SHOP_SETTINGS.replace(USUAL_ADMIN, &admin.local_addr()?.to_string());
    let api = block_in_place(|| Api::start(&binary, folder.path(), &settings))?;
    let launcher = Launcher { program: binary, arguments: &["shop"] };
    let mut run = trial.start(launcher, admin, Some(&api.server)).await?;

    let alert = run.alert.clone();
    let (recording, answer) = tokio::join!(run.record(), api.first_answer(&alert));
    let recording = recording?;
    let answer = answer.and_then(|answer| {
        let seen_until = Timestamp::deserialize(&answer.report["window"]["end"])?;
        Ok((answer, run.truth_at(seen_until)))
    });
    let recovered = answer.is_ok()
        && api.fix(&run).await.unwrap_or_else(|error| {
            eprintln!("{} with seed {}: {error:#}", trial.scenario, trial.seed);
            false
        });
    let books = run.books();
    let mut postmortem_error = None;
    if recovered && books.failed_requests as f64 > FAILING_SHARE * books.requests as f64 {
        let error = postmortem::worst_error(&api.final_postmortem().await?, &books);
        let Trial { scenario, seed } = trial;
        let failed = books.failed_requests;
        eprintln!(
            "{scenario} with seed {seed}: {failed} failed, and the postmortem is off by {:.1}%",
            100.0 * error
        );
        postmortem_error = Some(error);
    }
    run.shop.close().await?;
    Ok((recording, Observed { answer, recovered, postmortem_error }))
}

impl Api {
    fn start(binary: &Path, folder: &Path, settings: &str) -> Result<Self> {
        let config = folder.join("inquest.toml");
        fs::write(&config, settings)?;
        let token = format!("{:032x}", rand::random::<u128>());
        let server = Server::start(binary, free_address()?, &folder.join("data"), |command| {
            let passes = |name: &str| PASSED_ON.iter().any(|start| name.starts_with(start));
            command
                .env_clear()
                .envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(passes)));
            command.env("INQUEST_APPROVERS", format!("you:{token}")).arg("--config").arg(config);
        })?;
        Ok(Self { server, client: reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?, token })
    }

    /// The time is to the first report of any kind, but a model is allowed to finish before it is judged.
    async fn first_answer(&self, alert: &Alert) -> Result<Answer> {
        let answered =
            |incident: &Incident| incident.line.finding.as_ref().is_some_and(|it| it.at >= alert.starts_at);
        let mut incident = self.newest_where(QUICK_POLL, answered).await?;
        let seconds = Timestamp::now().duration_since(alert.starts_at).as_secs_f64();
        if incident.line.activity == Activity::Investigating {
            incident =
                self.newest_where(QUICK_POLL, |it| it.line.activity != Activity::Investigating).await?;
        }
        Ok(Answer { report: incident.report, seconds, peak_bytes: self.server.peak_bytes().ok() })
    }

    /// Approves what is proposed. True if Inquest measures a recovery, and the shop's own alert resolves.
    async fn fix(&self, run: &Run) -> Result<bool> {
        let incident = self.newest_where(SLOW_POLL, |_| true).await?;
        let Some(proposal) = incident.proposals.last().filter(|it| it.state == ProposalState::Pending) else {
            return Ok(false);
        };
        let url = self.server.url(&format!("/api/proposals/{}/approve", proposal.id));
        self.client.post(url).bearer_auth(&self.token).send().await?.error_for_status()?;
        let done = |it: &&Proposal| it.id == proposal.id && it.state == ProposalState::Done;
        let incident = self.newest_where(SLOW_POLL, |it| it.proposals.iter().any(|it| done(&it))).await?;
        let recovery = incident.proposals.iter().find(done).and_then(|proposal| proposal.recovery.as_ref());
        Ok(recovery.is_some_and(|it| it.state == RecoveryState::Recovered) && run.shop.calms_down().await)
    }

    /// Once the impact has been counted to the end of the alert, or has had ample time to be.
    async fn final_postmortem(&self) -> Result<String> {
        let is_totalled = |it: &Incident| {
            let as_of = Timestamp::deserialize(&it.report["impact"]["as_of"]).ok();
            it.line.resolved_at.is_some_and(|end| as_of >= Some(end))
        };
        timeout(TOTAL_WAIT, self.newest_where(SLOW_POLL, is_totalled)).await.ok().transpose()?;
        let id = self.newest_where(SLOW_POLL, |_| true).await?.line.id;
        let request = self.client.get(self.server.url(&format!("/incidents/{id}/postmortem.md")));
        Ok(request.bearer_auth(&self.token).send().await?.error_for_status()?.text().await?)
    }

    async fn newest_where(&self, every: Duration, wanted: impl Fn(&Incident) -> bool) -> Result<Incident> {
        #[derive(Deserialize)]
        struct Page {
            incidents: Vec<Incident>,
        }
        let polling = async {
            loop {
                let request =
                    self.client.get(self.server.url("/api/incidents?limit=1")).bearer_auth(&self.token);
                let page: Page = request.send().await?.error_for_status()?.json().await?;
                if let Some(incident) = page.incidents.into_iter().find(&wanted) {
                    return Ok(incident);
                }
                sleep(every).await;
            }
        };
        timeout(DEADLINE, polling).await.context("the incident went no further")?
    }
}
