//! What services depend on besides each other: proxies, queues, stores and outside endpoints.

use super::{Builder, step};
use crate::generate::system::{Endpoint, Operation, Role, Step};

impl Builder<'_> {
    /// What the service's callers call: itself, or the outermost of its proxies.
    pub(super) fn behind_proxy(&mut self, service: usize) -> usize {
        let mut door = service;
        for suffix in [self.random.pick(&["runtime", "sidecar", "proxy"]), self.random.pick(&["lb", "stage"])]
        {
            if !self.random.chance(self.proxied) {
                break;
            }
            let name = format!("{}-{suffix}", self.system.components[service].name);
            let proxy = self.add(name, Role::Proxy, 0);
            let forwards =
                self.system.components[door].operations.iter().enumerate().map(|(operation, inner)| {
                    Operation {
                        name: inner.name.clone(),
                        noun: inner.noun,
                        own_time: self.random.magnitude(0.0002, 0.004),
                        steps: vec![step(Endpoint { component: door, operation })],
                        ..Operation::default()
                    }
                });
            self.system.components[proxy].operations = forwards.collect();
            self.system.components[proxy].traits.grpc = self.system.components[door].traits.grpc;
            // A cold start, or a new connection.
            self.system.components[proxy].traits.gc_pause = self.random.sometimes(0.3, 0.02, 0.6);
            door = proxy;
        }
        door
    }

    pub(super) fn worker(&mut self, producer: usize) -> usize {
        let pattern = self.random.pick(&["*-events", "*.updates", "*-jobs"]);
        let name = self.names.unique(pattern, self.random);
        let queue = self.add(name, Role::Queue, 1);
        self.connect(producer, Endpoint { component: queue, operation: 0 });
        let pattern = self.random.pick(&["*-worker", "*-processor", "*-indexer"]);
        let name = self.names.unique(pattern, self.random);
        let worker = self.add(name, Role::Worker, 1);
        self.system.components[queue].consumer = Some(worker);
        worker
    }

    pub(super) fn database(&mut self, services: &[usize], cached: bool) {
        let pattern = self.random.pick(&["*-db", "pg-*", "*-postgres", "*store"]);
        let (name, operations) = (self.names.unique(pattern, self.random), self.random.count(2, 5));
        let component = self.add(name, Role::Database, operations);
        let clients: Vec<_> = (0..self.random.count(1, 4)).map(|_| self.random.pick(services)).collect();
        for operation in usize::from(cached)..operations {
            self.connect(clients[operation % clients.len()], Endpoint { component, operation });
        }
        if !cached {
            return;
        }
        let pattern = self.random.pick(&["*-cache", "redis-*", "*-kv"]);
        let name = self.names.unique(pattern, self.random);
        let cache = self.add(name, Role::Cache, 1);
        let look_up =
            Step { optional: self.random.chance(0.6), ..step(Endpoint { component: cache, operation: 0 }) };
        let read = Step { after_miss: true, ..step(Endpoint { component, operation: 0 }) };
        self.system.components[component].operations[0].own_time *= self.random.magnitude(2.0, 20.0);
        for client in clients.into_iter().take(2) {
            let operation = self.any_operation(client);
            operation.parallel = false;
            operation.steps.extend([look_up, read]);
        }
    }

    /// For tokens, secrets or settings. It has so few calls, of such varied length, that its quantiles jump about.
    pub(super) fn rare_endpoint(&mut self, caller: usize) {
        let name = self.names.unique("*.cloud.example", self.random);
        let component = self.add(name, Role::Provider, 1);
        let endpoint = &mut self.system.components[component];
        endpoint.traits.spread = self.random.between(0.3, 0.6);
        endpoint.operations[0].own_time *= self.random.magnitude(0.02, 0.5);
        let chance = self.random.magnitude(0.003, 0.06);
        self.any_operation(caller).steps.push(Step {
            chance,
            optional: true,
            ..step(Endpoint { component, operation: 0 })
        });
    }
}
