//! The mechanisms of faults, and how often each is drawn.

mod effect;
mod plan;

pub use self::plan::{plan, plan_at};
use super::{
    random::Random,
    setup::{Setup, Spans},
    system::Role,
};

pub struct Fault {
    pub mechanism: Mechanism,
    /// The name that a right answer gives.
    pub entity: String,
    /// The program that takes a host's CPU, which is as right an answer as the host.
    pub program: Option<String>,
    /// The components that it acts on directly.
    pub components: Vec<usize>,
    pub description: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mechanism {
    CpuHog,
    CpuLimit,
    DiskIoHog,
    MemoryLeak,
    CrashLoop,
    Slowdown,
    Stalls,
    NetworkDelay,
    PacketLoss,
    Errors,
    Killed,
    WrongBody,
    EarlyReturn,
    SwallowedException,
    BadDeploy,
    FeatureFlag,
    BadInstance,
    BadNode,
    /// A program from outside the system takes a host's CPU.
    StarvedNode,
    BadZone,
    DiskFilling,
    DatabaseSlow,
    DatabaseDown,
    DatabaseLock,
    DatabaseConnections,
    CacheDown,
    CacheEmptied,
    CacheEvicting,
    WrongCredentials,
    ProviderFailing,
    ProviderSlow,
    ConsumerStopped,
    ConsumerSlow,
    ConsumerStuck,
    /// Something that a consumer calls is slow.
    ConsumerWaits,
    ProducerDeploy,
    ProducerSurge,
    RepeatedCalls,
    RetryStorm,
    PoolLeak,
    DescriptorLeak,
    NoisyTenant,
}

impl Mechanism {
    /// One that the setup is able to show.
    pub fn draw(setup: &Setup, random: &mut Random) -> Self {
        use Mechanism::*;
        let given = |condition: bool, weight: f64| if condition { weight } else { 0.0 };
        let (traced, full) = (setup.spans.is_some(), setup.spans == Some(Spans::Full));
        let resources = setup.containers.is_some();
        let stores = setup.names_dependencies() || setup.exporters;
        let queues = full || setup.exporters;
        let in_code = if full { 2.0 } else { 9.0 };
        random.weighted(&[
            (given(resources, 10.0), CpuHog),
            (given(resources, 2.5), CpuLimit),
            (given(resources, 2.0), DiskIoHog),
            (given(resources, 5.0), MemoryLeak),
            (given(!setup.is_cloud(), 1.5), CrashLoop),
            (if setup.is_cloud() { 20.0 } else { 7.0 }, Slowdown),
            (3.0, Stalls),
            (given(!setup.is_cloud(), 9.0), NetworkDelay),
            (given(!setup.is_cloud(), 3.5), PacketLoss),
            (if setup.is_cloud() { 16.0 } else { 7.0 }, Errors),
            (given(!setup.is_cloud(), 4.5), Killed),
            (given(traced, 4.0), WrongBody),
            (given(traced, in_code), EarlyReturn),
            (given(traced, in_code), SwallowedException),
            (given(setup.versions, 6.0), BadDeploy),
            (given(full, 5.0), FeatureFlag),
            (given(!setup.is_cloud(), 4.0), BadInstance),
            (given(setup.placement, 4.0), BadNode),
            (given(setup.placement && setup.exporters, 6.0), StarvedNode),
            (given(setup.placement, 3.0), BadZone),
            (given(setup.exporters, 3.5), DiskFilling),
            (given(setup.names_dependencies(), 3.5), DatabaseSlow),
            (given(stores, 2.0), DatabaseDown),
            (given(stores, 2.0), DatabaseLock),
            (given(stores, 1.5), DatabaseConnections),
            (given(stores, 2.0), CacheDown),
            (given(setup.exporters, 2.5), CacheEmptied),
            (given(setup.exporters, 1.5), CacheEvicting),
            (given(full, 2.5), WrongCredentials),
            (given(setup.names_dependencies(), 3.0), ProviderFailing),
            (given(setup.names_dependencies(), 2.5), ProviderSlow),
            (given(queues, 2.5), ConsumerStopped),
            (given(queues, 2.5), ConsumerSlow),
            (given(full && setup.versions, 2.0), ProducerDeploy),
            (given(queues, 1.5), ConsumerStuck),
            (given(full, 4.0), ConsumerWaits),
            (given(full && setup.exporters, 6.0), ProducerSurge),
            (given(traced, 2.5), RepeatedCalls),
            (given(full, 2.0), RetryStorm),
            (given(!setup.is_cloud(), 2.0), PoolLeak),
            (given(full, 1.0), DescriptorLeak),
            (given(full, 2.0), NoisyTenant),
        ])
    }

    /// The role that the system must have, beyond services.
    pub fn needs(self) -> Option<Role> {
        use Mechanism::*;
        match self {
            DatabaseSlow | DatabaseDown | DatabaseLock | DatabaseConnections | PoolLeak => {
                Some(Role::Database)
            }
            CacheDown | CacheEmptied | CacheEvicting => Some(Role::Cache),
            ProviderFailing | ProviderSlow => Some(Role::Provider),
            ConsumerStopped | ConsumerSlow | ConsumerStuck | ConsumerWaits | ProducerDeploy
            | ProducerSurge => Some(Role::Worker),
            _ => None,
        }
    }

    /// A disk that is not yet full harms no caller, nor do bad or many messages.
    pub fn can_share_an_alert(self) -> bool {
        !matches!(self, Self::DiskFilling | Self::ProducerDeploy | Self::ProducerSurge)
    }

    /// In snake case.
    pub fn name(self) -> String {
        let mut name = String::new();
        for letter in format!("{self:?}").chars() {
            if letter.is_uppercase() && !name.is_empty() {
                name.push('_');
            }
            name.push(letter.to_ascii_lowercase());
        }
        name
    }
}
