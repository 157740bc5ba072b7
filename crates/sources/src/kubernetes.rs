//! The `[kubernetes]` table, and reading a live cluster: page by page, from the alert's namespace outwards.

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroU32,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use inquest_cluster::{Cluster, Kind};
use inquest_core::Scope;
use inquest_kubernetes::{ApiError, Credential, Reader, is_namespace};
use jiff::Timestamp;
use serde::Deserialize;

use crate::{ConfigError, client::lock, off_runtime};

const PAGE_SIZE: usize = 500;
/// Of one kind in one namespace.
const MAX_PAGES: usize = 40;
pub const MAX_AT_ONCE: usize = 8;
/// Besides the alert's own: those that its workloads call, and `kube-system`.
const MAX_OTHER_NAMESPACES: usize = 5;
const ALL: &str = "";

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KubernetesConfig {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    in_cluster: bool,
    /// The only ones that are read. By default any may be.
    namespaces: Vec<String>,
    /// What alerts call this cluster. It is not read for an alert that names another.
    cluster: Option<String>,
    environment: Option<String>,
    logs: bool,
    timeout_seconds: NonZeroU32,
}

pub struct Live {
    pub reader: Reader,
    config: KubernetesConfig,
}

/// One list to read.
#[derive(Clone)]
struct List {
    kind: Kind,
    namespace: String,
    fields: &'static str,
}

impl Default for KubernetesConfig {
    fn default() -> Self {
        Self {
            kubeconfig: None,
            context: None,
            in_cluster: false,
            namespaces: Vec::new(),
            cluster: None,
            environment: None,
            logs: true,
            timeout_seconds: NonZeroU32::new(20).expect("not zero"),
        }
    }
}

