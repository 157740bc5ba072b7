//! Errors between a client and its database. A refused password is the client's fault. A database that is full or
//! read-only turns away every client, so that is its own.

use inquest_core::{CauseKind, Entity, EntityKind};

use super::callers::logged;
use crate::{
    fault::{Certainty, Fault},
    logs::{Class, Complaint},
    objects::Pod,
    statement::{Statement, say},
    view::View,
    workload::Workload,
};

/// In a pod that is ready, fewer errors than these may be chance, and older ones are over.
const MIN_ERRORS: usize = 3;
const MAX_AGE_SECONDS: i64 = 300;
/// A web server's 401s are its users' mistakes. These words are a database's.
const LOGIN_WORDS: [&str; 6] = ["password", "for user", "wrongpass", "noauth", "pg_hba", "mongo"];

/// For a workload whose pods may well be ready.
pub fn check<'a>(view: &View<'a>, workload: &Workload<'a>) -> Option<Fault<'a>> {
    let id = workload.id;
    let of_server = [Class::Connections, Class::ReadOnly, Class::Full];
    if let Some((error, _)) = of_server.into_iter().find_map(|class| current(view, workload, class)) {
        return blame(view, workload, error);
    }
    if workload.database.is_some() {
        let (error, count) = current(view, workload, Class::Disk)?;
        let headline =
            say!("the database {} has a full disk: {}", id.named(), id.message("log", &error.text));
        let certainty =
            if count >= MIN_ERRORS || workload.is_down() { Certainty::Proven } else { Certainty::Logged };
        return Some(of_database(workload, CauseKind::Saturation, certainty, headline));
    }
    let (error, count) = current(view, workload, Class::Credentials)
        .filter(|(error, _)| LOGIN_WORDS.iter().any(|word| error.text.to_lowercase().contains(word)))?;
    let certainty =
        if count >= MIN_ERRORS || workload.is_down() { Certainty::Likely } else { Certainty::Lead };
    let headline = say!(
        "{} has its credentials refused, so its password or user is wrong: {}",
        id.named(),
        id.message("log", &error.text)
    );
    Some(refused(workload, Fault::new(id, CauseKind::Errors, certainty, headline).cutting_off()))
}

/// A workload's latest error of a class, unless it has become ready since, and how many it logged.
fn current<'v, 'a>(
    view: &'v View<'a>,
    workload: &Workload<'a>,
    class: Class,
) -> Option<(&'v Complaint, usize)> {
    let errors = view.complaints_of(workload.id).iter().filter(|error| error.class == class);
    let ready_since = || workload.live_pods().filter_map(Pod::ready_since).min();
    let is_current = |error: &&Complaint| {
        error.last.is_none_or(|last| {
            view.alert.duration_since(last).as_secs() <= MAX_AGE_SECONDS && Some(last) >= ready_since()
        })
    };
    Some((errors.clone().find(is_current)?, errors.map(|error| error.count).sum()))
}

/// Adds where the client's credentials may come from.
pub fn refused<'a>(client: &Workload<'a>, fault: Fault<'a>) -> Fault<'a> {
    let id = client.id;
    let secrets = client.secrets().into_iter().map(|name| id.plain("secretRef", name));
    let secrets = Some(Statement::join("{}, {}", secrets)).filter(|names| !names.facts.is_empty());
    let source = secrets.map(|names| say!("the Secrets that the env of {} reads are {}", id.named(), names));
    let text = "See where its credentials come from, and compare them with the server's.";
    fault.proof(source).step(text, id.kubectl("describe", &[]))
}

/// The fault of the database that gave this error to `client`, if it is in the cluster.
pub fn blame<'a>(view: &View<'a>, client: &Workload<'a>, error: &Complaint) -> Option<Fault<'a>> {
    let complains = |workload: &Workload<'a>| current(view, workload, error.class).is_some();
    let (database, is_certain) =
        if client.database.is_some() { (client, true) } else { database_of(view, client, error, complains)? };
    let others = view
        .in_namespace(client.id.namespace)
        .filter(|other| other.id != client.id && complains(other))
        .count();
    let count = current(view, client, error.class).map_or(0, |(_, count)| count);
    let certainty = match (is_certain, others) {
        (false, _) => Certainty::Lead,
        (true, 0) if client.is_down() || count >= MIN_ERRORS => Certainty::Likely,
        (true, 0) => Certainty::Logged,
        (true, _) => Certainty::Proven,
    };
    let (id, said) = (database.id, logged(client.id, error));
    let (kind, headline) = match error.class {
        Class::ReadOnly => {
            (CauseKind::Errors, say!("the database {} is read-only and refuses writes: {}", id.named(), said))
        }
        Class::Full => (CauseKind::Saturation, say!("the database {} is full: {}", id.named(), said)),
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

/// What suggests that a database gave a client its error. The first counts most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Signs {
    is_named: bool,
    complains: bool,
    is_used: bool,
    is_in_logs: bool,
    has_its_wording: bool,
    has_no_content_client: bool,
    /// What is installed together is usually named alike.
    shared_prefix: usize,
}

/// The likeliest of the databases, and whether it stands out from the rest.
fn database_of<'v, 'a>(
    view: &'v View<'a>,
    client: &Workload<'a>,
    error: &Complaint,
    complains: impl Fn(&Workload<'a>) -> bool,
) -> Option<(&'v Workload<'a>, bool)> {
    let (used, text) = (view.dependencies(client), error.text.to_lowercase());
    let databases = view.workloads.values().filter(|its| its.database.is_some());
    let candidates =
        databases.filter(|its| its.id.namespace == client.id.namespace || used.contains(&its.id));
    let signs = |database: &Workload<'a>| {
        let services: Vec<_> = view.services_of(database.id).collect();
        let addresses = Vec::from_iter(services.iter().map(|service| format!("{}:", service.name)));
        let is_in = |text: &str| addresses.iter().any(|address| text.contains(address));
        let secrets = database.secrets();
        let is_client = |other: &Workload<'a>| {
            other.addresses.iter().any(|its| {
                view.service_meant(other.id.namespace, &its.address.host)
                    .is_some_and(|meant| services.contains(&meant))
            }) || !secrets.is_disjoint(&other.secrets())
        };
        let mut others = view
            .in_namespace(database.id.namespace)
            .filter(|its| its.database.is_none() && its.id != client.id);
        let same_start =
            client.id.name.bytes().zip(database.id.name.bytes()).take_while(|(own, its)| own == its);
        Signs {
            is_named: services.iter().any(|service| error.names(service.name)),
            complains: complains(database),
            is_used: used.contains(&database.id) || is_client(client),
            is_in_logs: view.lines(client.id).iter().any(|line| is_in(&line.text)),
            has_its_wording: database.database.is_some_and(|word| text.contains(word)),
            has_no_content_client: !others.any(|other| is_client(other) && !complains(other)),
            shared_prefix: same_start.count(),
        }
    };
    let mut ranked: Vec<_> = candidates.map(|database| (signs(database), database)).collect();
    ranked.sort_by_key(|(signs, _)| std::cmp::Reverse(*signs));
    let (best, database) = ranked.first()?;
    // With no sign of its own, a client that has an address outside the cluster may have its database there.
    let has_outside = client.addresses.iter().any(|its| {
        view.service_meant(client.id.namespace, &its.address.host).is_none() && its.address.host.contains('.')
    });
    let has_sign = best.is_named || best.complains || best.is_used || best.is_in_logs;
    (has_sign || !has_outside).then(|| (*database, ranked.get(1).is_none_or(|(next, _)| next < best)))
}
