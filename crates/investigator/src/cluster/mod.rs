//! What the cluster's objects add to the sweep's report: the sweep says where, and the objects say why.

mod claims;
mod join;
mod logs;
mod precedence;
pub mod recovery;
mod summary;

use inquest_catalog::Catalog;
use inquest_cluster::{Focus, Hints, View, diagnose};
use inquest_core::{Report, format::date};
use inquest_sources::Session;
use jiff::SignedDuration;

use crate::sweep;

/// Objects have no history. Further from the alert than this, the report says so.
const MAX_DISTANCE: SignedDuration = SignedDuration::from_mins(15);

/// Does nothing where no cluster is configured.
pub async fn check(session: &Session, catalog: &Catalog, report: &mut Report) {
    let Some(cluster) = session.cluster().await.filter(|cluster| !cluster.is_empty()) else { return };
    let view = View::new(&cluster, catalog, report.subject.at);
    let focus = Focus::of(&view, &report.subject);
    let lines = logs::read(session, &view.log_sources(&focus)).await;
    let view = view.with_logs(&lines);

    // A cause with no symptom rests on logs alone, which are loudest at the victims.
    let cause = report.cause().filter(|_| report.symptom.is_some()).map(|cause| cause.entity.clone());
    let diagnosis = diagnose(&view, &focus, Hints { calls: &report.calls, cause: cause.as_ref() });
    join::join(session, &view, &focus, diagnosis, report).await;

    let distance = view.now.duration_since(report.subject.at);
    if distance.abs() > MAX_DISTANCE {
        let side = if distance.is_positive() { "after" } else { "before" };
        report.gaps.push(format!(
            "kubernetes: the objects are as they were at {}, well {side} the alert, and events expire after an hour",
            date(view.now)
        ));
    }
    report.gaps.extend(view.gaps(&focus).iter().map(|gap| format!("kubernetes: {gap}")));
    if focus == Focus::Objects(Default::default()) {
        let name = report.subject.entities.first().map_or("the alert's subject", |entity| &entity.name);
        report.gaps.push(format!("kubernetes: no object that was read goes by the name {name}"));
    }
    sweep::attach_evidence(report, session);
}
