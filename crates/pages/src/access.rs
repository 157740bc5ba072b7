//! Who is reading: signing in and out, and the token that ties a form to its reader.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use axum::{
    Form,
    extract::{FromRequestParts, Query, State},
    http::{
        HeaderMap, HeaderName, StatusCode,
        header::{AUTHORIZATION, COOKIE, ORIGIN, SET_COOKIE},
        request::Parts,
    },
    response::{IntoResponse, Redirect, Response},
};
use maud::{Html, html};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use crate::{
    Identify, Who,
    frame::{Frame, Problem},
    routes::Site,
};

const COOKIE_NAME: &str = "inquest_session";
/// A week on call.
const SESSION_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);
/// Past this, the oldest is signed out.
const MAX_SESSIONS: usize = 4096;

pub struct Access {
    identify: Identify,
    /// Oldest first. The cookie holds a random id and never the credential, since every port of a host gets it.
    sessions: Mutex<VecDeque<Session>>,
    /// For the forms of readers who need not sign in.
    shared_form_token: String,
}

struct Session {
    id: String,
    began: Instant,
    viewer: Viewer,
}

/// Someone who may read. Taking it as an argument is what guards a route.
#[derive(Clone)]
pub struct Viewer {
    pub who: Who,
    pub signed_in: bool,
    form_token: String,
}

impl Access {
    pub fn new(identify: Identify) -> Self {
        Self { identify, sessions: Mutex::default(), shared_form_token: random_token() }
    }

    fn viewer(&self, headers: &HeaderMap) -> Option<Viewer> {
        let is_open =
            |session: &&Session| session.is_named_in(headers) && session.began.elapsed() < SESSION_LIFE;
        if let Some(session) = self.sessions().iter().find(is_open) {
            return Some(session.viewer.clone());
        }
        let bearer = header(headers, AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
        Some(Viewer {
            who: (self.identify)(bearer)?,
            signed_in: false,
            form_token: self.shared_form_token.clone(),
        })
    }

    fn sessions(&self) -> MutexGuard<'_, VecDeque<Session>> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Session {
    fn is_named_in(&self, headers: &HeaderMap) -> bool {
        let cookies = headers.get_all(COOKIE).iter().filter_map(|value| value.to_str().ok());
        let mut pairs =
            cookies.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
        pairs.any(|(name, id)| name == COOKIE_NAME && same(id, &self.id))
    }
}

impl Viewer {
    /// Goes in every form that changes something.
    pub fn form_field(&self) -> Html {
        html! { input type="hidden" name="form_token" value=(self.form_token); }
    }

    pub fn check_form(&self, token: &str) -> Result<(), Problem> {
        let text = "The form is out of date, or came from another site. Reload the page and try again.";
        same(token, &self.form_token).then_some(()).ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, text))
    }
}

impl FromRequestParts<Arc<Site>> for Viewer {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self, Response> {
        let ask = || (StatusCode::UNAUTHORIZED, form(parts.uri.path(), None)).into_response();
        site.access.viewer(&parts.headers).ok_or_else(ask)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SignIn {
    token: String,
    next: String,
}

/// A form with nothing in it but its token.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Bare {
    pub form_token: String,
}

pub async fn ask(Query(SignIn { next, .. }): Query<SignIn>) -> Response {
    form(&next, None).into_response()
}

pub async fn sign_in(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
    Form(given): Form<SignIn>,
) -> Response {
    let access = &site.access;
    // Where anyone may read, a mistyped token would otherwise pass for a reader's.
    let who = (access.identify)(Some(given.token.trim()))
        .filter(|who| Some(who) != (access.identify)(None).as_ref());
    let Some(who) = who else {
        let form = form(&given.next, Some("That is not a reader's or an approver's token."));
        return (StatusCode::UNAUTHORIZED, form).into_response();
    };
    let id = random_token();
    let cookie = cookie(&headers, &id, SESSION_LIFE);
    let mut sessions = access.sessions();
    sessions.retain(|session| !session.is_named_in(&headers));
    if sessions.len() == MAX_SESSIONS {
        sessions.pop_front();
    }
    let viewer = Viewer { who, signed_in: true, form_token: random_token() };
    sessions.push_back(Session { id, began: Instant::now(), viewer });
    (cookie, Redirect::to(own_page(&given.next))).into_response()
}

pub async fn sign_out(
    State(site): State<Arc<Site>>,
    viewer: Viewer,
    headers: HeaderMap,
    Form(form): Form<Bare>,
) -> Result<Response, Problem> {
    viewer.check_form(&form.form_token)?;
    site.access.sessions().retain(|session| !session.is_named_in(&headers));
    Ok((cookie(&headers, "", Duration::ZERO), Redirect::to("/")).into_response())
}

/// `Lax`, since `Strict` would sign out whoever follows a link from Slack.
fn cookie(headers: &HeaderMap, id: &str, life: Duration) -> [(HeaderName, String); 1] {
    let is_https = header(headers, ORIGIN).is_some_and(|origin| origin.starts_with("https://"));
    let secure = if is_https { "; Secure" } else { "" };
    [(
        SET_COOKIE,
        format!("{COOKIE_NAME}={id}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}", life.as_secs()),
    )]
}

/// Signing in leads only to a page of ours that a GET can open.
fn own_page(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-".contains(&byte));
    if next.starts_with("/incidents/") && is_plain {
        let form = ["/proposals/", "/feedback", "/investigate"].into_iter().find_map(|form| next.find(form));
        return &next[..form.unwrap_or(next.len())];
    }
    "/"
}

fn form(next: &str, complaint: Option<&str>) -> Frame<'static> {
    let content = html! {
        section.card.narrow {
            h1 { "Sign in" }
            p.note { "A reader's token shows incidents. An approver's token also approves fixes, in your name." }
            @if let Some(complaint) = complaint { p.banner.bad role="alert" { (complaint) } }
            form method="post" action="/login" {
                input type="hidden" name="next" value=(own_page(next));
                label for="token" { b { "Token" } }
                input #token type="password" name="token" autocomplete="current-password" required autofocus;
                button.primary { "Sign in" }
            }
        }
    };
    Frame { title: "Sign in".into(), viewer: None, version: None, content }
}

fn header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn same(given: &str, known: &str) -> bool {
    given.as_bytes().ct_eq(known.as_bytes()).into()
}

fn random_token() -> String {
    format!("{:032x}", rand::random::<u128>())
}
