//! One instance of one service: a process of its own.

mod cache;
mod calls;
mod database;
mod handlers;
mod receipts;
mod telemetry;

use std::{
    future::IntoFuture,
    io::stdin,
    process,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result};
use axum::{
    Form, Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    routing::{MethodFilter, on},
};
use opentelemetry::{
    Context, KeyValue,
    logs::Severity,
    trace::{SpanKind, TraceContextExt},
};
use tokio::{net::TcpListener, sync::watch, task::JoinHandle};

pub use self::database::prepare_postgres;
use self::{cache::Cache, database::Pool, telemetry::Telemetry};
use crate::protocol::{Defect, Launch, Operation, Service, Settings, Visit, local_client};

/// Lets callers that still hold our address finish with it.
const LAME_DUCK: Duration = Duration::from_millis(200);
const EXIT_DEADLINE: Duration = Duration::from_secs(3);

struct Instance {
    launch: Launch,
    settings: watch::Receiver<Settings>,
    telemetry: Telemetry,
    client: reqwest::Client,
    pool: Arc<Pool>,
    cache: Cache,
}

/// One request being served.
struct Request<'a> {
    instance: &'a Instance,
    visit: &'a Visit,
    context: Context,
    settings: Settings,
}

/// Why a request did not succeed.
struct Failure {
    status: StatusCode,
    kind: &'static str,
    message: String,
}

impl Failure {
    fn new(status: StatusCode, kind: &'static str, message: impl Into<String>) -> Self {
        Self { status, kind, message: message.into() }
    }

    fn internal(kind: &'static str, message: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, kind, message.to_string())
    }
}

pub async fn run() -> Result<()> {
    let first = stdin().lines().next().context("an instance is started by `run`, not by hand")??;
    let launch: Launch = serde_json::from_str(&first)?;
    let mut settings = follow_supervisor(launch.settings.clone());
    let telemetry = tokio::task::block_in_place(|| Telemetry::start(&launch))?;
    let instance = Arc::new(Instance {
        pool: Pool::open(&launch, &telemetry.meter).await?,
        cache: Cache::open(launch.stores.redis.as_deref()).await?,
        client: local_client()?,
        settings: settings.clone(),
        telemetry,
        launch,
    });

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("{}", listener.local_addr()?);
    let Launch { service, version, .. } = &instance.launch;
    instance.telemetry.log(&Context::new(), Severity::Info, format!("{service} {version} is listening"));

    let consuming = (*service == Service::Mailer).then(|| tokio::spawn(receipts::consume(instance.clone())));

    let pool = instance.pool.clone();
    let dismissed = async move {
        while settings.changed().await.is_ok() {
            if !settings.borrow().defects.iter().any(|defect| matches!(defect, Defect::LeakedConnections(_)))
            {
                pool.reclaim();
            }
        }
        tokio::time::sleep(LAME_DUCK).await;
    };
    axum::serve(listener, router(instance.clone())).with_graceful_shutdown(dismissed).into_future().await?;
    consuming.inspect(JoinHandle::abort);
    tokio::task::block_in_place(|| instance.telemetry.shut_down());
    Ok(())
}

/// The channel closes with our standard input, and the process ends soon after whatever it is doing.
fn follow_supervisor(first: Settings) -> watch::Receiver<Settings> {
    let (sender, receiver) = watch::channel(first);
    thread::spawn(move || {
        for settings in stdin().lines().map_while(|line| serde_json::from_str(&line.ok()?).ok()) {
            sender.send_replace(settings);
        }
        drop(sender);
        thread::sleep(EXIT_DEADLINE);
        process::exit(1);
    });
    receiver
}

fn router(instance: Arc<Instance>) -> Router {
    let mut router = Router::new();
    for operation in Operation::ALL.into_iter().filter(|each| each.service() == instance.launch.service) {
        let (_, method, path) = operation.endpoint();
        let filter = MethodFilter::try_from(method).expect("GET and POST can be routed");
        let handler = async move |State(instance): State<Arc<Instance>>, headers: HeaderMap, Form(visit)| {
            // As in most servers, the work goes on when the caller hangs up.
            let served = tokio::spawn(async move { serve(&instance, operation, &headers, &visit).await });
            served.await.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
        };
        router = router.route(path, on(filter, handler));
    }
    router.with_state(instance)
}

async fn serve(instance: &Instance, operation: Operation, headers: &HeaderMap, visit: &Visit) -> StatusCode {
    let telemetry = &instance.telemetry;
    let (_, method, route) = operation.endpoint();
    let mut labels = vec![
        KeyValue::new("http.request.method", method.to_string()),
        KeyValue::new("http.route", route),
        KeyValue::new("url.scheme", "http"),
    ];
    let started = Instant::now();
    let parent = telemetry::extract(headers);
    let context = telemetry.span(&parent, SpanKind::Server, format!("{method} {route}"), business(visit));
    let request = Request { instance, visit, context, settings: instance.settings.borrow().clone() };

    telemetry.active_requests.add(1, &[]);
    let outcome = request.handle(operation).await;
    telemetry.active_requests.add(-1, &[]);

    let status = outcome.as_ref().map_or_else(|failure| failure.status, |()| StatusCode::OK);
    labels.push(KeyValue::new("http.response.status_code", i64::from(status.as_u16())));
    let span = request.context.span();
    if let Err(failure) = outcome
        && status.is_server_error()
    {
        labels.push(failure.mark(&request.context));
        let exception = vec![
            KeyValue::new("exception.type", failure.kind),
            KeyValue::new("exception.message", failure.message.clone()),
        ];
        span.add_event("exception", exception);
        request.log(Severity::Error, format!("{method} {route} failed: {}", failure.message));
    }
    telemetry.server_duration.record(started.elapsed().as_secs_f64(), &labels);
    span.set_attributes(labels);
    span.end();
    status
}

fn business(visit: &Visit) -> Vec<KeyValue> {
    let mut attributes = vec![
        KeyValue::new("user.id", visit.user.clone()),
        KeyValue::new("tenant.id", visit.tenant.clone()),
        KeyValue::new("app.currency", visit.currency.clone()),
    ];
    if let Some(cents) = visit.total_cents {
        attributes.push(KeyValue::new("order.id", format!("o-{}", visit.id)));
        attributes.push(KeyValue::new("order.total", f64::from(cents) / 100.0));
        attributes.push(KeyValue::new("order.lines", i64::from(visit.lines)));
    }
    attributes
}

impl Request<'_> {
    fn log(&self, severity: Severity, body: String) {
        self.instance.telemetry.log(&self.context, severity, body);
    }

    fn client_span(&self, name: String, attributes: Vec<KeyValue>) -> Context {
        self.instance.telemetry.span(&self.context, SpanKind::Client, name, attributes)
    }
}
