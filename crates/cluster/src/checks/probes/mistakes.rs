//! What a probe asks that its container cannot answer.

use super::Failing;
use crate::{
    logs::{gets_other_protocol, listeners},
    objects::{Container, Port, Probe},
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
                let spoken = self.other_protocol(handler, &said)?;
                Some(say!(
                    "uses the wrong protocol: its handler is {}, and port {} does not speak {}",
                    kind,
                    port,
                    spoken
                ))
            }),
        }
    }

    /// The probe's protocol, where its port takes the connection and there is a sign that it speaks another.
    fn other_protocol(&self, handler: &str, said: &str) -> Option<Statement> {
        let port = self.probe.target()?.1.port.as_ref()?;
        let others = self
            .container
            .probes()
            .filter_map(Probe::target)
            .filter(|(_, its)| its.port.as_ref() == Some(port));
        let others: Vec<_> = others.map(|(its, _)| its).filter(|its| *its != handler).collect();
        match handler {
            "httpGet" => {
                let is_dropped = said.contains(": eof") || said.contains("connection reset");
                (is_dropped && !others.is_empty()).then(|| say!("HTTP"))
            }
            // The kubelet words every failure to connect alike, so only the server can tell.
            "grpc" => (self.event.is_some() && gets_other_protocol(&self.case.lines(self.container)))
                .then(|| say!("gRPC")),
            _ => None,
        }
    }

    pub fn wrong_port(&self) -> Option<Statement> {
        let (handler, target) = self.probe.target()?;
        let (port, declared) = (target.port.as_ref()?, &self.container.ports);
        if declared.is_empty() || self.case.pod.spec.ports().any(|its| port.is(its)) {
            return None;
        }
        // Ports need not be declared. One that its settings or its log name, or where the probe passes, is real.
        let is_logged =
            listeners(&self.case.lines(self.container)).iter().any(|its| Port::Number(its.port) == *port);
        if is_logged || self.container.mentions(port) || self.passes_elsewhere() {
            return None;
        }
        let listening = Vec::from_iter(declared.iter().map(|its| its.container_port.to_string())).join(",");
        Some(say!(
            "calls port {}, and the container listens on {}",
            self.setting(&format!("{handler}.port"), port),
            self.case.setting(self.container, "ports.containerPort", listening)
        ))
    }

    /// Whether a container of this image, in any version, is ready and has the same probe.
    fn passes_elsewhere(&self) -> bool {
        let is_same = |its: &Container| {
            its.repository() == self.container.repository()
                && self.role.of(its).and_then(Probe::target) == self.probe.target()
        };
        self.case.view.cluster.pods.iter().filter(|pod| pod.id() != self.case.id()).any(|pod| {
            let is_well = |its: &Container| {
                pod.statuses()
                    .any(|status| status.name == its.name && status.ready && status.restart_count == 0)
            };
            pod.spec.all_containers().any(|its| is_same(its) && is_well(its))
        })
    }

    /// For a probe that has been refused for long: where the program's own log says that it listens.
    pub fn listens_elsewhere(&self) -> Option<Statement> {
        let (handler, target) =
            self.probe.target().filter(|_| self.event.is_none_or(|its| its.message.contains("refused")))?;
        let called = match target.port.as_ref()? {
            Port::Number(number) => *number,
            named => self.container.ports.iter().find(|its| named.is(its))?.container_port,
        };
        let (port, found) =
            (self.setting(&format!("{handler}.port"), called), listeners(&self.case.lines(self.container)));
        let on_port: Vec<_> = found.iter().filter(|its| its.port == called).collect();
        let said = |line| self.case.id().message("log", line);
        match on_port.first() {
            None => Some(say!(
                "calls port {}, and the container listens elsewhere: {}",
                port,
                said(found.last()?.line)
            )),
            Some(first) if on_port.iter().all(|its| its.is_loopback) => Some(say!(
                "calls port {} from outside, and the container listens only on loopback: {}",
                port,
                said(first.line)
            )),
            Some(_) => None,
        }
    }
}
