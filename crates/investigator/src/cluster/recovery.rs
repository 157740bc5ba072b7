//! Where telemetry shows no symptom, the pods that a workload lacks are the measure, before a fix and after it.

use inquest_catalog::Catalog;
use inquest_cluster::{Fault, Id, Kind, View};
use inquest_core::{Gauge, RecoveryState, Symptom, Unit};
use inquest_sources::Session;
use jiff::Timestamp;

pub fn symptom(view: &View, fault: &Fault) -> Option<Symptom> {
    let mut workloads = [&fault.object].into_iter().chain(&fault.harmed);
    let (id, missing) = workloads.find_map(|id| {
        Some((id, view.readiness(*id).map(|its| its.missing).filter(|missing| *missing > 0)?))
    })?;
    Some(Symptom {
        entity: id.entity(),
        service: id.entity().as_service().map(str::to_owned),
        gauge: Gauge::Pods {
            kind: id.kind.name().to_owned(),
            namespace: id.namespace.to_owned(),
            name: id.name.to_owned(),
        },
        title: "pods not ready".to_owned(),
        unit: Unit::Count,
        points: vec![(view.now, missing.into())],
        normal: Some(0.0),
        during: missing.into(),
        limit: None,
    })
}

/// How many pods are missing now, and the verdict. `since` is when the fix had settled.
pub async fn measure(
    session: &Session,
    (kind, namespace, name): (&str, &str, &str),
    since: Timestamp,
) -> Result<(f64, (RecoveryState, &'static str)), String> {
    let unread = || format!("could not measure: the {kind} {name} could not be read");
    let (cluster, kind) =
        (session.cluster().await.ok_or_else(unread)?, Kind::named(kind).ok_or_else(unread)?);
    let catalog = Catalog::built_in();
    let view = View::new(&cluster, &catalog, since);
    let readiness = view
        .readiness(Id::new(kind, namespace, name))
        .filter(|_| cluster.has_all(Kind::Pod, namespace))
        .ok_or_else(unread)?;
    let verdict = match readiness {
        _ if readiness.wanted == 0 => (RecoveryState::NotRecovered, "it is scaled to zero"),
        _ if readiness.missing > 0 => (RecoveryState::NotRecovered, "some of its pods are still not ready"),
        _ if readiness.is_rolling => (RecoveryState::NotRecovered, "its rollout has not finished"),
        // A pod in a crash loop is ready between its crashes.
        _ if readiness.last_crash.is_some_and(|crash| crash > since) => {
            (RecoveryState::NotRecovered, "its pods still restart")
        }
        _ => (RecoveryState::Recovered, "every pod that it wants is ready"),
    };
    Ok((readiness.missing.into(), verdict))
}
