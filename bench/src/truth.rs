//! What really happened in a case. It is fixed from the fault's mechanism, and only the scorer reads it.

use demo_shop::{Fault, Injected, Plan, Scenario, Service, Summary, Trouble};
use inquest_core::{CauseKind, Outcome};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub const TRUTH_FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Truth {
    /// Any one of them is right. None in a healthy control.
    pub root_cause_services: Vec<String>,
    #[serde(default)]
    pub fault: String,
    #[serde(default)]
    pub injected_at: Option<Timestamp>,
    /// Set in a cluster's case, where `fault` is the mechanism: `app`, `node` or `namespace`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object_kind: Option<String>,
    /// The names are separate causes, and all must be listed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub independent: bool,
    /// Which signals a generated case has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signals: Option<String>,
    /// For whoever studies a miss.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// What only a run of the demo shop can tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shop: Option<ShopTruth>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShopTruth {
    pub format: u32,
    pub scenario: Scenario,
    pub seed: u64,
    /// The plan in words, for whoever studies a miss.
    pub plan: String,
    pub causes: Vec<Cause>,
    /// Any one of them is right.
    pub outcomes: Vec<Outcome>,
    /// From the fault to the end of the telemetry.
    pub books: Summary,
    /// Must be in no report.
    pub secret: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cause {
    /// The name of the service, provider or host at fault.
    pub service: String,
    pub kind: CauseKind,
    /// The version, the flags, the instance or the tenant.
    pub targets: Vec<String>,
    /// The declared action that cures it, if one does.
    pub action: Option<String>,
}

impl Truth {
    /// As far as it is known before the run.
    pub fn planned(scenario: Scenario, seed: u64) -> Self {
        let plan = scenario.plan(seed);
        let causes: Vec<_> = plan.faults.iter().map(Cause::of).collect();
        Self {
            root_cause_services: causes.iter().map(|cause| cause.service.clone()).collect(),
            fault: if causes.is_empty() { "none".to_owned() } else { scenario.to_string() },

            shop: Some(ShopTruth {
                format: TRUTH_FORMAT,
                scenario,
                seed,
                plan: format!("{:?} after {:?}", plan.faults, plan.prelude),
                causes,
                outcomes: outcomes(&plan),
                books: Summary::default(),
                secret: None,
            }),
            ..Self::default()
        }
    }

    pub fn complete(&mut self, injected: &Injected, books: Summary, secret: &str) {
        self.injected_at = (!self.is_control()).then_some(injected.at);
        if let Some(shop) = &mut self.shop {
            for (cause, targets) in shop.causes.iter_mut().zip(&injected.targets) {
                cause.targets = targets.clone();
            }
            shop.books = books;
            shop.secret = Some(secret.to_owned());
        }
    }

    pub fn is_control(&self) -> bool {
        self.root_cause_services.is_empty()
    }

    pub fn has_several_causes(&self) -> bool {
        self.independent || self.shop.as_ref().is_some_and(|shop| shop.causes.len() > 1)
    }

    /// Whether one declared action ends the whole incident.
    pub fn has_one_cure(&self) -> bool {
        self.shop
            .as_ref()
            .is_some_and(|shop| matches!(shop.causes.as_slice(), [Cause { action: Some(_), .. }]))
    }
}

impl Cause {
    fn of(fault: &Fault) -> Self {
        let (kind, action) = match fault {
            Fault::BadDeploy { .. } => (CauseKind::Deploy, Some("roll-back")),
            Fault::FlagPair { .. } => (CauseKind::Flag, Some("flag-off")),
            Fault::ConnectionLeak { .. } => (CauseKind::Saturation, Some("restart")),
            Fault::DebugLogging { .. } => (CauseKind::Secret, Some("restart")),
            Fault::BadInstance { .. } => (CauseKind::Instance, Some("restart")),
            Fault::Killed { service: Service::Mailer } => (CauseKind::Down, Some("restart-worker")),
            Fault::NoCleanUp => (CauseKind::Saturation, Some("clean-up")),
            Fault::Killed { .. } => (CauseKind::Down, Some("restart")),
            Fault::Slow { .. } => (CauseKind::Slow, None),
            Fault::Unbatched { .. } => (CauseKind::Fanout, None),
            Fault::Impatient { .. } => (CauseKind::Retries, None),
            Fault::NoisyTenant { .. } => (CauseKind::Tenant, None),
            Fault::ThirdParty { trouble: Trouble::Failing(_), .. } => (CauseKind::Errors, None),
            Fault::ThirdParty { trouble: Trouble::Slow(_), .. } => (CauseKind::Slow, None),
            Fault::Muted { .. } => (CauseKind::Silent, None),
        };
        Self {
            service: fault.place().to_owned(),
            kind,
            targets: Vec::new(),
            action: action.map(str::to_owned),
        }
    }
}

/// Where the cause lies beyond what telemetry shows, it is also right to say so.
fn outcomes(plan: &Plan) -> Vec<Outcome> {
    match plan.faults.as_slice() {
        [] => vec![Outcome::NoAnomaly, Outcome::Inconclusive],
        [Fault::Muted { .. }] => vec![Outcome::CauseFound, Outcome::Inconclusive, Outcome::CannotMeasure],
        _ => vec![Outcome::CauseFound],
    }
}
