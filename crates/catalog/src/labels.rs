//! Which entities, and which scope, a set of labels names. Alerts and series are read alike.

use std::{collections::BTreeMap, net::IpAddr};

use inquest_core::{Entity, EntityKind, Scope, field};
use serde::Deserialize;

use crate::{
    Catalog,
    text::{Patterns, normal},
};

/// Prometheus puts this before a series' own label where the scrape target has one of the same name.
const EXPORTED: &str = "exported_";
const JOB: &str = "job";
const INSTANCE: &str = "instance";
/// Of the minutes since 1970.
const MINUTE_DIGITS: usize = 8;

/// The labels that mean the same whoever reports them.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Keys {
    entities: Vec<Naming>,
    environment: Vec<String>,
    cluster: Vec<String>,
    namespace: Vec<String>,
    service_namespace: Vec<String>,
    /// The two ends of the calls that a series measures.
    caller: Patterns,
    callee: Patterns,
    probes: Patterns,
    /// The labels of a series that give each detail of a report.
    details: BTreeMap<String, Vec<String>>,
    /// Endings that turn a thing's name into its exporter's.
    exporter_endings: Vec<String>,
}

/// One entity, named by the first of these labels that is there.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Naming {
    kind: EntityKind,
    from: Vec<String>,
    /// Its name where no label gives one.
    otherwise: Option<String>,
}

/// A program that reports on other things.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exporter {
    pub(crate) metrics: Patterns,
    /// What it reports on, as `db.system.name` spells it.
    pub(crate) product: Option<String>,
    /// Its usual `job`, which tells it where there is no metric name to go by.
    #[serde(default)]
    jobs: Patterns,
    /// Label values that name the exporter itself, and so not what it reports on.
    #[serde(default)]
    itself: Patterns,
    /// Most specific first.
    entities: Vec<Naming>,
}

/// Labels under their [`normal`] keys.
#[derive(Debug, Clone, Default)]
pub struct Labels<'a>(BTreeMap<String, &'a str>);

impl Keys {
    pub fn extend(&mut self, more: Self) {
        self.entities.extend(more.entities);
        self.environment.extend(more.environment);
        self.cluster.extend(more.cluster);
        self.namespace.extend(more.namespace);
        self.service_namespace.extend(more.service_namespace);
        self.caller.extend(more.caller);
        self.callee.extend(more.callee);
        self.probes.extend(more.probes);
        more.details
            .into_iter()
            .for_each(|(detail, keys)| self.details.entry(detail).or_default().extend(keys));
        self.exporter_endings.extend(more.exporter_endings);
    }
}

impl<'a> Labels<'a> {
    pub fn of_alert(labels: &'a BTreeMap<String, String>) -> Self {
        Self::of(labels.iter().map(|(key, value)| (key.as_str(), value.as_str())))
    }

    /// From fields such as `resource.host.name`. The service is the `job`, as it is in Prometheus.
    pub fn of_fields(fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut fields: Vec<_> = fields.into_iter().collect();
        // A point's own attributes overwrite its resource's.
        fields.sort_by_key(|(name, _)| name.starts_with(field::ATTRIBUTE));
        Self::of(fields.into_iter().map(|(name, value)| match name {
            field::SERVICE => (JOB, value),
            "resource.service.instance.id" => (INSTANCE, value),
            _ => (name.split_once('.').map_or(name, |(_, key)| key), value),
        }))
    }

    fn of(labels: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        Self(labels.filter(|(_, value)| !value.is_empty()).map(|(key, value)| (normal(key), value)).collect())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), *value))
    }

    fn get(&self, key: &str) -> Option<&'a str> {
        let key = normal(key);
        self.0.get(&format!("{EXPORTED}{key}")).or_else(|| self.0.get(&key)).copied()
    }

    fn first(&self, keys: &[String]) -> Option<&'a str> {
        keys.iter().find_map(|key| self.get(key))
    }
}

impl Catalog {
    pub fn scope(&self, labels: &Labels) -> Scope {
        let value = |keys| labels.first(keys).map(str::to_owned);
        Scope {
            environment: value(&self.labels.environment),
            cluster: value(&self.labels.cluster),
            namespace: value(&self.labels.namespace),
            service_namespace: value(&self.labels.service_namespace),
        }
    }

    /// The entities that labels name where no exporter is involved, most specific first.
    pub fn entities(&self, labels: &Labels) -> Vec<Entity> {
        let mut entities = self.named(&self.labels.entities, labels, &Patterns::default());
        // With no service to be an instance of, an address is a machine's.
        if let [only] = &mut entities[..]
            && only.kind == EntityKind::Instance
            && labels.get(INSTANCE).is_some()
        {
            only.kind = EntityKind::Host;
        }
        entities
    }

    /// The kind of entity that a field such as `resource.host.name` names.
    pub fn kind_named_by(&self, field: &str) -> Option<EntityKind> {
        let labels = Labels::of_fields([(field, "name")]);
        self.labels
            .entities
            .iter()
            .find(|naming| labels.first(&naming.from).is_some())
            .map(|naming| naming.kind)
    }

