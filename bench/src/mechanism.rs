//! Whether a headline gives the mechanism that a cluster's case is labelled with.

use regex::RegexBuilder;

/// For each label, patterns that must all match.
const MECHANISMS: [(&str, &[&str]); 38] = [
    ("containerd_unavailable", &["container runtime", "containerd"]),
    ("cpu_capacity_mismatch", &["insufficient cpu"]),
    ("image_registry_dns_failure", &["pull", "registry.*(resolve|dns)"]),
    ("incorrect_image_reference", &["pull", "name or tag"]),
    ("kube_proxy_unavailable", &["kube-proxy"]),
    ("kube_scheduler_unavailable", &["kube-scheduler"]),
    ("kubelet_unavailable", &["kubelet is down"]),
    ("liveness_probe_incorrect_port", &["liveness probe calls port"]),
    ("liveness_probe_incorrect_protocol", &["liveness probe", "wrong protocol"]),
    ("liveness_probe_incorrect_timing", &["liveness probe", "initialDelaySeconds"]),
    ("memory_capacity_mismatch", &["insufficient memory"]),
    ("missing_image_pull_secret", &["pull secret"]),
    ("missing_service_account", &["service ?account.*does not exist"]),
    ("namespace_cpu_quota_exceeded", &["quota of `[^`]*cpu"]),
    ("namespace_memory_quota_exceeded", &["quota of `[^`]*memory"]),
    ("namespace_pod_quota_exceeded", &["quota of `[^`]*pods"]),
    ("namespace_service_quota_exceeded", &["quota of `[^`]*services"]),
    ("namespace_storage_quota_exceeded", &["quota of `[^`]*(storage|persistentvolumeclaims)"]),
    ("node_affinity_mismatch", &["node affinity"]),
    ("node_cordon_mismatch", &["cordoned"]),
    ("node_network_delay", &["network", "delay|slow"]),
    ("node_network_packet_loss", &["packet"]),
    ("node_selector_mismatch", &["nodeSelector"]),
    ("oom_killed", &["OOMKilled", "memory limit"]),
    ("pod_anti_affinity_conflict", &["anti-affinity"]),
    ("pv_binding_occupied", &["already bound"]),
    ("pvc_access_mode_mismatch", &["access mode"]),
    ("pvc_capacity_mismatch", &["capacity of PersistentVolume"]),
    ("pvc_selector_mismatch", &["PersistentVolumeClaim", "selector wants"]),
    ("pvc_storage_class_mismatch", &["storage ?class"]),
    ("readiness_probe_incorrect_port", &["readiness probe calls port"]),
    ("readiness_probe_incorrect_protocol", &["readiness probe", "wrong protocol"]),
    ("service_env_var_address_mismatch", &["wrong address in its env"]),
    ("service_port_mapping_mismatch", &["Service .* the wrong port"]),
    ("service_protocol_mismatch", &["Service .* the wrong protocol"]),
    ("service_selector_mismatch", &["Service .* selector .* matches no pod"]),
    ("taint_toleration_mismatch", &["toleration", "taint"]),
    ("volume_mount_permission_denied", &["permission is denied", "volume"]),
];

/// A label that is not listed here counts as a miss.
pub fn is_told(label: &str, summary: &str) -> bool {
    let fits = |pattern: &&str| {
        RegexBuilder::new(pattern).case_insensitive(true).build().is_ok_and(|its| its.is_match(summary))
    };
    MECHANISMS.iter().any(|(known, patterns)| *known == label && patterns.iter().all(fits))
}
