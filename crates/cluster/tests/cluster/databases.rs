//! Whose fault an error between a client and its database is.

use serde_json::json;

use crate::{
    containers::crash,
    scene::{Scene, ago},
};

const FULL: &str = "ERROR SQLException: Too many connections";

#[test]
fn an_error_is_followed_to_whoever_is_at_fault() {
    crash(&["FATAL password authentication failed for user \"api\""])
        .blames("api", "credentials are refused");
    crash(&["FATAL: sorry, too many clients already"]).blames("db", "run out of connections");
    let refused = || crash(&["FATAL dial tcp db:5432: connection refused"]);
    refused().crashing("db", "OOMKilled", 137).blames("db", "OOMKilled");
    refused()
        .patch("Service", "db", json!({"spec": {"selector": {"app": "postgres"}}}))
        .blames("db", "matches no pod");
    refused().blames("api", "cannot connect to the address `db:5432`");
}

#[test]
fn a_database_is_found_where_its_address_is_in_a_secret() {
    let hidden =
        |scene: Scene| scene.container("api", json!({"env": [], "envFrom": [{"secretRef": {"name": "db"}}]}));
    let read_only = ["ERROR SQLException: cannot execute INSERT in a read-only transaction"; 3];
    hidden(Scene::new().app("cache", 6379, json!([])).logs("api", &read_only)).blames("db", "is read-only");
    let unlinked = || hidden(crash(&["ERROR Communications link failure"]));
    unlinked().waiting("db", "ErrImagePull", "not found").blames("db", "cannot pull");
    unlinked()
        .container("api", json!({"env": [{"name": "DB_PORT", "value": "5433"}]}))
        .blames("api", "DB_PORT is `5433`, which no Service has");
    Scene::new().logs("web", &["ERROR request failed: 401 Unauthorized"; 9]).blames_nobody();
}

#[test]
fn the_refusal_is_found_behind_the_failure_that_follows_from_it() {
    let failing = |refusal: &str| {
        crash(&[
            refusal,
            "INFO using the default dialect",
            "ERROR Application run failed",
            "BeanCreationException: Error creating bean with name 'entityManagerFactory'",
            "Caused by: HibernateException: the property 'hibernate.dialect' is not set",
        ])
    };
    failing("WARN could not obtain metadata: SQLException: Access denied for user 'api'")
        .blames("api", "credentials are refused");
    failing(FULL).blames("db", "run out of connections");
    failing("ERROR cannot export spans: timed out").blames("api", "hibernate.dialect");
}

#[test]
fn a_full_database_is_not_its_clients_lack_of_room() {
    for line in ["FATAL ReplyError: OOM command not allowed", "FATAL PSQLException: No space left on device"]
    {
        crash(&[line]).blames("db", "the database db is full");
    }
}

#[test]
fn a_database_is_not_blamed_for_the_logins_that_it_refuses() {
    let refused = ["FATAL: password authentication failed for user \"api\""; 3];
    Scene::new().logs("db", &refused).blames_nobody();
    Scene::new().logs("db", &refused).unready("db", 400).blames_nobody();
}

#[test]
fn a_databases_own_probe_can_be_turned_away() {
    Scene::new()
        .container("db", json!({"readinessProbe": {"tcpSocket": null, "exec": {}}}))
        .unready("db", 200)
        .event(
            "Pod",
            "db-1-a",
            "Unhealthy",
            "Readiness probe failed: ERROR 1040 (HY000): Too many connections",
        )
        .blames("db", "run out of connections");
}

#[test]
fn of_two_databases_the_one_whose_other_clients_are_content_is_not_blamed() {
    let login = |name: &str| json!({"env": [], "envFrom": [{"secretRef": {"name": name}}]});
    Scene::new()
        .app("archive", 5432, json!([]))
        .container("archive", login("one"))
        .container("web", login("one"))
        .container("api", login("other"))
        .container("db", json!({"ports": []}))
        .logs("api", &[FULL; 3])
        .blames("db", "run out of connections");
}

#[test]
fn errors_from_before_a_client_was_ready_are_over() {
    let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": ago(10)}]}});
    Scene::new().logs("api", &[FULL; 3]).patch("Pod", "api-1-a", ready).blames_nobody();
}

#[test]
fn a_client_that_hangs_is_blamed_for_a_port_that_is_nearly_the_databases() {
    let given =
        |port: &str| Scene::new().container("api", json!({"env": [{"name": "DB_PORT", "value": port}]}));
    given("5433")
        .unready("api", 100)
        .blames("api", "DB_PORT is `5433`, which no Service has (the database's is `5432`)");
    given("7777").unready("api", 100).blames_nobody();
    given("5433").blames_nobody();
}

#[test]
fn a_client_is_not_blamed_while_its_database_is_down_or_has_just_come_up() {
    let refused = || crash(&["FATAL dial tcp db:5432: connection refused"]);
    refused().unready("db", 20).blames_nobody();
    let with_other_port = crash(&["FATAL SQLException: connection refused"])
        .container("api", json!({"env": [{"name": "JMX_PORT", "value": "7777"}]}));
    with_other_port.unready("db", 20).blames_nobody();
    let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": ago(10)}]}});
    refused().patch("Pod", "db-1-a", ready).blames_nobody();
}
