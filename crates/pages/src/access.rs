//! Sessions: who has signed in, and the cookie that names them.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use axum::http::{
    HeaderMap, HeaderName,
    header::{AUTHORIZATION, COOKIE, ORIGIN, SET_COOKIE},
};

use crate::{
    hooks::{Identify, Who},
    viewer::{Viewer, same},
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

pub type SetCookie = [(HeaderName, String); 1];

struct Session {
    id: String,
    began: Instant,
    who: Who,
    form_token: String,
}

impl Access {
    pub fn new(identify: Identify) -> Self {
        Self { identify, sessions: Mutex::default(), shared_form_token: random_token() }
    }

    /// Nothing for someone who may not read.
    pub fn viewer(&self, headers: &HeaderMap, here: &str) -> Option<Viewer> {
        let viewer = |who, signed_in, form_token: &str| Viewer {
            who,
            signed_in,
            form_token: form_token.to_owned(),
            here: here.to_owned(),
        };
        let is_open =
            |session: &&Session| session.is_named_in(headers) && session.began.elapsed() < SESSION_LIFE;
        if let Some(session) = self.sessions().iter().find(is_open) {
            return Some(viewer(session.who.clone(), true, &session.form_token));
        }
        let bearer = header(headers, AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
        Some(viewer((self.identify)(bearer)?, false, &self.shared_form_token))
    }

    /// Nothing where the token is nobody's.
    pub fn sign_in(&self, token: &str, headers: &HeaderMap) -> Option<SetCookie> {
        // Where anyone may read, a mistyped token would otherwise pass for a reader's.
        let who = (self.identify)(Some(token)).filter(|who| Some(who) != (self.identify)(None).as_ref())?;
        let id = random_token();
        let cookie = cookie(headers, &id, SESSION_LIFE);
        let mut sessions = self.sessions();
        sessions.retain(|session| !session.is_named_in(headers));
        if sessions.len() == MAX_SESSIONS {
            sessions.pop_front();
        }
        sessions.push_back(Session { id, began: Instant::now(), who, form_token: random_token() });
        Some(cookie)
    }

    pub fn sign_out(&self, headers: &HeaderMap) -> SetCookie {
        self.sessions().retain(|session| !session.is_named_in(headers));
        cookie(headers, "", Duration::ZERO)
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

/// `Lax`, since `Strict` would sign out whoever follows a link from Slack.
fn cookie(headers: &HeaderMap, id: &str, life: Duration) -> SetCookie {
    let is_https = header(headers, ORIGIN).is_some_and(|origin| origin.starts_with("https://"));
    let secure = if is_https { "; Secure" } else { "" };
    [(
        SET_COOKIE,
        format!("{COOKIE_NAME}={id}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}", life.as_secs()),
    )]
}

fn header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn random_token() -> String {
    format!("{:032x}", rand::random::<u128>())
}
