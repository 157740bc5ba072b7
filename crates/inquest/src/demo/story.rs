//! The demo, step by step, as its user sees it.

use std::{
    future::pending,
    io::{self, IsTerminal},
    thread,
    time::Instant,
};

use anyhow::{Context, Result};
use demo_shop::{Alert, Fault, Shop};
use inquest_core::{Recovery, RecoveryState, format::level, wording};
use inquest_oncall::{Activity, Filter, Incident, Oncall, Proposal, ProposalState};
use tokio::sync::oneshot;

use super::{APPROVER, Args};
use crate::terminal;

pub struct Story<'a> {
    args: &'a Args,
    shop: &'a Shop,
    oncall: &'a Oncall,
    url: &'a str,
    token: &'a str,
    began: Instant,
}

impl<'a> Story<'a> {
    pub fn new(args: &'a Args, shop: &'a Shop, oncall: &'a Oncall, url: &'a str, token: &'a str) -> Self {
        Self { args, shop, oncall, url, token, began: Instant::now() }
    }

    /// True if it ends in a measured recovery.
    pub async fn tell(&self) -> Result<bool> {
        let plan = self.args.fault.plan(self.args.seed);
        self.say(&format!("Inquest is at {}, and the shop is open.", self.url));
        self.say(&format!("For {} s it runs as usual, so that there is a normal.", plan.warm_up.as_secs()));
        self.shop.play(&plan).await?;
        let victims: Vec<_> = plan.faults.iter().map(Fault::place).collect();
        let place = if victims.is_empty() { String::new() } else { format!(" in {}", victims.join(" and ")) };
        self.say(&format!("Now: {}{place}. Inquest is not told.", self.args.fault));

        let alert = self.shop.alerted(&plan).await?;
        self.say(&format!("{:?} fires, and its webhook reaches Inquest.", alert.rule));
        let settled = [Activity::AwaitingApproval, Activity::Idle];
        let incident = self
            .incident(&alert, |incident| {
                incident.report.is_some() && settled.contains(&incident.line.activity)
            })
            .await?;
        let report = incident.report.as_ref().context("the incident has no report")?;
        self.say("The report:");
        terminal::print(&terminal::report(report))?;
        terminal::note("");

        match incident.proposals.last() {
            Some(proposal) => self.fix(&alert, &incident, proposal).await,
            None => {
                let why = incident.no_action.unwrap_or_default();
                self.say(format!("No fix is proposed. {why}").trim_end());
                Ok(false)
            }
        }
    }

    pub async fn linger(&self) {
        let admin = self.shop.admin_address();
        self.say(&format!("Everything stays up until Ctrl-C. The pages are at {}.", self.url));
        self.say(&format!("To break it again: inquest shop --admin {admin} chaos flag-pair"));
        pending().await
    }

    async fn fix(&self, alert: &Alert, incident: &Incident, proposal: &Proposal) -> Result<bool> {
        let reached = |done: fn(ProposalState) -> bool| async move {
            let ours = |each: &&Proposal| each.id == proposal.id && done(each.state);
            let incident = self.incident(alert, |it| it.proposals.iter().any(|each| ours(&each))).await?;
            incident.proposals.iter().find(ours).cloned().context("the proposal has gone")
        };
        let fix = format!("`{}` for {}", proposal.action, proposal.place());
        if !self.args.once {
            let page = format!("{}/incidents/{}", self.url, incident.line.id);
            self.say(&format!("Approve {fix} at {page}, with the token {}", self.token));
        }
        let decided = tokio::select! {
            biased;
            decided = reached(|state| state != ProposalState::Pending) => decided?,
            () = self.consent() => self.oncall.approve(&proposal.id, APPROVER).await?,
        };
        if [ProposalState::Rejected, ProposalState::Expired, ProposalState::Withdrawn]
            .contains(&decided.state)
        {
            self.say(&decided.status());
            return Ok(false);
        }
        self.say(&format!("Approved {fix}. Inquest runs it, then measures whether it worked."));
        let done = reached(|state| state == ProposalState::Done).await?;
        let ending = done.recovery.as_ref().map_or_else(|| done.status(), figures);
        done.still_to_do.iter().for_each(|rest| self.say(rest));
        terminal::print(&terminal::inert(&ending))?;
        Ok(done.recovery.is_some_and(|recovery| recovery.state == RecoveryState::Recovered))
    }

    /// Ends when the person at the terminal agrees, which `--once` does for them.
    async fn consent(&self) {
        if self.args.once {
            return;
        }
        let (sender, pressed) = oneshot::channel();
        if io::stdin().is_terminal() {
            self.say("Or press Enter here.");
            // A plain thread, since a read of the terminal cannot be cancelled.
            thread::spawn(move || io::stdin().lines().next().map(|_| sender.send(())));
        } else {
            drop(sender);
        }
        if pressed.await.is_err() {
            pending().await
        }
    }

    /// Waits until the incident that holds the alert is as wanted.
    async fn incident(&self, alert: &Alert, wanted: impl Fn(&Incident) -> bool) -> Result<Incident> {
        let mut changes = self.oncall.changes();
        loop {
            for line in self.oncall.list(Filter::default()).await?.lines {
                let holds = |incident: &Incident| {
                    incident.alerts.iter().any(|it| it.alert.starts_at == alert.starts_at)
                };
                if let Some(incident) = self.oncall.get(line.id).await?.filter(holds).filter(&wanted) {
                    return Ok(incident);
                }
            }
            changes.changed().await?;
        }
    }

    fn say(&self, text: &str) {
        terminal::note(&format!("[{:4.1} s] {text}", self.began.elapsed().as_secs_f64()));
    }
}

/// Such as `recovered: failed requests went from 52% to 0%`.
fn figures(recovery: &Recovery) -> String {
    let Recovery { state, title, unit, before, after, reason, .. } = recovery;
    let state = wording::recovery(*state).to_lowercase();
    match (before, after) {
        (Some(before), Some(after)) => {
            format!("{state}: {title} went from {} to {}", level(*before, *unit), level(*after, *unit))
        }
        _ => format!("{state}: {reason}"),
    }
}
