//! One address of a service that fails, while its others answer. An instance that is down leaves no span to name it.

use inquest_catalog::host_of;

use crate::{
    Suspicion, Telemetry,
    conventions::Meaning,
    detect::{Part, Sign, Site, Vote},
    stats::{Share, mode},
};

/// Decades of surprise at which the other addresses count as fine.
const STANDS_OUT: f64 = 3.0;

pub struct Address {
    pub host: String,
    /// The calls since the onset that failed: to this address, and to the others.
    pub failed: [Share; 2],
}

pub fn address(telemetry: &Telemetry, suspicion: &Suspicion) -> Option<Address> {
    let (finding, _) = suspicion.findings.iter().find(|(finding, part)| {
        *part == Part::Site
            && matches!(finding.sign, Sign::Errors { site: Site::Call { answered: false, .. }, .. })
    })?;
    let address =
        |vote: &Vote| telemetry.requests.attribute(vote.node, Meaning::PeerAddress)?.text().map(host_of);
    let (host, sampled) = (mode(finding.showing().filter_map(address))?, finding.sampled.as_ref()?);
    let failed = [true, false].map(|is_it| {
        let calls = sampled.votes[sampled.rise.split..].iter();
        Share::of(
            calls
                .filter(|vote| address(vote).is_some_and(|own| (own == host) == is_it))
                .map(|vote| vote.value > 0.0),
        )
    });
    let is_alone =
        failed[0].surprise_over(failed[1]) >= STANDS_OUT && failed[1].rate() < failed[0].rate() / 4.0;
    is_alone.then(|| Address { host: host.to_owned(), failed })
}
