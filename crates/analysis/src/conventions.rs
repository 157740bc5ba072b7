//! What OpenTelemetry's semantic conventions, old and new, say an attribute means.

use inquest_catalog::Catalog;
use inquest_core::{EntityKind, field};

/// The attributes that say which version of a program runs.
pub const VERSIONS: [&str; 5] = [
    "service.version",
    "container.image.tag",
    "container.image.tags",
    "vcs.ref.head.revision",
    "faas.version",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Meaning {
    Version,
    FlagKey,
    FlagVariant,
    FlagValue,
    /// An array of the flags that are on.
    FlagList,
    Tenant,
    /// Where the service runs: an instance, a pod, a host or a zone.
    Place(EntityKind),
    /// Whom a client span called, by name.
    PeerName,
    PeerAddress,
    PeerPort,
    Url,
    Datastore,
    Broker,
    /// The queue or topic of a message.
    Destination,
    MessageId,
    HttpStatus,
    ExceptionMessage,
    ExceptionType,
    ExceptionStack,
    Statement,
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

pub fn meaning(field: &str, business: &Business, catalog: &Catalog) -> Meaning {
    let key = key(field);
    let declared = |keys: &[String]| keys.iter().any(|declared| self::key(declared) == key);
    let dotted = format!(".{}", key.replace('_', ".").to_lowercase());
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| dotted.ends_with(ending));
    let place = catalog.kind_named_by(field).filter(|kind| {
        field.starts_with(field::RESOURCE)
            && matches!(kind, EntityKind::Instance | EntityKind::Host | EntityKind::Zone)
    });
    match key {
        _ if declared(&business.users) => Meaning::User,
        _ if declared(&business.tenants) => Meaning::Tenant,
        _ if declared(&business.money) => Meaning::Money,
        _ if VERSIONS.contains(&key) => Meaning::Version,
        "peer.service" | "service.peer.name" => Meaning::PeerName,
        "server.address" | "net.peer.name" | "net.peer.ip" => Meaning::PeerAddress,
        "server.port" | "net.peer.port" => Meaning::PeerPort,
        "url.full" | "http.url" => Meaning::Url,
        "db.system" | "db.system.name" => Meaning::Datastore,
        "db.statement" | "db.query.text" => Meaning::Statement,
        "messaging.system" => Meaning::Broker,
        "messaging.destination.name" | "messaging.destination" => Meaning::Destination,
        "http.status_code" | "http.response.status_code" => Meaning::HttpStatus,
        "exception.message" => Meaning::ExceptionMessage,
        "messaging.message.id" | "messaging.message_id" => Meaning::MessageId,
        "messaging.kafka.offset" | "messaging.kafka.message.offset" => Meaning::MessageId,
        "exception.stacktrace" => Meaning::ExceptionStack,
        "exception.type" => Meaning::ExceptionType,
        _ if ends_with(&[".feature.flag.key"]) => Meaning::FlagKey,
        _ if ends_with(&[".feature.flag.result.variant", ".feature.flag.variant"]) => Meaning::FlagVariant,
        _ if ends_with(&[".feature.flag.result.value", ".feature.flag.value"]) => Meaning::FlagValue,
        _ if ends_with(&[".user.id", ".enduser.id", ".user.hash", ".customer.id"]) => Meaning::User,
        _ if ends_with(&[".tenant", ".tenant.id", ".tenant.name", ".org.id", ".organization.id"]) => {
            Meaning::Tenant
        }
        _ if ends_with(&[".order.total", ".order.amount", ".order.value", ".cart.total"]) => Meaning::Money,
        _ if ends_with(&["features", "flags", "experiments", "toggles"]) => Meaning::FlagList,
        _ => place.map_or(Meaning::Other, Meaning::Place),
    }
}

/// Whether an attribute describes the call itself, and so repeats the operation or its outcome.
pub fn is_plumbing(field: &str) -> bool {
    let namespaces = [
        "http.",
        "url.",
        "rpc.",
        "grpc.",
        "net.",
        "network.",
        "db.",
        "error.",
        "code.",
        "thread.",
        "otel.",
        "messaging.",
        "server.",
    ];
    namespaces.iter().any(|namespace| key(field).starts_with(namespace)) || field.contains("span")
}
