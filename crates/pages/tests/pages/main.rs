//! The pages over real HTTP, and in real Chromium.

mod access;
mod browser;
mod content;
mod finding;
mod scene;
mod starting;

use std::sync::{Arc, Mutex};

use inquest_core::Entity;
use inquest_oncall::{Channel, Incident};
use inquest_pages::{Hooks, Saved, Setup, Who};
use reqwest::{Client, Response, redirect::Policy};
use tokio::net::TcpListener;

use crate::scene::Scene;

const READER: &str = "reader-token";
const APPROVER: &str = "approver-token";
/// Not among the approvers of the scene's action.
const OTHER_APPROVER: &str = "other-approver-token";

struct Site {
    scene: Scene,
    url: String,
    /// What was handed over to be saved for replay.
    kept: Arc<Mutex<Vec<Incident>>>,
    client: Client,
}

impl Site {
    /// `anonymous` is who someone with no token is.
    async fn start(anonymous: Option<Who>) -> Self {
        Self::with_channels(anonymous, Vec::new()).await
    }

    async fn with_channels(anonymous: Option<Who>, channels: Vec<(String, Arc<dyn Channel>)>) -> Self {
        let scene = Scene::start(channels);
        let kept = Arc::<Mutex<Vec<Incident>>>::default();
        let keeper = kept.clone();
        let hooks = Hooks {
            identify: Arc::new(move |token| match token {
                Some(READER) => Some(Who::Reader),
                Some(APPROVER) => Some(Who::Approver("ana".into())),
                Some(OTHER_APPROVER) => Some(Who::Approver("ben".into())),
                _ => anonymous.clone(),
            }),
            keep: Arc::new(move |incident| {
                let saved = match incident.feedback.as_ref().map(|feedback| feedback.note.as_str()) {
                    Some("fill the disk") => Err("the disk is full".into()),
                    note => {
                        let warning =
                            (note == Some("lose the telemetry")).then(|| "the case is empty".into());
                        Ok(Saved { folder: "memory".into(), warning })
                    }
                };
                keeper.lock().unwrap().push(incident);
                Box::pin(async { saved })
            }),
            prepare: Arc::new(|alert| {
                alert.entities.extend(alert.labels.get("service").map(Entity::service))
            }),
            setup: Arc::new(|| Setup { store_reach: "records reach back 18 min".into(), ..Setup::default() }),
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = inquest_pages::router(scene.oncall.clone(), hooks);
        tokio::spawn(async { axum::serve(listener, router).await });
        Self { scene, url, kept, client: Client::builder().redirect(Policy::none()).build().unwrap() }
    }

    async fn get(&self, path: &str, cookie: &str) -> Response {
        self.client.get(format!("{}{path}", self.url)).header("cookie", cookie).send().await.unwrap()
    }

    async fn text(&self, path: &str, cookie: &str) -> String {
        self.get(path, cookie).await.error_for_status().unwrap().text().await.unwrap()
    }

    async fn post(&self, path: &str, cookie: &str, form: &[(&str, &str)]) -> Response {
        self.client
            .post(format!("{}{path}", self.url))
            .header("cookie", cookie)
            .form(form)
            .send()
            .await
            .unwrap()
    }

    /// The session's cookie, and the token of its forms.
    async fn sign_in(&self, token: &str) -> (String, String) {
        let response = self.post("/login", "", &[("token", token)]).await;
        let cookie = response.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned();
        let page = self.text("/", &cookie).await;
        let form_token =
            page.split(r#"name="form_token" value=""#).nth(1).unwrap().split('"').next().unwrap();
        (cookie, form_token.to_owned())
    }
}