impl Live {
    pub fn new(config: KubernetesConfig) -> Result<Self, ConfigError> {
        let credential = match (&config.kubeconfig, config.in_cluster) {
            (Some(path), false) => {
                Credential::Kubeconfig { path: path.clone(), context: config.context.clone() }
            }
            (None, true) if config.context.is_none() => Credential::InCluster,
            _ => {
                return Err(ConfigError::Kubernetes(
                    "give either `kubeconfig`, with any `context`, or `in_cluster = true`",
                ));
            }
        };
        if !config.namespaces.iter().all(|name| is_namespace(name)) {
            return Err(ConfigError::Kubernetes("`namespaces` takes whole names, and no patterns"));
        }
        Ok(Self {
            reader: Reader::new(credential, Duration::from_secs(config.timeout_seconds.get().into())),
            config,
        })
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.config.timeout_seconds.get().into())
    }

    pub fn gives_logs(&self) -> bool {
        self.config.logs
    }

    pub async fn probe(&self) -> Result<String, String> {
        let namespace = self.config.namespaces.first().map_or(ALL, String::as_str);
        let page = self.reader.page(Kind::Pod, namespace, "", 1, "").await;
        page.map(|_| "pods can be listed".to_owned()).map_err(|error| error.to_string())
    }

    /// Whatever fails is among the cluster's gaps.
    pub async fn read(&self, scope: &Scope) -> Cluster {
        let (cluster, started) = (Arc::new(Mutex::new(Cluster::default())), Instant::now());
        let first = match self.first_namespaces(scope) {
            Ok(first) => first,
            Err(why) => {
                lock(&cluster).gaps.push(format!("not read, as {why}"));
                return std::mem::take(&mut lock(&cluster));
            }
        };
        let mut lists = lists_in(&first);
        let shared = Kind::READ
            .into_iter()
            .filter(|kind| !kind.is_namespaced() || kind.is_gitops() && self.config.namespaces.is_empty());
        lists.extend(shared.map(|kind| List { kind, namespace: ALL.into(), fields: "" }));
        let is_narrow = first != [ALL];
        if is_narrow && self.config.namespaces.is_empty() {
            lists.push(List {
                kind: Kind::Event,
                namespace: "default".into(),
                fields: "involvedObject.kind=Node",
            });
        }
        self.read_lists(&cluster, lists, started).await;
        if is_narrow && !lock(&cluster).is_empty() {
            let mut others = lock(&cluster).namespaces_needed();
            others.retain(|name| !first.contains(name) && self.may_read(name));
            if others.len() > MAX_OTHER_NAMESPACES {
                let left = others.split_off(MAX_OTHER_NAMESPACES).join(", ");
                lock(&cluster)
                    .gaps
                    .push(format!("more namespaces may be called than are read; left out: {left}"));
            }
            self.read_lists(&cluster, lists_in(&others), started).await;
        }
        let mut cluster = std::mem::take(&mut *lock(&cluster));
        cluster.read_at = Some(Timestamp::now());
        cluster
    }

    fn may_read(&self, namespace: &String) -> bool {
        is_namespace(namespace)
            && (self.config.namespaces.is_empty() || self.config.namespaces.contains(namespace))
    }

    fn first_namespaces(&self, scope: &Scope) -> Result<Vec<String>, String> {
        for (own, given) in
            [(&self.config.cluster, &scope.cluster), (&self.config.environment, &scope.environment)]
        {
            if let (Some(own), Some(given)) = (own, given)
                && !own.eq_ignore_ascii_case(given)
            {
                return Err(format!("it is {own}, and the alert is from {given}"));
            }
        }
        match &scope.namespace {
            Some(namespace) if self.may_read(namespace) => Ok(vec![namespace.clone()]),
            Some(namespace) => Err(format!("{namespace} is not a namespace that may be read")),
            None if self.config.namespaces.is_empty() => Ok(vec![ALL.to_owned()]),
            None => Ok(self.config.namespaces.clone()),
        }
    }

    async fn read_lists(&self, cluster: &Arc<Mutex<Cluster>>, lists: Vec<List>, started: Instant) {
        let reads = stream::iter(lists).map(|list| async move {
            let left = self.timeout().saturating_sub(started.elapsed());
            let read = tokio::time::timeout(left, self.read_list(cluster, &list)).await;
            (list, read.unwrap_or_else(|_| Err(ApiError::TimedOut.to_string())))
        });
        let results: Vec<_> = reads.buffered(MAX_AT_ONCE).collect().await;
        let (mut cluster, mut failures) = (lock(cluster), BTreeMap::<_, BTreeSet<_>>::new());
        for (List { kind, namespace, .. }, result) in results {
            match result {
                Ok(()) => cluster.mark_listed(kind, &namespace),
                Err(why) => {
                    cluster.mark_incomplete(kind, &namespace);
                    failures.entry((namespace, why)).or_default().insert(kind.resource());
                }
            }
        }
        for ((namespace, why), resources) in failures {
            let place = if namespace == ALL { String::new() } else { format!(" in {namespace}") };
            cluster.gaps.push(format!(
                "{why}, so these were not read{place}: {}",
                Vec::from_iter(resources).join(", ")
            ));
        }
    }

    async fn read_list(&self, cluster: &Arc<Mutex<Cluster>>, list: &List) -> Result<(), String> {
        let mut token = String::new();
        for _ in 0..MAX_PAGES {
            let page =
                match self.reader.page(list.kind, &list.namespace, list.fields, PAGE_SIZE, &token).await {
                    Ok(page) => page,
                    Err(error) if error.code() == Some(404) && list.kind.is_gitops() => return Ok(()),
                    Err(error) => return Err(why(&error)),
                };
            let cluster = cluster.clone();
            match off_runtime(move || lock(&cluster).add_json(&page)).await {
                Ok(Ok(Some(next))) => token = next,
                Ok(Ok(None)) => return Ok(()),
                Ok(Err(_)) | Err(_) => return Err("an answer was not a list of objects".to_owned()),
            }
        }
        Err(format!("a list has more than {} objects", PAGE_SIZE * MAX_PAGES))
    }
}

fn lists_in(namespaces: &[String]) -> Vec<List> {
    let pairs = Kind::READ.into_iter().flat_map(|kind| namespaces.iter().map(move |name| (kind, name)));
    let wanted = pairs.filter(|(kind, namespace)| kind.is_listed_in(namespace));
    wanted.map(|(kind, namespace)| List { kind, namespace: namespace.clone(), fields: "" }).collect()
}

/// Without the resource's name, so that like failures make one gap.
pub fn why(error: &ApiError) -> String {
    match error.code() {
        Some(401) => "the credential was refused".to_owned(),
        Some(403) => "RBAC denies it".to_owned(),
        Some(410) => "a list expired while it was being paged".to_owned(),
        Some(code) => format!("the API server answered {code}"),
        None => error.to_string(),
    }
}