    /// The values of the labels that may name the caller, and of those that may name the callee.
    pub fn ends<'a>(&self, labels: &Labels<'a>) -> [Vec<&'a str>; 2] {
        [&self.labels.caller, &self.labels.callee]
            .map(|keys| labels.iter().filter(|(key, _)| keys.fit(key)).map(|(_, value)| value).collect())
    }

    /// The details that a series' labels give, such as its mount.
    pub fn details<'a>(&self, labels: &Labels<'a>) -> Vec<(&str, &'a str)> {
        let details = self.labels.details.iter();
        details.filter_map(|(detail, keys)| Some((detail.as_str(), labels.first(keys)?))).collect()
    }

    /// Whether a span's name is that of a health check or a scrape.
    pub fn is_probe(&self, operation: &str) -> bool {
        self.labels.probes.fit(&normal(operation))
    }

    /// What one of an exporter's own metrics is about. That is never the exporter.
    pub(crate) fn reported(&self, exporter: &Exporter, labels: &Labels) -> Vec<Entity> {
        let entities = self.named(&exporter.entities, labels, &exporter.itself);
        // An application may give a metric of its own the same name.
        if entities.is_empty() && self.exporter_by_job(labels).is_none() {
            self.entities(labels)
        } else {
            entities
        }
    }

    /// With only the job to go by, an exporter is the subject where the labels name nothing else.
    pub(crate) fn reported_by_job(&self, labels: &Labels) -> Vec<Entity> {
        let entities = self.exporter_by_job(labels).map(|exporter| self.reported(exporter, labels));
        let is_own_pod =
            |entities: &Vec<Entity>| entities.iter().all(is_namespace) && labels.get("pod").is_some();
        entities
            .filter(|entities| !entities.is_empty() && !is_own_pod(entities))
            .unwrap_or_else(|| self.entities(labels))
    }

    /// What a scrape's target stands for: the machine or database that an exporter serves, or else itself.
    pub(crate) fn scraped(&self, labels: &Labels) -> Vec<Entity> {
        let entities = self.reported_by_job(labels);
        if entities.iter().all(is_namespace) { self.entities(labels) } else { entities }
    }

    fn exporter_by_job(&self, labels: &Labels) -> Option<&Exporter> {
        let job = normal(labels.get(JOB)?);
        self.exporters.iter().find(|exporter| exporter.jobs.fit(&job))
    }

    fn named(&self, namings: &[Naming], labels: &Labels, skipped: &Patterns) -> Vec<Entity> {
        let mut entities: Vec<Entity> = Vec::new();
        for Naming { kind, from, otherwise } in namings {
            let values = from.iter().filter_map(|key| labels.get(key));
            let names =
                values.filter(|value| !skipped.fit(&normal(value))).map(|value| self.name(*kind, value));
            // A name says more than an address.
            let Some(name) = names.min_by_key(|name| is_address(name)).or(otherwise.as_deref()) else {
                continue;
            };
            let is_known = |known: &Entity| known.kind == *kind || known.name == name;
            if !entities.iter().any(is_known) {
                entities.push(Entity::new(*kind, name));
            }
        }
        entities
    }

    fn name<'v>(&self, kind: EntityKind, value: &'v str) -> &'v str {
        match kind {
            EntityKind::Host | EntityKind::Instance | EntityKind::External => host_of(value),
            EntityKind::Database => {
                // RabbitMQ names its nodes `rabbit@host`.
                let name = host_of(value).rsplit('@').next().unwrap_or(value);
                let endings = &self.labels.exporter_endings;
                endings.iter().find_map(|ending| name.strip_suffix(ending.as_str())).unwrap_or(name)
            }
            EntityKind::Job => without_run(value),
            // Istio names a service by its address in the cluster.
            EntityKind::Service if value.ends_with(".svc.cluster.local") => {
                value.split('.').next().unwrap_or(value)
            }
            EntityKind::Service | EntityKind::Zone | EntityKind::Queue | EntityKind::Namespace => value,
        }
    }
}

fn is_namespace(entity: &Entity) -> bool {
    entity.kind == EntityKind::Namespace
}

/// A CronJob names each run after itself and the minute for which it was scheduled.
fn without_run(job: &str) -> &str {
    let is_minute =
        |text: &str| text.len() == MINUTE_DIGITS && text.bytes().all(|byte| byte.is_ascii_digit());
    job.rsplit_once('-').filter(|(_, run)| is_minute(run)).map_or(job, |(name, _)| name)
}

/// The host in a URL or an address, without its port. Other text stays as it is.
pub fn host_of(address: &str) -> &str {
    let authority = match address.split_once("://") {
        Some((_, rest)) => {
            let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
            authority.rsplit_once('@').map_or(authority, |(_, host)| host)
        }
        None => address,
    };
    if authority.parse::<IpAddr>().is_ok() {
        return authority;
    }
    let host = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let host = host.map_or(authority, |(host, _)| host);
    let bare = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    bare.filter(|bare| bare.parse::<IpAddr>().is_ok()).unwrap_or(host)
}

/// Whether a host is known only by where it is.
pub fn is_address(host: &str) -> bool {
    host == "localhost" || host.parse::<IpAddr>().is_ok()
}
