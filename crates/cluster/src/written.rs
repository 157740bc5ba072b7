//! The addresses that a workload is given: in its environment, or in a ConfigMap that it mounts.

use std::collections::BTreeMap;

use crate::{
    objects::{Address, ConfigMap, Container, Id, Kind, PodSpec, Value},
    statement::{Statement, say},
};

/// Where one variable ends so, another that ends in `PORT` may hold its port.
const HOST_ENDINGS: [&str; 5] = ["HOST", "HOSTNAME", "SERVER", "ADDR", "ADDRESS"];

type ConfigMaps<'a> = BTreeMap<Id<'a>, &'a ConfigMap>;

#[derive(Debug)]
pub struct WrittenAddress<'a> {
    pub address: Address,
    /// The variable, or the file's key.
    pub name: &'a str,
    /// Where the port has a variable of its own.
    pub port_variable: Option<&'a str>,
    /// The ConfigMap whose file has it. A file may hold much that is not in use.
    pub file: Option<Id<'a>>,
}

impl<'a> WrittenAddress<'a> {
    pub fn all(workload: Id<'a>, spec: &'a PodSpec, maps: &ConfigMaps<'a>) -> Vec<Self> {
        let mut found: Vec<_> = spec.all_containers().flat_map(|its| in_env(workload, its, maps)).collect();
        for name in spec.volumes.iter().filter_map(|volume| Some(&volume.config_map.as_ref()?.name)) {
            let id = workload.sibling(Kind::ConfigMap, name);
            for (key, value) in maps.get(&id).into_iter().flat_map(|map| &map.data) {
                let written = |address: &Address| Self {
                    address: address.clone(),
                    name: key,
                    port_variable: None,
                    file: Some(id),
                };
                found.extend(value.addresses.iter().map(written));
            }
        }
        found
    }

    /// The address, as a setting of the workload or of its ConfigMap.
    pub fn setting(&self, workload: Id) -> Statement {
        match self.file {
            Some(map) => map.setting(&format!("data.{}", self.name), &self.address),
            None => workload.setting(&format!("env.{}", self.name), &self.address),
        }
    }

    /// Such as ``its env: DB_HOST with DB_PORT is `db:5432` ``.
    pub fn located(&self, workload: Id) -> Statement {
        let address = self.setting(workload);
        if let Some(map) = self.file {
            return say!("{}: {} has {}", map.titled(), map.plain("data", self.name), address);
        }
        let variables = [self.name].into_iter().chain(self.port_variable);
        let variables = Statement::join("{} with {}", variables.map(|name| workload.plain("env.name", name)));
        say!("its env: {} is {}", variables, address)
    }
}

fn in_env<'a>(workload: Id<'a>, container: &'a Container, maps: &ConfigMaps<'a>) -> Vec<WrittenAddress<'a>> {
    let data = |name: &'a str| maps.get(&workload.sibling(Kind::ConfigMap, name)).map(|map| &map.data);
    let whole = container.env_from.iter().filter_map(|source| data(&source.config_map_ref.as_ref()?.name));
    let mut values: BTreeMap<&str, &Value> =
        whole.flatten().map(|(name, value)| (name.as_str(), value)).collect();
    for variable in &container.env {
        let key = variable.value_from.as_ref().and_then(|source| source.config_map_key_ref.as_ref());
        match variable.value.as_ref().or_else(|| data(&key?.name)?.get(&key?.key)) {
            Some(value) => values.insert(&variable.name, value),
            None => values.remove(variable.name.as_str()),
        };
    }
    let mut found = Vec::new();
    for (name, value) in &values {
        for address in &value.addresses {
            let stem = HOST_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending));
            let beside = stem
                .filter(|_| address.port.is_none())
                .and_then(|stem| values.get_key_value(format!("{stem}PORT").as_str()))
                // Beside a plain `HOST` or `ADDR`, `PORT` is the one that the container listens on.
                .filter(|(name, _)| **name != "PORT");
            let port = address.port.or(beside.and_then(|(_, value)| value.port));
            let address = Address { host: address.host.clone(), port };
            found.push(WrittenAddress {
                address,
                name,
                port_variable: beside.map(|(name, _)| *name),
                file: None,
            });
        }
    }
    found
}
