//! Images, configuration, probes, and what a crashing container logs.

use serde_json::{Value, json};

use crate::scene::{Scene, ago};

#[test]
fn the_registrys_answer_tells_why_a_pull_fails() {
    for (answer, words) in [
        ("rpc error: code = NotFound desc = registry.test/api:1: not found", "name or tag is not found"),
        ("dial tcp: lookup registry.test: no such host", "does not resolve in DNS"),
        ("401 Unauthorized", "has no image pull secret"),
        ("429 Too Many Requests", "rate limit"),
        ("x509: certificate signed by unknown authority", "TLS certificate"),
        ("dial tcp 10.0.0.9:443: i/o timeout", "cannot be reached"),
        ("no match for platform in manifest: not found", "platform"),
    ] {
        Scene::new().waiting("api", "ErrImagePull", answer).blames("api", words);
    }
}

#[test]
fn missing_configuration_is_named() {
    let start = |message: &str| Scene::new().waiting("api", "CreateContainerConfigError", message);
    start("secret \"db-login\" not found").blames("api", "the Secret `db-login`, which does not exist");
    start("couldn't find key mode in ConfigMap shop/flags")
        .blames("api", "key `mode`, which is missing from the ConfigMap `flags`");
    start("container has runAsNonRoot and image will run as root").blames("api", "runAsNonRoot");
    start("exec: \"serve\": executable file not found in $PATH").blames("api", "command cannot be run");
    let mount = |reason: &str, message: &str| {
        Scene::new().waiting("api", "ContainerCreating", "").event("Pod", "api-1-a", reason, message)
    };
    mount("FailedMount", "MountVolume.SetUp failed for volume \"c\" : configmap \"flags\" not found")
        .blames("api", "ConfigMap `flags`");
    mount("FailedAttachVolume", "Multi-Attach error for volume \"pv\"").blames("api", "Multi-Attach");
}

fn killed(probe: Value, failure: &str) -> Scene {
    Scene::new().container("api", json!({"livenessProbe": probe})).crashing("api", "Error", 137).event(
        "Pod",
        "api-1-a",
        "Unhealthy",
        &format!("Liveness probe failed: {failure}"),
    )
}

#[test]
fn a_probe_is_compared_with_its_container() {
    let http = json!({"httpGet": {"port": 9000, "path": "/alive"}});
    killed(json!({"tcpSocket": {"port": 9001}}), "connection refused")
        .blames("api", "liveness probe calls port `9001`, and the container listens on `9000`");
    killed(http.clone(), "malformed HTTP response").blames("api", "wrong protocol");
    killed(http.clone(), "HTTP probe failed with statuscode: 404").blames("api", "wrong path: `/alive`");
    killed(json!({"grpc": {"port": 9000}, "periodSeconds": 1}), "timeout").blames("api", "too early");
    let probe = json!({"readinessProbe": {"tcpSocket": {"port": 9001}}});
    Scene::new()
        .container("api", probe)
        .unready("api", 90)
        .blames("api", "readiness probe calls port `9001`");
    killed(http, "connection refused")
        .logs("api", &["ERROR password authentication failed for user \"api\""])
        .blames("api", "credentials are refused");
}

#[test]
fn start_up_noise_is_no_cause() {
    let refused = |scene: Scene| {
        scene.event("Pod", "api-1-a", "Unhealthy", "Readiness probe failed: connection refused")
    };
    refused(Scene::new()).blames_nobody();
    refused(Scene::new().unready("api", 100))
        .logs("api", &["ERROR retrying: connection refused"])
        .patch("Pod", "api-1-a", json!({"metadata": {"creationTimestamp": ago(100)}}))
        .blames_nobody();
    let end = json!({"terminated": {"exitCode": 1, "finishedAt": ago(500)}});
    let recovered = json!([{"name": "main", "ready": true, "restartCount": 3, "state": {"running": {"startedAt": ago(480)}}, "lastState": end}]);
    Scene::new()
        .patch("Pod", "api-1-a", json!({"status": {"containerStatuses": recovered}}))
        .logs("api", &["FATAL connection refused"])
        .blames_nobody();
}

pub fn crash(lines: &[&str]) -> Scene {
    Scene::new().crashing("api", "Error", 1).logs("api", lines)
}

#[test]
fn a_memory_kill_names_the_limit() {
    Scene::new().crashing("api", "OOMKilled", 137).blames("api", "memory limit of `64Mi`");
}

