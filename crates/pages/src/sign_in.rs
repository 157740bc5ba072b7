//! The form for signing in, and where it may lead.

use maud::html;

use crate::frame::Frame;

/// The pages that take no id.
const PAGES: [&str; 4] = ["/", "/setup", "/accuracy", "/investigate"];

pub fn form(next: &str, complaint: Option<&str>) -> Frame<'static> {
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

/// Signing in leads only to a page of ours that a GET can open.
pub fn own_page(next: &str) -> &str {
    let path = next.split(['?', '#']).next().unwrap_or_default();
    let is_plain = path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-".contains(&byte));
    if !is_plain || !next.bytes().all(|byte| byte.is_ascii_graphic()) {
        return "/";
    }
    if path.starts_with("/incidents/") {
        let form = ["/proposals/", "/feedback", "/investigate"].into_iter().find_map(|form| path.find(form));
        return &next[..form.unwrap_or(next.len())];
    }
    if PAGES.contains(&path) { next } else { "/" }
}
