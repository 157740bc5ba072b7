//! What OpenTelemetry's semantic conventions, old and new, say an attribute means.

use inquest_core::field;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Meaning {
    Version,
    FlagKey,
    FlagVariant,
    FlagValue,
    Tenant,
    /// Where the service runs: an instance, a pod, a host or a zone.
    Place,
    /// Whom a client span called, by name.
    PeerName,
    PeerAddress,
    PeerPort,
    Url,
    Datastore,
    HttpStatus,
    ExceptionMessage,
    User,
    Money,
    Other,
}

/// Attribute keys that mean something to the business, beyond those that [`meaning`] knows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Business {
    pub users: Vec<String>,
    pub tenants: Vec<String>,
    pub money: Vec<String>,
}

/// A field without its context: `resource.service.version` is `service.version`.
pub fn key(field: &str) -> &str {
    let contexts = [field::RESOURCE, field::ATTRIBUTE, field::EVENT];
    contexts.into_iter().find_map(|context| field.strip_prefix(context)).unwrap_or(field)
}

pub fn meaning(field: &str, business: &Business) -> Meaning {
    let key = key(field);
    let declared = |keys: &[String]| keys.iter().any(|declared| self::key(declared) == key);
    let ends_with = |endings: &[&str]| {
        let dotted = format!(".{}", key.replace('_', ".").to_lowercase());
        endings.iter().any(|ending| dotted.ends_with(ending))
    };
    match key {
        _ if declared(&business.users) => Meaning::User,
        _ if declared(&business.tenants) => Meaning::Tenant,
        _ if declared(&business.money) => Meaning::Money,
        "service.version"
        | "container.image.tag"
        | "container.image.tags"
        | "vcs.ref.head.revision"
        | "faas.version" => Meaning::Version,
        "service.instance.id"
        | "k8s.pod.name"
        | "k8s.node.name"
        | "host.name"
        | "cloud.availability_zone"
        | "cloud.region" => Meaning::Place,
        "peer.service" | "service.peer.name" => Meaning::PeerName,
        "server.address" | "net.peer.name" | "net.peer.ip" => Meaning::PeerAddress,
        "server.port" | "net.peer.port" => Meaning::PeerPort,
        "url.full" | "http.url" => Meaning::Url,
        "db.system" | "db.system.name" | "messaging.system" => Meaning::Datastore,
        "http.status_code" | "http.response.status_code" => Meaning::HttpStatus,
        "exception.message" => Meaning::ExceptionMessage,
        _ if ends_with(&[".feature.flag.key"]) => Meaning::FlagKey,
        _ if ends_with(&[".feature.flag.result.variant", ".feature.flag.variant"]) => Meaning::FlagVariant,
        _ if ends_with(&[".feature.flag.result.value", ".feature.flag.value"]) => Meaning::FlagValue,
        _ if ends_with(&[".user.id", ".enduser.id", ".user.hash", ".customer.id"]) => Meaning::User,
        _ if ends_with(&[".tenant", ".tenant.id", ".tenant.name", ".org.id", ".organization.id"]) => {
            Meaning::Tenant
        }
        _ if ends_with(&[".order.total", ".order.amount", ".order.value", ".cart.total"]) => Meaning::Money,
        _ => Meaning::Other,
    }
}

/// Whether an attribute describes the call itself, and so repeats the operation or its outcome.
pub fn is_plumbing(field: &str) -> bool {
    let namespaces =
        ["http.", "url.", "rpc.", "grpc.", "net.", "network.", "db.", "error.", "code.", "thread.", "otel."];
    namespaces.iter().any(|namespace| key(field).starts_with(namespace)) || field.contains("span")
}
