//! Every route, beside the credential that it needs.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    http::{
        StatusCode,
        header::{CONTENT_TYPE, WWW_AUTHENTICATE},
    },
    middleware::{from_fn_with_state, map_request_with_state},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use inquest_pages::{Hooks, Setup, Who};
use inquest_store::{Store, Usage};
use jiff::Timestamp;
use tokio::{
    sync::{OnceCell, Semaphore, SetOnce},
    task::block_in_place,
};
use tower::ServiceExt;

use crate::{
    App, Parts, READ_TOKEN, SEND_TOKEN, api, changes, credentials::presented, health, problem::Problem, site,
    webhook,
};

pub fn router(parts: Parts) -> Router {
    let Parts {
        site,
        credentials,
        redactor,
        catalog,
        oncall,
        store,
        clicks,
        keep,
        changes,
        has_model,
        has_backend,
    } = parts;
    let setup = Setup {
        public_url: site.public_url.as_ref().map(ToString::to_string),
        needs_send_token: !credentials.may_send_unsigned_alerts(None),
        has_model,
        has_backend,
        ..Setup::default()
    };
    let app = Arc::new(App {
        credentials,
        redactor,
        catalog,
        oncall,
        keep,
        changes,
        room: Semaphore::new(webhook::ROOM_BYTES),
    });

    let for_readers = Router::new()
        .route("/api/incidents", get(api::incidents))
        .route("/api/incidents/{id}", get(api::incident))
        .route("/api/incidents/{id}/feedback", post(api::give_feedback))
        .route("/api/incidents/{id}/investigate", post(api::investigate_again))
        .route("/api/feedback", get(api::feedback_count))
        .with_state(app.clone())
        .route_layer(map_request_with_state(app.clone(), reader));
    // Each of these checks a credential itself: a signature, a person's name, or a login.
    let with_own_check = Router::new()
        .route(webhook::PATH, post(webhook::receive))
        .route("/api/changes", post(changes::receive))
        .route("/api/changes/github", post(changes::from_github))
        .route("/api/changes/gitlab", post(changes::from_gitlab))
        .route("/api/proposals/{id}/approve", post(api::approve))
        .route("/api/proposals/{id}/reject", post(api::reject))
        .route("/healthz", get(health::live))
        .route("/readyz", get(health::ready))
        .with_state(app.clone())
        .merge(clicks)
        .merge(pages(app.clone(), store.clone(), setup));

    let of_store = Arc::new(OnceCell::new());
    let once_store_is_open = move |request: Request| async move {
        let routes = of_store.get_or_init(async || store_routes(store.wait().await, app)).await;
        routes.clone().oneshot(request).await
    };
    for_readers
        .merge(with_own_check)
        .fallback(once_store_is_open)
        .layer(from_fn_with_state(Arc::new(site), site::guard))
        // Builds each route once, and not for each request.
        .with_state(())
}

fn store_routes(store: &Store, app: Arc<App>) -> Router {
    let redactor = app.redactor.clone();
    let for_senders = store.router().route_layer(map_request_with_state(app.clone(), sender));
    let for_readers = Router::new()
        .route("/api/store", get(api::store))
        .with_state(store.clone())
        .merge(store.mcp(move |observation| redactor.observation(observation)))
        .route_layer(map_request_with_state(app, reader));
    let lost = async || {
        Problem::new(StatusCode::NOT_FOUND, "no such path; alerts go to /webhook, and the pages are at /")
    };
    for_senders.merge(for_readers).fallback(lost).with_state(())
}

/// `setup` has all but what the store holds.
fn pages(app: Arc<App>, store: Arc<SetOnce<Store>>, setup: Setup) -> Router {
    let (oncall, keep, intake) = (app.oncall.clone(), app.keep.clone(), app.clone());
    let identify = move |token: Option<&str>| match app.credentials.approver(token) {
        Some(name) => Some(Who::Approver(name.to_owned())),
        None => app.credentials.may_read(token).then_some(Who::Reader),
    };
    let setup = move || match store.get().map(|store| block_in_place(|| store.usage())) {
        Some(usage) => {
            let (Usage { spans, logs, points, .. }, store_reach) = (&usage, usage.reach(Timestamp::now()));
            Setup { spans: *spans, logs: *logs, points: *points, store_reach, ..setup.clone() }
        }
        None => Setup { store_reach: "its files are still being read".to_owned(), ..setup.clone() },
    };
    let prepare = Arc::new(move |alert: &mut _| intake.prepare(alert));
    inquest_pages::router(
        oncall,
        Hooks { identify: Arc::new(identify), keep, prepare, setup: Arc::new(setup) },
    )
}

async fn sender(State(app): State<Arc<App>>, request: Request) -> Result<Request, Response> {
    const UNAUTHENTICATED: &str = "16";
    if app.credentials.may_send(presented(request.headers()).as_deref()) {
        return Ok(request);
    }
    let problem = Problem::needs_token(SEND_TOKEN);
    // A gRPC client would take a JSON body for a broken message.
    let kind = request.headers().get(CONTENT_TYPE);
    Err(if kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc")) {
        [
            ("content-type", "application/grpc"),
            ("grpc-status", UNAUTHENTICATED),
            ("grpc-message", &problem.message),
        ]
        .into_response()
    } else {
        let refusal = inquest_store::refusal(request.headers(), StatusCode::UNAUTHORIZED, problem.message);
        ([(WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
    })
}

async fn reader(State(app): State<Arc<App>>, request: Request) -> Result<Request, Problem> {
    let allowed = app.credentials.may_read(presented(request.headers()).as_deref());
    allowed.then_some(request).ok_or_else(|| Problem::needs_token(READ_TOKEN))
}
