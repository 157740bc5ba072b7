//! Services, Ingresses, addresses and DNS.

use serde_json::{Value, json};

use crate::scene::Scene;

fn service(spec: Value) -> Scene {
    Scene::new().patch("Service", "api", json!({"spec": spec}))
}

fn calling(url: &str) -> Scene {
    Scene::new().container("web", json!({"env": [{"name": "API_URL", "value": url}]}))
}

#[test]
fn a_service_is_compared_with_its_pods() {
    service(json!({"selector": {"app": "api-v2"}}))
        .blames("api", "selector `app=api-v2` matches no pod, and the pods of api are labelled `app=api`");
    service(json!({"ports": [{"port": 9000, "targetPort": 80}]}))
        .blames("api", "targetPort is `80`, and api listens on `9000`");
    service(json!({"ports": [{"port": 9000, "targetPort": "http"}]})).blames("api", "targetPort is `http`");
    service(json!({"ports": [{"port": 9000, "protocol": "UDP"}]})).blames("api", "wrong protocol");
    service(json!({"ports": [{"port": 90, "targetPort": 9000}]}))
        .blames("api", "it exposes `90`, and web calls `api:9000`");
}

#[test]
fn what_nobody_uses_is_no_cause() {
    service(json!({"ports": [{"port": 9000}, {"port": 9100, "targetPort": "metrics"}]})).blames_nobody();
    Scene::new()
        .add("Service", "standby", json!({"spec": {"selector": {"app": "db", "role": "standby"}}}))
        .blames_nobody();
    Scene::new().add("Service", "gone", json!({"spec": {"selector": {"app": "gone"}}})).blames_nobody();
    calling("http://assistant:80").blames_nobody();
}

#[test]
fn an_address_is_compared_with_the_services() {
    calling("http://api.shop.svc.cluster.local:9001")
        .blames("web", "API_URL is `api.shop.svc.cluster.local:9001`, and the port of Service api is `9000`");
    calling("http://assistant:80")
        .logs("web", &["error: lookup assistant: no such host"])
        .blames("web", "no Service has that name");
    let map = json!({"data": {"DB_HOST": "db", "DB_PORT": "5433"}});
    Scene::new()
        .add("ConfigMap", "settings", map)
        .container("api", json!({"env": [], "envFrom": [{"configMapRef": {"name": "settings"}}]}))
        .blames("api", "DB_HOST with DB_PORT is `db:5433`");
}

#[test]
fn an_address_in_a_file_is_known_from_the_errors() {
    let logging = |line: &str| {
        Scene::new()
            .patch("Service", "api", json!({"spec": {"clusterIP": "10.0.0.7"}}))
            .logs("web", &[line; 3])
    };
    logging("[error] connect() failed (111: Connection refused), upstream: \"http://10.0.0.7:9001/v1\"")
        .blames("web", "calls port `9001` of Service api");
    logging("[error] connect() failed (111: Connection refused), upstream: \"http://10.0.0.7:9000/v1\"")
        .blames_nobody();
    logging("[error] orders could not be resolved (3: Host not found)").blames("web", "it calls `orders`");
}

#[test]
fn what_everybody_calls_in_vain_does_not_hide_a_fault() {
    let mut scene = Scene::new().app("mail", 25, json!([])).crashing("mail", "OOMKilled", 137);
    for app in ["web", "api", "db"] {
        let env = json!({"env": [{"name": "TRACE_HOST", "value": "agent"}]});
        scene = scene.container(app, env).logs(app, &["error: lookup agent: no such host"; 5]);
    }
    scene.blames("mail", "OOMKilled");
}

#[test]
fn a_missing_service_is_the_quotas_fault_if_that_is_full() {
    let missing = || Scene::new().remove("Service", "api");
    missing().blames("api", "has no Service, although web calls it");
    let full = json!({"status": {"hard": {"services": "2"}, "used": {"services": "2"}}});
    missing().add("ResourceQuota", "q", full.clone()).blames("shop", "quota of `services`");
    missing()
        .container("web", json!({"env": []}))
        .add("ResourceQuota", "q", full.clone())
        .blames("shop", "api has no Service");
    Scene::new().add("ResourceQuota", "q", full).blames_nobody();
}

