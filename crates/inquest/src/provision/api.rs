//! SigNoz's HTTP API.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::{
    Client, Method, StatusCode, Url,
    header::{HeaderMap, HeaderName, HeaderValue},
    redirect::Policy,
};
use serde_json::Value;

use super::KEY;

const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Api {
    client: Client,
    base: String,
}

impl Api {
    pub fn new(url: &Url, key: &str) -> Result<Self> {
        ensure!(url.has_host(), "--signoz must begin with http:// or https://");
        let key = HeaderValue::from_str(key).with_context(|| format!("{KEY} is not a key"))?;
        let headers = HeaderMap::from_iter([(HeaderName::from_static("signoz-api-key"), key)]);
        // A redirect would carry the key to wherever it points.
        let client =
            Client::builder().default_headers(headers).redirect(Policy::none()).timeout(TIMEOUT).build()?;
        Ok(Self { client, base: url.as_str().trim_end_matches('/').to_owned() })
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        let mut reply = self.send(Method::GET, path, None).await?;
        reply.get_mut("data").map(Value::take).context("the answer is not SigNoz's; check --signoz")
    }

    pub async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        let mut request = self.client.request(method, format!("{}{path}", self.base));
        if let Some(body) = body {
            request = request.json(body);
        }
        let response =
            request.send().await.map_err(reqwest::Error::without_url).context("cannot reach SigNoz")?;
        let status = response.status();
        let reply: Value = response.json().await.unwrap_or_default();
        match status {
            _ if status.is_success() => Ok(reply),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                bail!("SigNoz refused {KEY}; it must be an admin's key")
            }
            StatusCode::NOT_FOUND => {
                bail!("SigNoz has no {path}; check --signoz, and that it is version 0.135 or later")
            }
            _ => bail!("SigNoz answered {status}: {}", reply["error"]),
        }
    }
}
