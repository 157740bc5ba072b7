//! Whose telemetry it is, where `service.name` does not say.

/// What an SDK calls a service that was given no name, before a colon and the program.
const UNNAMED: &str = "unknown_service";
const WORKLOAD_KEYS: &[&str] = &[
    "k8s.deployment.name",
    "k8s.statefulset.name",
    "k8s.daemonset.name",
    "k8s.cronjob.name",
    "k8s.job.name",
];
/// Kubernetes makes the random parts of a name from these, so that they spell no word.
const RANDOM_LETTERS: &str = "bcdfghjklmnpqrstvwxz2456789";

/// The `service` of a resource, whose attributes `get` gives: its own name, or else its workload's or container's.
pub fn service_name<'a>(get: impl Fn(&str) -> Option<&'a str>) -> Option<&'a str> {
    let get = |key: &str| get(key).filter(|name| !name.is_empty());
    let given = get("service.name");
    (given.filter(|name| name.split(':').next() != Some(UNNAMED)))
        .or_else(|| WORKLOAD_KEYS.iter().find_map(|key| get(key)))
        .or_else(|| deployment_of(get("k8s.pod.name")?))
        .or_else(|| get("k8s.container.name"))
        .or(given)
}

/// A deployment's pods are named `DEPLOYMENT-HASH-RANDOM`.
fn deployment_of(pod: &str) -> Option<&str> {
    let is_random =
        |part: &str| part.len() >= "x7k2p".len() && part.chars().all(|its| RANDOM_LETTERS.contains(its));
    let (replica_set, suffix) = pod.rsplit_once('-')?;
    let (deployment, hash) = replica_set.rsplit_once('-')?;
    (is_random(hash) && is_random(suffix)).then_some(deployment)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kubernetes_names_stand_in_for_a_missing_one() {
        let (unnamed, container) = (("service.name", "unknown_service:java"), ("k8s.container.name", "app"));
        for (resource, expected) in [
            ([("service.name", "cart"), container], Some("cart")),
            ([unnamed, ("k8s.statefulset.name", "db")], Some("db")),
            ([("k8s.pod.name", "cart-api-7d9f8b6c5-x7k2p"), container], Some("cart-api")),
            ([("k8s.pod.name", "cart-queue-worker"), container], Some("app")),
            ([unnamed, ("host.name", "h")], Some("unknown_service:java")),
            ([("service.name", ""), ("host.name", "h")], None),
        ] {
            assert_eq!(service_name(|key| Some(resource.iter().find(|(its, _)| *its == key)?.1)), expected);
        }
    }
}
