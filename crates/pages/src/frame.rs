//! What every page has around it.

use axum::response::{self, IntoResponse, Response};
use maud::{DOCTYPE, Html, html};

use crate::{hooks::Who, viewer::Viewer};

const SECTIONS: [(&str, &str); 4] =
    [("Incidents", "/"), ("Investigate", "/investigate"), ("Accuracy", "/accuracy"), ("Setup", "/setup")];

pub struct Frame<'a> {
    pub title: String,
    pub viewer: Option<&'a Viewer>,
    /// Set on a page that keeps itself current.
    pub version: Option<String>,
    pub content: Html,
}

impl IntoResponse for Frame<'_> {
    fn into_response(self) -> Response {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · Inquest" }
                    link rel="icon" href="/assets/icon.svg";
                    link rel="stylesheet" href="/assets/style.css";
                    script src="/assets/live.js" defer {}
                }
                body data-version=[self.version] {
                    header.top { div {
                        a.skip href="#main" { "Skip to content" }
                        a.brand href="/" { img src="/assets/icon.svg" width="26" height="26" alt=""; "Inquest" }
                        @if let Some(viewer) = self.viewer { (sections(viewer)) (account(viewer)) }
                    } }
                    p #stale .banner.warn role="alert" hidden { b { "This page is not updating. " } span {} " " a href="" hidden { "Sign in again" } }
                    main #main { (self.content) }
                }
            }
        };
        response::Html(page.into_string()).into_response()
    }
}

fn sections(viewer: &Viewer) -> Html {
    let here = viewer.here.split('?').next();
    html! {
        nav aria-label="Sections" { @for (name, path) in SECTIONS {
            a href=(path) aria-current=[(here == Some(path)).then_some("page")] { (name) }
        } }
    }
}

fn account(viewer: &Viewer) -> Html {
    html! {
        @if let Who::Approver(name) = &viewer.who { span.note { (name) } }
        @if viewer.signed_in {
            form method="post" action="/logout" { (viewer.form_field()) button { "Sign out" } }
        } @else {
            a.button href=(viewer.sign_in_address()) { "Sign in" }
        }
    }
}

/// A page that says one thing, and leads back.
pub fn notice(title: &str, text: &str, back: &str) -> Frame<'static> {
    let content =
        html! { section.card.narrow { h1 { (title) } p { (text) } a.button href=(back) { "Go back" } } };
    Frame { title: title.into(), viewer: None, version: None, content }
}
