mod data;

use std::collections::BTreeMap;

use inquest_catalog::{Catalog, Concern, Labels, Role, host_of};
use inquest_core::{Entity, EntityKind, Statistic};

fn alerted(labels: &[(&str, &str)], expression: Option<&str>) -> Vec<Entity> {
    let labels: BTreeMap<_, _> =
        labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    Catalog::built_in().alerted(&labels, expression)
}

#[test]
fn an_exporter_is_the_subject_only_of_an_alert_about_itself() {
    let own =
        [("job", "kube-state-metrics"), ("container", "kube-state-metrics"), ("pod", "kube-state-metrics-1")];
    assert_eq!(alerted(&own, Some("up == 0"))[0], Entity::service("kube-state-metrics"));
    let other = [&own[..], &[("deployment", "ledger")]].concat();
    assert_eq!(alerted(&other, Some("kube_deployment_spec_replicas > 0")), [Entity::service("ledger")]);
}

#[test]
fn an_exporters_target_has_its_own_kind_and_no_port() {
    let database =
        alerted(&[("job", "ledger-db-exporter"), ("instance", "10.0.0.7:9187")], Some("pg_up == 0"));
    assert_eq!(database, [Entity::new(EntityKind::Database, "ledger-db")]);
    assert_eq!(alerted(&[("instance", "rack4:9100")], None), [Entity::new(EntityKind::Host, "rack4")]);
}

#[test]
fn hosts_lose_their_port_and_other_names_stay_whole() {
    for (address, host) in [
        ("https://a:b@x.test:8443/p?q", "x.test"),
        ("[::1]:80", "::1"),
        ("::1", "::1"),
        ("a::B::c", "a::B::c"),
    ] {
        assert_eq!(host_of(address), host);
    }
}

#[test]
fn an_alert_is_about_secrets_only_if_it_says_that_they_leak() {
    let catalog = Catalog::built_in();
    assert_eq!(catalog.concern(["PasswordResetErrorRate"]), Concern::Errors);
    assert_eq!(catalog.concern(["CredentialsInLogs"]), Concern::Secret);
}

#[test]
fn a_users_entry_comes_before_the_built_in_ones() {
    let role = |catalog: &Catalog| {
        catalog.metric("oven.queue").meaning(&Labels::default(), Statistic::Value, EntityKind::Service).role
    };
    assert_eq!(role(&Catalog::built_in()), Role::Backlog);
    assert_eq!(
        role(&Catalog::extended("[[metric]]\nnames = ['oven_*']\nrole = 'free'").unwrap()),
        Role::Free
    );
    assert!(Catalog::extended("[[metric]]\nrole = 'free'").is_err());
    assert!(Catalog::extended("[[metric]]\nname = ['x']").unwrap_err().to_string().contains("name"));
}
