//! What a probe asks that its container cannot answer.

use super::Failing;
use crate::{
    objects::{Container, Pod, Port, Probe},
    statement::{Statement, say},
};

impl Failing<'_, '_> {
    pub fn mistake(&self) -> Option<Statement> {
        let said = self.event.map(|event| event.message.to_lowercase()).unwrap_or_default();
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
        let Some((handler, target)) = self.probe.target() else {
            let event =
                self.event.filter(|_| has(&["executable file not found", "no such file or directory"]))?;
            return Some(say!("runs a command that does not exist: {}", self.case.id().event(event)));
        };
        let port = self.setting(&format!("{handler}.port"), target.port.as_ref()?);
        let kind = self.setting("handler", handler);
        match handler {
            "httpGet" if has(&["malformed http response", "transport connection broken"]) => Some(say!(
                "uses the wrong protocol: it is an {} probe, and port {} does not speak HTTP",
                kind,
                port
            )),
            "httpGet"
                if has(&[
                    "http response to https client",
                    "does not look like a tls handshake",
                    "http request to an https server",
                ]) =>
            {
                let scheme = self.setting(
                    "httpGet.scheme",
                    if target.scheme.is_empty() { "HTTP" } else { &target.scheme },
                );
                Some(say!(
                    "uses the wrong protocol: its scheme is {}, which port {} does not speak",
                    scheme,
                    port
                ))
            }
            "grpc" if has(&["unimplemented", "does not implement", "server preface", "http2: frame"]) => {
                Some(say!(
                    "uses the wrong protocol: it is a {} probe, and port {} has no gRPC health service",
                    kind,
                    port
                ))
            }
            "httpGet"
                if has(&["statuscode: 404", "statuscode: 401", "statuscode: 403", "statuscode: 405"]) =>
            {
                let path = self.setting("httpGet.path", target.path.split('?').next().unwrap_or_default());
                Some(say!("asks for the wrong path: {} answers {}", path, self.case.id().event(self.event?)))
            }
            _ if has(&["statuscode"]) => None,
            _ => self.wrong_port().or_else(|| {
                // A port that takes TCP and drops an HTTP request speaks something else.
                let is_dropped = handler == "httpGet" && has(&[": eof", "connection reset"]);
                let is_other = |other: &Probe| {
                    other.http_get.is_none() && other.target().is_some_and(|(_, its)| its.port == target.port)
                };
                (is_dropped && self.container.probes().any(is_other)).then(|| {
                    say!(
                        "uses the wrong protocol: it is an {} probe, and port {} does not speak HTTP",
                        kind,
                        port
                    )
                })
            }),
        }
    }

    pub fn wrong_port(&self) -> Option<Statement> {
        let (handler, target) = self.probe.target()?;
        let (port, declared) = (target.port.as_ref()?, &self.container.ports);
        let is_same =
            |its: &Container| its.image == self.container.image && self.role.of(its) == Some(self.probe);
        let passes_in = |pod: &&Pod| {
            let is_well = |its: &Container| {
                pod.statuses()
                    .any(|status| status.name == its.name && status.ready && status.restart_count == 0)
            };
            pod.spec.all_containers().any(|its| is_same(its) && is_well(its))
        };
        // Ports need not be declared. One that the environment names, or where the probe passes in another pod, is real.
        let is_in_env = self
            .container
            .env
            .iter()
            .filter_map(|its| its.value.as_ref()?.port)
            .any(|its| Port::Number(its) == *port);
        if declared.is_empty() || is_in_env || self.case.pod.spec.ports().any(|its| port.is(its)) {
            return None;
        }
        if self.case.view.cluster.pods.iter().any(|pod| passes_in(&pod)) {
            return None;
        }
        let listening = Vec::from_iter(declared.iter().map(|its| its.container_port.to_string())).join(",");
        Some(say!(
            "calls port {}, and the container listens on {}",
            self.setting(&format!("{handler}.port"), port),
            self.case.setting(self.container, "ports.containerPort", listening)
        ))
    }
}
