//! Who is reading a page, and the token that ties a form to them.

use maud::{Html, html};
use subtle::ConstantTimeEq;

use crate::hooks::Who;

/// Someone who may read. Taking it as an argument is what guards a route.
#[derive(Clone)]
pub struct Viewer {
    pub who: Who,
    pub signed_in: bool,
    pub form_token: String,
    /// The path and query of the page that they asked for.
    pub here: String,
}

impl Viewer {
    /// Goes in every form that changes something.
    pub fn form_field(&self) -> Html {
        html! { input type="hidden" name="form_token" value=(self.form_token); }
    }

    pub fn has_form_token(&self, token: &str) -> bool {
        same(token, &self.form_token)
    }

    /// Signing in there leads back here.
    pub fn sign_in_address(&self) -> String {
        format!(
            "/login?next={}",
            url::form_urlencoded::byte_serialize(self.here.as_bytes()).collect::<String>()
        )
    }
}

/// In constant time.
pub fn same(given: &str, known: &str) -> bool {
    given.as_bytes().ct_eq(known.as_bytes()).into()
}
