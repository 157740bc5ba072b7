//! What happened to a suspect, beyond where it is. None of this changes the ranking.

mod address;
mod consumer;
mod remark;
mod statement;
mod usage;

use std::collections::BTreeSet;

use inquest_catalog::{Role, Side, Situation};
use inquest_core::{CauseKind, EntityKind};

pub use self::{address::Address, consumer::Redelivery, remark::Remark, statement::Statement, usage::Usage};
use crate::{
    Diagnosis, Suspicion, Telemetry,
    conventions::Meaning,
    detect::{Finding, Part, Sign, Site, mentioned_in},
    flow::Flow,
    graph::{EntityId, Relation},
    requests::Work,
};

/// A resource with this share in use is told as running out.
const NEAR_LIMIT: f64 = 0.8;

pub struct Particulars<'a> {
    /// What the catalog's mechanisms are matched against.
    pub situation: Situation,
    /// The other end of the calls or messages in question.
    pub peer: Option<EntityId>,
    /// The version that it runs now.
    pub version: Option<String>,
    pub address: Option<Address>,
    pub statement: Option<Statement>,
    pub remark: Option<Remark<'a>>,
    pub usage: Option<Usage<'a>>,
    pub flow: Option<Flow>,
    pub redelivery: Option<Redelivery>,
    /// The rise in what a program uses of a host that others need: the suspect's own, or its neighbour's.
    pub hog: Option<&'a Finding>,
}

impl<'a> Particulars<'a> {
    pub fn of(telemetry: &'a Telemetry, diagnosis: &'a Diagnosis, suspicion: &'a Suspicion) -> Self {
        let (lead, _) = &suspicion.findings[0];
        let findings = || suspicion.findings.iter();
        let error = findings()
            .find(|(it, _)| matches!(it.sign, Sign::Errors { .. } | Sign::Log { secret: None, .. }));
        let mut signs: BTreeSet<String> = findings().flat_map(|found| signs(telemetry, found)).collect();
        let remark = remark::remark(telemetry, suspicion, &signs);
        signs.extend(remark.as_ref().map(|remark| remark.class.class.clone()));

        let statement = statement::statement(telemetry, suspicion);
        let in_queue = findings().map(|(it, _)| it).chain(&diagnosis.symptom);
        let is_its_own = |flow: &Flow| consumer::handles(telemetry, suspicion.id, flow.queue);
        let flow = in_queue.filter_map(|finding| telemetry.flow(finding)).find(is_its_own);
        let redelivery = consumer::redelivery(telemetry, suspicion);
        let address = address::address(telemetry, suspicion);
        let hog = usage::hog(telemetry, diagnosis, suspicion);
        let track = telemetry.track(lead);
        let seen = [
            statement.as_ref().filter(|statement| statement.is_slow_alone).map(|_| "slow statement"),
            address.as_ref().map(|_| "one address"),
            redelivery.as_ref().map(|_| "repeated message"),
            consumer::state(telemetry, suspicion, flow),
            hog.map(|hog| if hog.entity() == suspicion.id { "hog" } else { "neighbour" }),
            track.filter(|track| track.limit.is_some() || track.role() != Role::Used).map(|_| "near limit"),
        ];
        signs.extend(seen.into_iter().flatten().map(str::to_owned));
        Self {
            usage: usage::usage(telemetry, suspicion.id, &signs),
            situation: Situation {
                entity: suspicion.entity.kind,
                cause: suspicion.kind,
                resource: track.and_then(|track| track.meaning.of.clone()),
                side: error.map_or(Side::Callee, |error| side(suspicion, error)),
                product: product(telemetry, suspicion, error),
                signs,
            },
            peer: peer(
                telemetry,
                error.filter(|_| suspicion.kind == CauseKind::Errors).unwrap_or(&suspicion.findings[0]),
            ),
            version: version(telemetry, suspicion.id),
            address,
            statement,
            remark,
            flow,
            redelivery,
            hog,
        }
    }
}

fn signs(telemetry: &Telemetry, (finding, part): &(Finding, Part)) -> Vec<String> {
    let track = telemetry.track(finding);
    let resource = track.and_then(|track| track.meaning.of.as_deref());
    let is_near_limit = track.zip(finding.shift()).is_some_and(|(track, shift)| {
        track.fullness(shift.points[shift.points.len() - 1].1).is_some_and(|full| full >= NEAR_LIMIT)
    });
    let signs = [
        telemetry.error_class(finding).map(|class| class.class.as_str()),
        resource.filter(|_| is_near_limit),
        track.filter(|track| track.role() == Role::Misses).map(|_| "misses"),
        finding.is_new().then_some("new call"),
        (*part == Part::Place).then_some("shared place"),
        (*part == Part::LastCallee).then_some("bad answer"),
    ];
    signs.into_iter().flatten().map(str::to_owned).chain(resource.map(|of| format!("metric: {of}"))).collect()
}

fn side(suspicion: &Suspicion, (error, part): &(Finding, Part)) -> Side {
    let has_code =
        matches!(suspicion.entity.kind, EntityKind::Service | EntityKind::Instance | EntityKind::Job);
    let reports_it =
        *part == Part::Caller || *part == Part::Site && matches!(error.site(), None | Some(Site::Own { .. }));
    if has_code && reports_it { Side::Caller } else { Side::Callee }
}

fn peer(telemetry: &Telemetry, (finding, part): &(Finding, Part)) -> Option<EntityId> {
    match (part, finding.site()) {
        (Part::Caller | Part::LastCallee | Part::Mentioned, _) => {
            Some(finding.entity()).filter(|seen_in| telemetry.graph.kind(*seen_in) != EntityKind::Queue)
        }
        (Part::Site, Some(Site::Call { caller, .. } | Site::Outside { caller })) => Some(*caller),
        (Part::Site, _) => mentioned_in(telemetry, finding),
        (Part::Place | Part::Elsewhere, _) => None,
    }
}

/// Of the suspect or, where it only calls a database, of that.
fn product(telemetry: &Telemetry, suspicion: &Suspicion, error: Option<&(Finding, Part)>) -> Option<String> {
    let requests = &telemetry.requests;
    let called =
        error.filter(|error| side(suspicion, error) == Side::Caller).and_then(|error| peer(telemetry, error));
    let entity = called.unwrap_or(suspicion.id);
    let call = requests.nodes.iter().position(|node| node.work == Work::Outside { peer: entity });
    let by_calls =
        call.and_then(|call| requests.attribute(call, Meaning::Datastore)).map(ToString::to_string);
    let own = telemetry.series().filter(|(_, track)| track.owner == entity);
    let names: BTreeSet<&str> = own.map(|(_, track)| track.series.name.as_str()).collect();
    by_calls
        .or_else(|| names.iter().find_map(|name| telemetry.catalog.metric(name).product().map(str::to_owned)))
}

fn version(telemetry: &Telemetry, service: EntityId) -> Option<String> {
    let requests = &telemetry.requests;
    let latest = requests.nodes.iter().rposition(|node| node.service == service)?;
    requests.value(latest, requests.resource(latest), Meaning::Version).map(ToString::to_string)
}

/// Whether an entity is the host, or runs on it.
fn is_on(telemetry: &Telemetry, entity: EntityId, host: EntityId) -> bool {
    entity == host || telemetry.graph.targets(entity, Relation::RunsOn).any(|own| own == host)
}
