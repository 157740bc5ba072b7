//! What the handlers share, and the check that guards them.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, StatusCode, header::IF_NONE_MATCH, request::Parts},
    response::{IntoResponse, Response},
};
use inquest_oncall::{Incident, Oncall};
use jiff::Timestamp;

use crate::{access::Access, hooks::Hooks, problem::Problem, sign_in, viewer::Viewer};

/// Ages and health change with no incident changing, so a page is this old at most.
const REFRESH_SECONDS: i64 = 15;

pub struct Site {
    pub access: Access,
    pub oncall: Oncall,
    pub hooks: Hooks,
}

impl Site {
    /// Nothing where the asker has this version already.
    pub fn newer_version(&self, headers: &HeaderMap) -> Option<String> {
        let (changes, tick) =
            (*self.oncall.changes().borrow(), Timestamp::now().as_second() / REFRESH_SECONDS);
        Some(format!("\"{changes}-{tick}\""))
            .filter(|version| headers.get(IF_NONE_MATCH).is_none_or(|has| has != version))
    }

    pub async fn incident(&self, id: &str) -> Result<Incident, Problem> {
        let missing = || Problem::not_found("There is no such incident. It may have passed its retention.");
        let id = id.parse().map_err(|_| missing())?;
        self.oncall.get(id).await?.ok_or_else(|| match self.oncall.damage(id) {
            Some(damage) => Problem::new(StatusCode::GONE, format!("It was set aside, since {damage}.")),
            None => missing(),
        })
    }
}

impl FromRequestParts<Arc<Site>> for Viewer {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self, Response> {
        let here = parts.uri.path_and_query().map_or("/", |here| here.as_str());
        let ask = || (StatusCode::UNAUTHORIZED, sign_in::form(here, None)).into_response();
        site.access.viewer(&parts.headers, here).ok_or_else(ask)
    }
}
