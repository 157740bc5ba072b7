//! HTTP calls to other services and to third parties.

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use axum::http::{Method, StatusCode};
use opentelemetry::{KeyValue, logs::Severity, trace::TraceContextExt};
use rand::seq::IndexedRandom;

use super::{Failure, Request, telemetry};
use crate::{
    protocol::{Defect, Operation, Visit},
    providers::Provider,
};

const TIMEOUT: Duration = Duration::from_secs(2);

struct Target {
    host: &'static str,
    address: SocketAddr,
    method: Method,
    path: &'static str,
    timeout: Duration,
}

impl Request<'_> {
    pub(super) async fn call(&self, operation: Operation, visit: &Visit) -> Result<(), Failure> {
        let policy = self.settings.defects.iter().find_map(|defect| match defect {
            Defect::Impatient { call, timeout, attempts } if *call == operation => {
                Some((*timeout, *attempts))
            }
            _ => None,
        });
        let (timeout, attempts) = policy.unwrap_or((TIMEOUT, 1));
        let mut resends = 0;
        loop {
            let (service, method, path) = operation.endpoint();
            let address = self.settings.peers.get(&service).and_then(|peers| peers.choose(&mut rand::rng()));
            let address =
                *address.ok_or_else(|| Failure::internal("LookupError", format!("no {service}")))?;
            let target = Target { host: service.name(), address, method, path, timeout };
            match self.send(target, visit, resends).await {
                Err(failure) if failure.status.is_server_error() && resends + 1 < attempts => {
                    self.log(Severity::Warn, failure.message);
                    resends += 1;
                }
                outcome => return outcome,
            }
        }
    }

    pub(super) async fn call_provider(&self, provider: Provider) -> Result<(), Failure> {
        let (host, path) = provider.endpoint();
        let address = self.instance.launch.outside;
        self.send(Target { host, address, method: Method::POST, path, timeout: TIMEOUT }, self.visit, 0).await
    }

    async fn send(&self, target: Target, visit: &Visit, resends: u32) -> Result<(), Failure> {
        let Target { host, address, method, path, timeout } = target;
        let mut attributes = vec![
            KeyValue::new("url.full", format!("http://{host}{path}")),
            KeyValue::new("url.template", path),
        ];
        if resends > 0 {
            attributes.push(KeyValue::new("http.request.resend_count", i64::from(resends)));
        }
        let mut labels = vec![
            KeyValue::new("http.request.method", method.to_string()),
            KeyValue::new("server.address", host),
            KeyValue::new("server.port", 80),
        ];
        let started = Instant::now();
        let context = self.client_span(format!("{method} {path}"), attributes);
        let request = visit.request(&self.instance.client, method, format!("http://{address}{path}"));
        let reply = request.headers(telemetry::inject(&context)).timeout(timeout).send().await;

        if let Ok(reply) = &reply {
            labels.push(KeyValue::new("http.response.status_code", i64::from(reply.status().as_u16())));
        }
        let outcome = judge(host, reply.map(|reply| reply.status()));
        if let Err(failure) = &outcome {
            labels.push(failure.mark(&context));
        }
        self.instance.telemetry.client_duration.record(started.elapsed().as_secs_f64(), &labels);
        context.span().set_attributes(labels);
        context.span().end();
        outcome
    }
}

fn judge(host: &str, reply: reqwest::Result<StatusCode>) -> Result<(), Failure> {
    Err(match reply {
        Ok(status) if status.is_success() => return Ok(()),
        Ok(status) => {
            let ours = if status.is_client_error() { status } else { StatusCode::BAD_GATEWAY };
            Failure::new(ours, "HttpStatusError", format!("{host} answered {status}"))
        }
        Err(error) if error.is_timeout() => {
            Failure::new(StatusCode::GATEWAY_TIMEOUT, "TimeoutError", format!("call to {host} timed out"))
        }
        Err(error) => {
            let message = format!("call to {host}: {}", anyhow::Error::new(error).root_cause());
            Failure::new(StatusCode::BAD_GATEWAY, "ConnectionError", message)
        }
    })
}
