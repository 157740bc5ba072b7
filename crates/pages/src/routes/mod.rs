//! The addresses, and the headers that every answer carries.

mod get;
mod post;

use std::sync::Arc;

use axum::{
    Router,
    http::{
        HeaderValue,
        header::{self, CONTENT_TYPE},
    },
    middleware::map_response,
    response::Response,
    routing::{get, post},
};
use inquest_oncall::Oncall;

use crate::{access::Access, hooks::Hooks, site::Site};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

pub fn router(oncall: Oncall, hooks: Hooks) -> Router {
    let asset =
        |kind: &'static str, body: &'static str| get(move || async move { ([(CONTENT_TYPE, kind)], body) });
    Router::new()
        .route("/", get(get::incidents))
        .route("/setup", get(get::setup))
        .route("/accuracy", get(get::accuracy))
        .route("/investigate", get(get::by_hand).post(post::by_hand))
        .route("/incidents/{id}", get(get::incident))
        .route("/incidents/{id}/evidence/{evidence}", get(get::evidence))
        .route("/incidents/{id}/postmortem.md", get(get::markdown))
        .route("/incidents/{id}/report.json", get(get::json))
        .route("/incidents/{id}/proposals/{proposal}/{decision}", post(post::decide))
        .route("/incidents/{id}/feedback", post(post::feedback))
        .route("/incidents/{id}/investigate", post(post::investigate_again))
        .route("/login", get(get::sign_in).post(post::sign_in))
        .route("/logout", post(post::sign_out))
        .route("/assets/style.css", asset("text/css; charset=utf-8", include_str!("../assets/style.css")))
        .route("/assets/live.js", asset("text/javascript; charset=utf-8", include_str!("../assets/live.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("../assets/icon.svg")))
        .route_layer(map_response(guard))
        .with_state(Arc::new(Site { access: Access::new(hooks.identify.clone()), oncall, hooks }))
}

async fn guard(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // With `no-referrer` our own forms would be sent with `Origin: null`.
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
