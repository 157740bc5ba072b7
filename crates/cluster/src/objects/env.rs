//! Environment variables and ConfigMaps. Of a literal value, only the host and port of an address are kept.

use std::{
    collections::BTreeMap,
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Metadata, Named};

/// Words in a variable's name which say that a bare value is a host, and which say that it must not be shown.
const HOST_WORDS: &[&str] =
    &["HOST", "HOSTS", "HOSTNAME", "ADDR", "ADDRS", "ADDRESS", "ENDPOINT", "SERVER", "URL", "URI"];
const SECRET_WORDS: &[&str] = &["PASS", "PWD", "SECRET", "TOKEN", "KEY", "CREDENTIAL"];
/// Longer values are files, not addresses.
const MAX_ADDRESS_BYTES: usize = 2000;
/// Of a file in a ConfigMap.
const MAX_FILE_ADDRESSES: usize = 100;

/// Tells whether a value changed, and which ports it mentions, without keeping it. It is never shown.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Digest {
    hash: u64,
    pub ports: Vec<u16>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Value {
    pub digest: Digest,
    pub addresses: Vec<Address>,
    /// Set where the variable is named as a port.
    pub port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Address {
    pub host: String,
    pub port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(from = "WrittenEnvVar", rename_all = "camelCase")]
pub struct EnvVar {
    pub name: String,
    pub value: Option<Value>,
    pub value_from: Option<Box<ValueSource>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenEnvVar {
    name: String,
    value: Option<String>,
    value_from: Option<Box<ValueSource>>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct ConfigMap {
    pub metadata: Metadata,
    #[serde(deserialize_with = "values")]
    pub data: BTreeMap<String, Value>,
}

parts! {
    pub struct ValueSource {
        pub config_map_key_ref: Option<KeyReference>,
        pub secret_key_ref: Option<KeyReference>,
    }

    pub struct KeyReference {
        pub name: String,
        pub key: String,
    }

    pub struct EnvSource {
        pub config_map_ref: Option<Named>,
        pub secret_ref: Option<Named>,
    }
}

impl Value {
    fn of(name: &str, text: &str) -> Self {
        let name = name.to_ascii_uppercase();
        let last = name.rsplit(['_', '.', '-']).next().unwrap_or_default();
        let mut hidden = Self { digest: Digest::of(text), ..Self::default() };
        if SECRET_WORDS.iter().any(|word| last.contains(word)) {
            hidden.digest.ports.clear();
            return hidden;
        }
        if text.trim_end().contains('\n') {
            return Self { addresses: addresses_in_file(text), ..hidden };
        }
        if last.ends_with("PORT")
            && let Ok(port) = text.parse()
        {
            return Self { port: Some(port), ..hidden };
        }
        let is_named_as_host = HOST_WORDS.contains(&last) || last.ends_with("HOST");
        if text.len() > MAX_ADDRESS_BYTES || !is_named_as_host && !text.contains(':') {
            return hidden;
        }
        let may_be_secret = || SECRET_WORDS.iter().any(|word| name.contains(word)) || name.contains("AUTH");
        let addresses = match text.split_once("://") {
            Some((_, rest)) => authority(rest).split(',').filter_map(Address::parse).collect(),
            None if !is_named_as_host && may_be_secret() => Vec::new(),
            None => {
                let all: Option<Vec<_>> = text.split(',').map(Address::parse).collect();
                all.filter(|all| is_named_as_host || all.iter().all(|its| its.port.is_some()))
                    .unwrap_or_default()
            }
        };
        Self { addresses, ..hidden }
    }
}

/// The hosts of its URLs, outside comments.
fn addresses_in_file(text: &str) -> Vec<Address> {
    let lines = text.lines().map(str::trim_start).filter(|line| !line.starts_with(['#', ';', '/']));
    let urls = lines.filter_map(|line| Some(line.split_once("://")?.1));
    let hosts = urls.filter_map(|rest| authority(rest).split(['"', '\'', ',', '<']).next());
    hosts.filter_map(Address::parse).take(MAX_FILE_ADDRESSES).collect()
}

/// A password may hold `/` or `?` unescaped, so all up to the last `@` is dropped first.
fn authority(after_scheme: &str) -> &str {
    let rest = after_scheme.rsplit('@').next().unwrap_or_default();
    rest.split(['/', '?', '#', ';', ' ']).next().unwrap_or_default()
}

impl Address {
    fn parse(text: &str) -> Option<Self> {
        static HOST: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^[a-z0-9]([a-z0-9._-]*[a-z0-9.])?$").expect("the pattern is fixed")
        });
        let (host, port) = match text.trim().split_once(':') {
            Some((host, port)) => (host, Some(port.parse().ok()?)),
            None => (text.trim(), None),
        };
        let is_host =
            HOST.is_match(host) && host.parse::<f64>().is_err() && !["true", "false"].contains(&host);
        is_host.then(|| Self { host: host.trim_end_matches('.').to_owned(), port })
    }
}

impl Digest {
    fn of(text: &str) -> Self {
        static PORT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?i-u)(port[= ]|:)\d{2,5}\b").expect("the pattern is fixed"));
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        let mentions = PORT.find_iter(&text[..text.floor_char_boundary(MAX_ADDRESS_BYTES)]);
        let ports = mentions.filter_map(|found| found.as_str().rsplit(['=', ' ', ':']).next()?.parse().ok());
        Self { hash: hasher.finish(), ports: ports.collect() }
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self::of(&Vec::<String>::deserialize(input)?.join(" ")))
    }
}

impl From<WrittenEnvVar> for EnvVar {
    fn from(WrittenEnvVar { name, value, value_from }: WrittenEnvVar) -> Self {
        Self { value: value.map(|text| Value::of(&name, &text)), name, value_from }
    }
}

fn values<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, Value>, D::Error> {
    let written = Option::<BTreeMap<String, String>>::deserialize(input)?.unwrap_or_default();
    Ok(written
        .into_iter()
        .map(|(key, text)| (Value::of(&key, &text), key))
        .map(|(value, key)| (key, value))
        .collect())
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.host)?;
        self.port.map_or(Ok(()), |port| write!(out, ":{port}"))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.port, &self.addresses[..]) {
            (Some(port), _) => port.fmt(out),
            (None, []) => out.write_str("(hidden)"),
            (None, addresses) => {
                out.write_str(&Vec::from_iter(addresses.iter().map(Address::to_string)).join(","))
            }
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_host_and_port_of_an_address_are_kept() {
        for (name, text, kept) in [
            ("DATABASE_URL", "postgres://app:p/w?d@x@db.data:5432/shop?password=x", "db.data:5432"),
            ("DSN", "jdbc:mysql://db:3306/shop", "db:3306"),
            ("BROKERS", "a:9092,b:9092", "a:9092,b:9092"),
            ("AUTH_HOST", "login", "login"),
            ("DB_PORT", "5432", "5432"),
            ("DB_PASSWORD", "hunter:22", "(hidden)"),
            ("BASIC_AUTH", "admin:1234", "(hidden)"),
            ("API_KEY", "https://abc", "(hidden)"),
            ("GREETING", "hello", "(hidden)"),
            ("START", "10:30", "(hidden)"),
            ("app.yaml", "# http://old\nurl: 'pg://app:x@db:5432'\nkey: abc", "db:5432"),
        ] {
            assert_eq!(Value::of(name, text).to_string(), kept, "{name}");
        }
    }
}