#[test]
fn a_name_that_does_not_resolve_is_traced_to_its_reason() {
    let failing = || Scene::new().logs("web", &["ERROR java.net.UnknownHostException: api"; 3]);
    failing()
        .spec("web", json!({"dnsPolicy": "None", "dnsConfig": {"nameservers": ["192.0.2.1"]}}))
        .blames("web", "dnsPolicy is `None`");
    failing().spec("web", json!({"hostNetwork": true})).blames("web", "hostNetwork");
    failing().blames_nobody();
    let mut system = failing().app("kube-dns", 53, json!([])).crashing("kube-dns", "OOMKilled", 137);
    let is_dns = |object: &&mut Value| object["metadata"]["name"].as_str().unwrap().starts_with("kube-dns");
    system
        .objects
        .iter_mut()
        .filter(is_dns)
        .for_each(|object| object["metadata"]["namespace"] = json!("kube-system"));
    system.blames("kube-dns", "in namespace kube-system, kube-dns is OOMKilled");
    Scene::new()
        .crashing("web", "Error", 1)
        .logs("web", &["nginx: [emerg] host not found in upstream \"backend\" in /etc/nginx/nginx.conf:9"])
        .blames("web", "it calls `backend`");
}

#[test]
fn an_ingress_is_compared_with_the_services() {
    let routing = |name: &str, port: u16| {
        Scene::new().add(
            "Ingress",
            "door",
            json!({"spec": {"defaultBackend": {"service": {"name": name, "port": {"number": port}}}}}),
        )
    };
    routing("www", 8080).blames("door", "Service `www`, which does not exist");
    routing("web", 80).blames("door", "port `80` of Service web");
    routing("web", 8080).blames_nobody();
}

#[test]
fn a_service_with_no_selector_needs_endpoints_from_elsewhere() {
    let slice = |service: &str| {
        let labels = json!({"kubernetes.io/service-name": service});
        let slice = json!({"metadata": {"labels": labels}, "endpoints": [{"addresses": ["10.1.0.4"]}]});
        Scene::new().patch("Service", "api", json!({"spec": {"selector": null}})).add(
            "EndpointSlice",
            "slice",
            slice,
        )
    };
    slice("web").blames("api", "has no endpoints: its selector is `(none)`");
    slice("api").blames_nobody();
    service(json!({"selector": null})).blames_nobody();
}

#[test]
fn an_address_in_a_mounted_file_is_named_with_its_config_map() {
    let conf = "# proxy_pass http://old:1;\nlocation / {\n  proxy_pass http://api:9001;\n}\n";
    let mounted = Scene::new()
        .add("ConfigMap", "routes", json!({"data": {"site.conf": conf}}))
        .container("web", json!({"env": []}))
        .spec("web", json!({"volumes": [{"name": "conf", "configMap": {"name": "routes"}}]}));
    mounted.blames_nobody();
    let found = mounted
        .logs("web", &["[error] connect() to 10.0.0.7:9001 failed: Connection refused"])
        .blames("web", "ConfigMap routes: site.conf has `api:9001`");
    assert_eq!(found.commands[0], "kubectl --namespace=shop edit configmap/routes");
}

#[test]
fn a_name_can_fail_outside_the_cluster_or_be_overridden() {
    calling("https://api.example.test")
        .logs("web", &["error: lookup api.example.test: no such host"; 3])
        .blames("web", "API_URL is `api.example.test`, and that name does not resolve");
    Scene::new()
        .spec("web", json!({"hostAliases": [{"ip": "192.0.2.9", "hostnames": ["api"]}]}))
        .blames("web", "hostAliases have `192.0.2.9 api`");
    let resolver = |address: &str| {
        service(json!({"clusterIP": "10.96.4.2"}))
            .spec("web", json!({"dnsPolicy": "None", "dnsConfig": {"nameservers": [address]}}))
    };
    resolver("192.0.2.1").blames("web", "nameserver `192.0.2.1`");
    resolver("10.96.0.10").blames_nobody();
    resolver("169.254.20.10").blames_nobody();
}

#[test]
fn several_names_that_exist_and_do_not_resolve_point_at_the_clusters_dns() {
    let one = || Scene::new().logs("api", &["error: lookup db: i/o timeout, no such host"; 3]);
    one().logs("web", &["error: lookup api: no such host"; 3]).blames("kube-dns", "does not answer");
    one().logs("web", &["error: api says lookup db: no such host"; 3]).blames_nobody();
}

#[test]
fn a_service_whose_workload_is_gone_is_not_taken_for_anothers() {
    let gone =
        ["Deployment api", "ReplicaSet api-1", "Pod api-1-a"].iter().filter_map(|its| its.split_once(' '));
    gone.fold(service(json!({"selector": {"store": "db"}})), |scene, (kind, name)| scene.remove(kind, name))
        .logs("web", &["error: api:9000: connection refused"])
        .blames("api", "Service api has no endpoints");
}