#[test]
fn the_first_real_error_is_read_past_the_noise() {
    let noise = ["WARN profiler: connection refused", "ERROR cannot export spans: timed out"];
    crash(
        &[&noise[..], &["panic: environment variable \"MODE\" not set", "goroutine 1 [running]:"]].concat(),
    )
    .blames("api", "configuration that it needs is missing");
    crash(&[
        "Traceback (most recent call last):",
        "  File \"a.py\", line 1",
        "ZeroDivisionError: division by zero",
    ])
    .blames("api", "`ZeroDivisionError");
    crash(&[
        "ERROR Application run failed",
        "\tat a.B.c(B.java:1)",
        "Caused by: java.sql.SQLException: Access denied for user 'api'",
    ])
    .blames("api", "credentials are refused");
    crash(&[r#"{"level":"fatal","msg":"listen","error":"bind: address already in use"}"#])
        .blames("api", "port conflict");
    crash(&[]).blames_nobody();
}

#[test]
fn one_crash_is_enough_only_for_a_plain_mistake() {
    let end = json!({"terminated": {"exitCode": 1, "finishedAt": ago(20)}});
    let again = json!([{"name": "main", "restartCount": 1, "state": {"running": {"startedAt": ago(15)}}, "lastState": end}]);
    let once =
        |line: &str| Scene::new().status("api", json!({"containerStatuses": again})).logs("api", &[line]);
    once("FATAL password authentication failed").blames("api", "credentials are refused");
    once("FATAL connection refused").blames_nobody();
}

#[test]
fn an_error_about_files_names_the_mount() {
    let mounted = |line: &str, mount: Value| {
        crash(&[line])
            .spec("api", json!({"volumes": [{"name": "data"}]}))
            .container("api", json!({"volumeMounts": [mount]}))
    };
    let data = json!({"name": "data", "mountPath": "/data"});
    mounted("FATAL open /data/log: permission denied", data.clone())
        .blames("api", "denied on the volume mounted at `/data`");
    mounted("FATAL cannot write /data/log: no space left on device", data)
        .blames("api", "volume at `/data` is full");
    mounted(
        "FATAL cannot write /data/log: read-only file system",
        json!({"name": "data", "mountPath": "/data", "readOnly": true}),
    )
    .blames("api", "readOnly");
}

#[test]
fn two_containers_cannot_share_a_port() {
    let on_9000 = |name: &str| json!({"name": name, "ports": [{"containerPort": 9000}]});
    crash(&[])
        .spec("api", json!({"containers": [on_9000("main"), on_9000("proxy")]}))
        .blames("api", "main and proxy both listen on port `9000`");
}

#[test]
fn a_sidecar_that_holds_the_port_does_not_hide_the_clash_by_answering_the_probe() {
    let on_9000 = |name: &str| json!({"name": name, "ports": [{"containerPort": 9000}]});
    let end = json!({"terminated": {"exitCode": 1, "startedAt": ago(200), "finishedAt": ago(100)}});
    let again = json!([{"name": "main", "ready": true, "restartCount": 1, "state": {"running": {"startedAt": ago(90)}}, "lastState": end}]);
    Scene::new()
        .spec("api", json!({"containers": [on_9000("main"), on_9000("proxy")]}))
        .patch("Pod", "api-1-a", json!({"status": {"containerStatuses": again}}))
        .blames("api", "port conflict");
}

#[test]
fn the_log_tells_where_and_how_a_container_listens() {
    let refused = |line: &str| {
        Scene::new()
            .unready("api", 200)
            .event("Pod", "api-1-a", "Unhealthy", "Readiness probe failed: connect: connection refused")
            .logs("api", &[line])
    };
    refused("INFO Tomcat started on port(s): 8081 (http)")
        .blames("api", "calls port `9000`, and the container listens elsewhere");
    refused("Running on http://127.0.0.1:9000").blames("api", "only on loopback");
    refused("listening on :9000").blames_nobody();
    refused("job started at 10:30").blames_nobody();
    refused("IllegalArgumentException: Invalid character found in method name [PRI]")
        .container("api", json!({"readinessProbe": {"tcpSocket": null, "grpc": {"port": 9000}}}))
        .blames("api", "does not speak gRPC");
}

#[test]
fn a_liveness_probe_is_too_early_if_readiness_waits_longer() {
    let probe = json!({"tcpSocket": {"port": 9000}});
    killed(probe, "connection refused")
        .container("api", json!({"readinessProbe": {"initialDelaySeconds": 90}}))
        .logs("api", &["ERROR cannot export spans: timed out"])
        .blames("api", "too early");
}

#[test]
fn a_run_may_end_with_no_stack_trace() {
    crash(&["starting", "/entry.sh: line 3: serve: not found"]).blames("api", "serve: not found");
    crash(&["Exception in thread \"main\" java.lang.OutOfMemoryError: Java heap space"])
        .blames("api", "limit of `64Mi`");
    Scene::new().crashing("api", "Completed", 0).blames("api", "should keep running");
    crash(&[])
        .event("Pod", "api-1-a", "FailedPostStartHook", "PostStartHook failed")
        .blames("api", "postStart hook");
}
