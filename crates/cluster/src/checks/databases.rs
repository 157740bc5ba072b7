//! Errors between a client and its database. A refused password is the client's fault. A database that is full or
//! read-only turns away every client, so that is its own.

use inquest_core::{CauseKind, Entity, EntityKind};

use super::services::logged;
use crate::{
    fault::{Certainty, Fault},
    logs::{Class, Complaint},
    objects::condition,
    statement::{Statement, say},
    view::View,
    workload::Workload,
};

/// In a pod that is ready, fewer errors than these, or older ones, are noise.
const MIN_ERRORS: usize = 3;
const MAX_AGE_SECONDS: i64 = 300;
/// A web server's 401s are its users' mistakes. These words are a database's.
const LOGIN_WORDS: [&str; 6] = ["password", "for user", "wrongpass", "noauth", "pg_hba", "mongo"];

/// For a workload whose pods may well be ready.
pub fn check<'a>(view: &View<'a>, workload: &Workload<'a>) -> Option<Fault<'a>> {
    let id = workload.id;
    let ready_since = workload
        .live_pods()
        .filter_map(|pod| {
            condition(&pod.status.conditions, "Ready").filter(|its| its.is_true())?.last_transition_time
        })
        .min();
    let lasting = |class: Class| {
        let errors = view.complaints_of(id).iter().filter(move |error| error.class == class);
        let is_current = |error: &&Complaint| {
            view.alert.duration_since(error.last.unwrap_or(view.alert)).as_secs() <= MAX_AGE_SECONDS
                && (error.last.is_none() || error.last >= ready_since)
        };
        errors
            .clone()
            .find(is_current)
            .filter(|_| workload.is_down() || errors.map(|error| error.count).sum::<usize>() >= MIN_ERRORS)
    };
    if let Some(error) = lasting(Class::Connections).or_else(|| lasting(Class::ReadOnly)) {
        return blame(view, workload, error);
    }
    if workload.database().is_some() {
        let error = lasting(Class::Disk)?;
        let headline =
            say!("the database {} has a full disk: {}", id.named(), id.message("log", &error.text));
        return Some(of_database(workload, CauseKind::Saturation, Certainty::Proven, headline));
    }
    let error = lasting(Class::Credentials)
        .filter(|error| LOGIN_WORDS.iter().any(|word| error.text.to_lowercase().contains(word)))?;
    let headline = say!(
        "{} has its credentials refused, so its password or user is wrong: {}",
        id.named(),
        id.message("log", &error.text)
    );
    Some(refused(workload, Fault::new(id, CauseKind::Errors, Certainty::Likely, headline).cutting_off()))
}

pub fn refused<'a>(client: &Workload<'a>, fault: Fault<'a>) -> Fault<'a> {
    fault.step(
        "See where its credentials come from, and compare them with the server's.",
        client.id.kubectl("describe", &[]),
    )
}

/// The fault of the database that gave this error to `client`, if it is in the cluster.
pub fn blame<'a>(view: &View<'a>, client: &Workload<'a>, error: &Complaint) -> Option<Fault<'a>> {
    let complains =
        |workload: &Workload<'a>| view.complaints_of(workload.id).iter().any(|its| its.class == error.class);
    let (database, is_certain) = if client.database().is_some() {
        (client, true)
    } else {
        database_of(view, client, error, complains)?
    };
    let others = view
        .in_namespace(client.id.namespace)
        .filter(|other| other.id != client.id && complains(other))
        .count();
    let certainty = match (is_certain, others) {
        (false, _) => Certainty::Lead,
        (true, 0) => Certainty::Likely,
        (true, _) => Certainty::Proven,
    };
    let (id, said) = (database.id, logged(client.id, error));
    let (kind, headline) = match error.class {
        Class::ReadOnly => {
            (CauseKind::Errors, say!("the database {} is read-only and refuses writes: {}", id.named(), said))
        }
        _ => {
            (CauseKind::Saturation, say!("the database {} has run out of connections: {}", id.named(), said))
        }
    };
    Some(of_database(database, kind, certainty, headline).harming([client.id]))
}

fn of_database<'a>(
    database: &Workload<'a>,
    kind: CauseKind,
    certainty: Certainty,
    headline: Statement,
) -> Fault<'a> {
    let id = database.id;
    let fault = Fault {
        entity: Entity::new(EntityKind::Database, id.name),
        ..Fault::new(id, kind, certainty, headline)
    };
    fault
        .cutting_off()
        .step("Read the database's own logs.", id.kubectl("logs", &["--all-containers", "--tail=100"]))
}

/// The likeliest of the databases, and whether it stands out from the rest.
fn database_of<'v, 'a>(
    view: &'v View<'a>,
    client: &Workload<'a>,
    error: &Complaint,
    complains: impl Fn(&Workload<'a>) -> bool,
) -> Option<(&'v Workload<'a>, bool)> {
    let (used, text) = (view.dependencies(client), error.text.to_lowercase());
    let databases = view.workloads.values().filter(|its| its.database().is_some());
    let candidates =
        databases.filter(|its| its.id.namespace == client.id.namespace || used.contains(&its.id));
    let signs = |database: &Workload<'a>| {
        let services: Vec<_> = view.services_of(database.id).collect();
        let is_in_logs = view
            .lines(client.id)
            .iter()
            .any(|line| services.iter().any(|service| line.text.contains(&format!("{}:", service.name))));
        let clients = view
            .in_namespace(database.id.namespace)
            .filter(|other| view.dependencies(other).contains(&database.id));
        let has_content_client = clients.filter(|other| other.id != client.id).any(|other| !complains(other));
        let is_its_wording = database.database().is_some_and(|word| text.contains(word));
        let is_named = services.iter().any(|service| error.names(service.name));
        (
            is_named,
            complains(database),
            is_in_logs,
            used.contains(&database.id),
            is_its_wording,
            !has_content_client,
        )
    };
    let mut ranked: Vec<_> = candidates.map(|database| (signs(database), database)).collect();
    ranked.sort_by_key(|(signs, _)| std::cmp::Reverse(*signs));
    let (best, database) = ranked.first()?;
    // With no sign of its own, a client that has an address outside the cluster may have its database there.
    let has_outside = client.addresses.iter().any(|its| {
        view.service_meant(client.id.namespace, &its.address.host).is_none() && its.address.host.contains('.')
    });
    let has_sign = best.0 || best.1 || best.2 || best.3;
    (has_sign || !has_outside).then(|| (*database, ranked.get(1).is_none_or(|(next, _)| next < best)))
}
