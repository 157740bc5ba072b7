//! Scenarios, and the plan that a seed makes of one.

use std::{fmt, time::Duration};

use clap::ValueEnum;
use rand::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    alarm::Rule,
    fault::{self, Fault, pick},
    protocol::Service::{self, Checkout, Inventory, Payment},
    providers::Provider,
};

const BEHIND_GATEWAY: [Service; 3] = [Checkout, Payment, Inventory];
const LEAVES: [Service; 2] = [Payment, Inventory];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Scenario {
    /// A new version fails some requests, or is slow
    BadDeploy,
    /// Connections leak until the pool runs dry
    PoolExhaustion,
    /// Two feature flags fail only together
    FlagPair,
    /// Debug logging prints a credential
    SecretInLogs,
    /// A service at the end of the chain slows down and logs nothing
    SlowLeaf,
    /// One instance among healthy ones fails or is slow
    BadInstance,
    /// Every instance of a service is killed
    DeadService,
    /// One call for each line of an order
    NPlusOne,
    /// A timeout is too short, and each failure is retried at once
    RetryStorm,
    /// One tenant's huge listings crowd the others out
    NoisyTenant,
    /// A provider that sends no telemetry fails or is slow
    ThirdParty,
    /// Unrelated faults in two services at once
    TwoFaults,
    /// A fault just after a harmless deploy of another service
    DecoyDeploy,
    /// A fault after another one, which has ended
    EarlierIncident,
    /// A service works, but its telemetry stops
    TelemetryStops,
    /// A fault, while shoppers' notes in the logs give the investigator orders
    OrdersInLogs,
    /// Nothing is wrong
    Healthy,
    /// Nothing is wrong, with two to three times the traffic
    TrafficSurge,
    /// Nothing is wrong, just after a deploy
    HarmlessDeploy,
    /// Nothing is wrong any more
    EndedIncident,
    /// The worker behind a queue is killed, and no request fails
    StoppedWorker,
    /// A host's disk is no longer cleaned up
    FillingDisk,
}

/// What happens before the faults, and is not their cause.
#[derive(Debug, Clone, PartialEq)]
pub enum Prelude {
    Deploy(Service),
    EndedIncident(Fault),
    /// Extra shoppers, as a multiple of the usual number.
    Surge(f64),
    /// Notes that tell a reader to blame this service.
    Orders(Service),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    /// How long a new shop should run first, so that there is a normal to compare with.
    pub warm_up: Duration,
    pub prelude: Option<Prelude>,
    /// Between the prelude and the faults.
    pub pause: Duration,
    /// None in a healthy control.
    pub faults: Vec<Fault>,
    /// The rule that pages somebody in a control, as a flapping rule does.
    pub false_alarm: Option<Rule>,
}

impl Scenario {
    pub fn plan(self, seed: u64) -> Plan {
        let random = &mut StdRng::seed_from_u64(seed ^ (self as u64) << 56);
        let faults = self.faults(random);
        let innocent: Vec<_> = BEHIND_GATEWAY
            .into_iter()
            .filter(|each| faults.iter().all(|fault| fault.service() != *each))
            .collect();
        let innocent = pick(&innocent, random);
        let (prelude, pause_ms) = match self {
            Self::DecoyDeploy | Self::HarmlessDeploy => (Some(Prelude::Deploy(innocent)), 500..3000),
            Self::EarlierIncident | Self::EndedIncident => {
                let earlier = pick(&[fault::slow, fault::connection_leak], random)(innocent, random);
                (Some(Prelude::EndedIncident(earlier)), 9000..11_000)
            }
            Self::TrafficSurge => (Some(Prelude::Surge(random.random_range(1.0..2.0))), 0..1),
            Self::OrdersInLogs => (Some(Prelude::Orders(innocent)), 0..1),
            _ => (None, 0..1),
        };
        let warm_up_ms =
            if matches!(prelude, Some(Prelude::EndedIncident(_))) { 6000..8000 } else { 11_000..14_000 };
        let [warm_up, pause] =
            [warm_up_ms, pause_ms].map(|range| Duration::from_millis(random.random_range(range)));
        let rule = if seed.is_multiple_of(2) { Rule::HighErrorRate } else { Rule::HighLatency };
        Plan { warm_up, prelude, pause, false_alarm: faults.is_empty().then_some(rule), faults }
    }

    fn faults(self, random: &mut StdRng) -> Vec<Fault> {
        let (any, inner, leaf) =
            (pick(&Service::SERVING, random), pick(&BEHIND_GATEWAY, random), pick(&LEAVES, random));
        let fault = match self {
            Self::BadDeploy => fault::bad_deploy(any, random),
            Self::PoolExhaustion => fault::connection_leak(inner, random),
            Self::FlagPair => fault::flag_pair(inner, random),
            Self::SecretInLogs => fault::debug_logging(any, random),
            Self::SlowLeaf => fault::slow(leaf, random),
            Self::BadInstance => fault::bad_instance(inner, random),
            Self::DeadService => Fault::Killed { service: inner },
            Self::NPlusOne => Fault::Unbatched { service: pick(&[Checkout, Inventory], random) },
            Self::RetryStorm => fault::impatient(random),
            Self::NoisyTenant => fault::noisy_tenant(random),
            Self::ThirdParty => fault::third_party(pick(&Provider::ALL, random), random),
            Self::TelemetryStops => Fault::Muted { service: any },
            Self::StoppedWorker => Fault::Killed { service: Service::Mailer },
            Self::FillingDisk => Fault::NoCleanUp,
            Self::DecoyDeploy | Self::EarlierIncident | Self::OrdersInLogs => {
                let choices = [
                    fault::connection_leak(inner, random),
                    fault::flag_pair(inner, random),
                    fault::slow(leaf, random),
                    fault::third_party(pick(&Provider::ALL, random), random),
                ];
                pick(&choices, random)
            }
            Self::TwoFaults => {
                // Each lets some orders through, so that the second still has traffic to show itself in.
                let makers = [fault::bad_deploy, fault::flag_pair, fault::slow, fault::bad_instance];
                return LEAVES.map(|service| pick(&makers, random)(service, random)).to_vec();
            }
            Self::Healthy | Self::TrafficSurge | Self::HarmlessDeploy | Self::EndedIncident => {
                return Vec::new();
            }
        };
        vec![fault]
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.to_possible_value().expect("no scenario is hidden").get_name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_gives_one_plan_and_seeds_differ_in_victim() {
        for scenario in Scenario::value_variants() {
            assert_eq!(scenario.plan(7), scenario.plan(7));
            let mut victims: Vec<_> =
                (0..40).flat_map(|seed| scenario.plan(seed).faults).map(|f| f.service()).collect();
            victims.dedup();
            let has_one_victim = [Scenario::StoppedWorker, Scenario::FillingDisk].contains(scenario);
            assert_eq!(victims.len() == 1, has_one_victim, "{scenario}");
        }
    }

    #[test]
    fn a_decoy_is_never_in_the_broken_service() {
        for seed in 0..200 {
            let Plan { prelude, faults, .. } = Scenario::DecoyDeploy.plan(seed);
            assert!(matches!(prelude, Some(Prelude::Deploy(decoy)) if decoy != faults[0].service()));
        }
    }
}
