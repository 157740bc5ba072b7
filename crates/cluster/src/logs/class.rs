//! What kind of error a message reports.

use inquest_catalog::Catalog;

/// What kind of error a line reports. Those that tell most come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    PortInUse,
    Credentials,
    Connections,
    ReadOnly,
    /// A database has no room left, in memory or on disk.
    Full,
    ReadOnlyFiles,
    Disk,
    Memory,
    Permission,
    Configuration,
    Dns,
    Unreachable,
    Other,
}

pattern!(
    CONFIGURATION,
    r"could not resolve placeholder|(variable|env|setting|property|config\w*)\b(?u:.){0,60}\b(not set|missing|required|not defined|not found)|missing (required )?(env|config|setting)|keyerror: '[A-Z_]+'"
);
pattern!(
    UNRESOLVED,
    r"host not found|dns resolution failed|could not be resolved|server misbehaving|bad address"
);
pattern!(
    UNREACHABLE,
    r"communications link failure|could not create connection|code = unavailable|service unavailable|bad gateway|no (instances|servers) available|not have available server|failed to connect"
);

pattern!(
    FULL,
    r"oom command not allowed|\bmisconf\b|could not extend file|the table [!-~]+ is full|error 28 from storage engine"
);
pattern!(DATABASE, r"sql|jdbc|database|datasource|hibernate|jpa|redis|mongo|communications link");

pub fn is_about_database(text: &str) -> bool {
    DATABASE.is_match(text)
}

/// The catalog's class, and a few that matter only to how a container starts.
pub fn class(text: &str, catalog: &Catalog) -> Class {
    let lower = text.to_lowercase();
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    if has(&["already in use", "already be in use", "eaddrinuse", "address in use", "bindexception"]) {
        return Class::PortInUse;
    }
    if has(&["read-only file system"]) {
        return Class::ReadOnlyFiles;
    }
    if has(&["could not reserve enough space", "insufficient memory for the java"]) {
        return Class::Memory;
    }
    if FULL.is_match(text) {
        return Class::Full;
    }
    match catalog.error_class(text).map(|known| (known.class.as_str(), known.unreachable)) {
        Some(("credentials", _)) => Class::Credentials,
        Some(("connections", _)) => Class::Connections,
        Some(("read-only", _)) => Class::ReadOnly,
        Some(("disk", _)) if is_about_database(text) && !has(&["sqlite"]) => Class::Full,
        Some(("disk", _)) => Class::Disk,
        Some(("memory", _)) => Class::Memory,
        Some(("permission", _)) => Class::Permission,
        Some(("DNS", _)) => Class::Dns,
        _ if UNRESOLVED.is_match(text) => Class::Dns,
        Some(("timeout" | "reset", _) | (_, true)) => Class::Unreachable,
        _ if UNREACHABLE.is_match(text) => Class::Unreachable,
        _ if CONFIGURATION.is_match(text) => Class::Configuration,
        _ => Class::Other,
    }
}

impl Class {
    /// Whether a database answers so to every client.
    pub fn is_databases_fault(self) -> bool {
        matches!(self, Self::Connections | Self::ReadOnly | Self::Full)
    }
}
