//! The ways to break the shop. A seed picks the size of each.

use std::time::Duration;

use rand::prelude::*;

use crate::{
    disk,
    protocol::{CURRENCIES, Defect, Operation, SIGNING_KEYS, Service},
    providers::{Provider, Trouble},
    shoppers::TENANTS,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Fault {
    /// A new version with a defect, on every instance or on one.
    BadDeploy {
        service: Service,
        defect: Defect,
        canary: bool,
    },
    /// Running instances stop handing connections back.
    ConnectionLeak {
        service: Service,
        share: f64,
    },
    /// The first flag has long been on for `percent` of users; now the second is too.
    FlagPair {
        service: Service,
        flags: [String; 2],
        percent: [u64; 2],
    },
    /// Running instances are switched to debug logging.
    DebugLogging {
        service: Service,
        line: String,
    },
    /// Its surroundings slow every instance down, which no restart cures.
    Slow {
        service: Service,
        extra: Duration,
    },
    BadInstance {
        service: Service,
        defect: Defect,
    },
    Killed {
        service: Service,
    },
    /// Its batch size is set to one.
    Unbatched {
        service: Service,
    },
    /// Its timeout for one call is set too short, with retries and no back-off.
    Impatient {
        service: Service,
        defect: Defect,
    },
    /// One tenant's huge listings take about `load` times what the service's pools can give.
    NoisyTenant {
        service: Service,
        tenant: usize,
        rows: u32,
        load: f64,
    },
    ThirdParty {
        provider: Provider,
        trouble: Trouble,
    },
    /// The telemetry agent refuses all that the service sends.
    Muted {
        service: Service,
    },
    /// Old copies of mails are no longer removed from the disk.
    NoCleanUp,
}

impl Fault {
    /// The name of the service, provider or host where it lies.
    pub fn place(&self) -> &'static str {
        match self {
            Self::ThirdParty { provider, .. } => provider.endpoint().0,
            Self::NoCleanUp => disk::HOST,
            _ => self.service().name(),
        }
    }

    /// The service where it lies, or else the one that feels it first.
    pub fn service(&self) -> Service {
        match self {
            Self::BadDeploy { service, .. }
            | Self::ConnectionLeak { service, .. }
            | Self::FlagPair { service, .. }
            | Self::DebugLogging { service, .. }
            | Self::Slow { service, .. }
            | Self::BadInstance { service, .. }
            | Self::Killed { service }
            | Self::Unbatched { service }
            | Self::Impatient { service, .. }
            | Self::NoisyTenant { service, .. }
            | Self::Muted { service } => *service,
            Self::ThirdParty { provider, .. } => provider.caller(),
            Self::NoCleanUp => Service::Mailer,
        }
    }
}

pub fn bad_deploy(service: Service, random: &mut StdRng) -> Fault {
    let canary = random.random_bool(0.25);
    let defect = if random.random_bool(0.7) {
        let lost = if canary { 4 } else { random.random_range(2..=4) };
        Defect::MissingRates(CURRENCIES.sample(random, lost).map(|code| (*code).to_owned()).collect())
    } else {
        Defect::ExtraWork(delay(random))
    };
    Fault::BadDeploy { service, defect, canary }
}

pub fn connection_leak(service: Service, random: &mut StdRng) -> Fault {
    Fault::ConnectionLeak { service, share: random.random_range(0.3..0.8) }
}

pub fn flag_pair(service: Service, random: &mut StdRng) -> Fault {
    let mut flags = service.flags().to_vec();
    flags.shuffle(random);
    let percent = [random.random_range(45..=65), random.random_range(55..=80)];
    Fault::FlagPair { service, flags: [flags[0].to_owned(), flags[1].to_owned()], percent }
}

pub fn debug_logging(service: Service, random: &mut StdRng) -> Fault {
    let lines = [
        "request headers: Accept: */*, Authorization: Bearer ",
        "client options: region=eu timeout=2s api_key=",
        "session for user shop with password=",
    ];
    Fault::DebugLogging { service, line: pick(&lines, random).to_owned() }
}

pub fn slow(service: Service, random: &mut StdRng) -> Fault {
    Fault::Slow { service, extra: delay(random) }
}

pub fn bad_instance(service: Service, random: &mut StdRng) -> Fault {
    let defects = [
        Defect::LostKeys(random.random_range(SIGNING_KEYS - 1..=SIGNING_KEYS)),
        Defect::ExtraWork(delay(random)),
    ];
    Fault::BadInstance { service, defect: pick(&defects, random) }
}

pub fn impatient(random: &mut StdRng) -> Fault {
    let calls = [
        (Service::Gateway, Operation::PlaceOrder, 75.0),
        (Service::Checkout, Operation::Charge, 36.0),
        (Service::Checkout, Operation::Reserve, 16.0),
    ];
    let (service, call, usual_ms) = pick(&calls, random);
    let timeout = Duration::from_millis((usual_ms * random.random_range(0.65..0.8)) as u64);
    Fault::Impatient {
        service,
        defect: Defect::Impatient { call, timeout, attempts: random.random_range(3..=5) },
    }
}

pub fn noisy_tenant(random: &mut StdRng) -> Fault {
    Fault::NoisyTenant {
        service: pick(&[Service::Checkout, Service::Inventory], random),
        tenant: random.random_range(0..TENANTS.len()),
        rows: random.random_range(4..=8) * 1000,
        load: random.random_range(0.9..1.4),
    }
}

pub fn third_party(provider: Provider, random: &mut StdRng) -> Fault {
    let troubles = [Trouble::Failing(random.random_range(0.3..0.9)), Trouble::Slow(delay(random))];
    Fault::ThirdParty { provider, trouble: pick(&troubles, random) }
}

fn delay(random: &mut StdRng) -> Duration {
    Duration::from_millis(random.random_range(170..450))
}

pub fn pick<T: Clone>(choices: &[T], random: &mut StdRng) -> T {
    choices.choose(random).expect("there is always a choice").clone()
}
