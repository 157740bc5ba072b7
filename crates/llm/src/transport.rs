//! One HTTP attempt, with our own reading of its status. async-openai's own would retry unseen, lose the
//! status of an error in another shape, and log a body that it cannot parse.

use std::{error::Error, time::Duration};

use async_openai::{Client, error::OpenAIError, middleware::HttpRequestFactory};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use inquest_core::format::clip;
use jiff::{Timestamp, fmt::rfc2822};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use crate::{Api, ConfigError, ModelError};

const MAX_REPLY_BYTES: usize = 4 << 20;
const MAX_MESSAGE_CHARS: usize = 400;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SPENT: &[&str] =
    &["insufficient_quota", "credit_balance_exhausted", "usage_limit_exceeded", "spend_limit_exceeded"];
const TOO_LONG: &[&str] =
    &["context_length_exceeded", "exceed_context_size", "maximum context length", "prompt is too long"];

pub struct Transport(Client<Endpoint>);

struct Endpoint {
    url: Url,
    headers: HeaderMap,
    key: SecretString,
}

impl Transport {
    pub fn new(url: Url, key: SecretString, key_header: Option<&str>) -> Result<Self, ConfigError> {
        let mut headers = HeaderMap::new();
        if !key.expose_secret().is_empty() {
            let (name, value) = match key_header {
                Some(name) => (name, key.expose_secret().to_owned()),
                None => (header::AUTHORIZATION.as_str(), format!("Bearer {}", key.expose_secret())),
            };
            let name = HeaderName::try_from(name)
                .map_err(|_| ConfigError("`key_header` is no header name".into()))?;
            let mut value = HeaderValue::try_from(value)
                .map_err(|_| ConfigError("the API key holds a character that no header can carry".into()))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        // A redirect would take the key and the prompt somewhere that nobody configured.
        let http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        let http = http.build().map_err(|error| ConfigError(causes(error)))?;
        let client = Client::build(http.clone(), Endpoint { url, headers, key: key.clone() });
        Ok(Self(client.with_http_service(tower::service_fn(move |request: HttpRequestFactory| {
            let (http, key) = (http.clone(), key.clone());
            async move {
                let outcome = attempt(&http, request.build().await?, &key).await;
                outcome.map_err(|error| OpenAIError::Boxed(error.into()))
            }
        }))))
    }

    pub async fn post(&self, api: Api, body: &Value) -> Result<Value, ModelError> {
        let outcome = match api {
            Api::Chat => self.0.chat().create_byot(body).await,
            Api::Responses => self.0.responses().create_byot(body).await,
        };
        outcome.map_err(|error| match &error {
            OpenAIError::Boxed(error) if let Some(ours) = error.downcast_ref::<ModelError>() => ours.clone(),
            other => ModelError::Refused(other.to_string()),
        })
    }
}

async fn attempt(
    http: &reqwest::Client,
    request: reqwest::Request,
    key: &SecretString,
) -> Result<reqwest::Response, ModelError> {
    let unreachable = |error| ModelError::Unavailable { message: causes(error), retry_after: None };
    let mut response = http.execute(request).await.map_err(unreachable)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| ModelError::Unreadable(causes(error)))? {
        bytes.extend(chunk);
        if bytes.len() > MAX_REPLY_BYTES {
            return Err(ModelError::Unreadable(format!("it is longer than {MAX_REPLY_BYTES} bytes")));
        }
    }
    let body = serde_json::from_slice::<Value>(&bytes).unwrap_or_default();
    if response.status().is_success() && body.is_object() && body["error"].is_null() {
        return Ok(http::Response::new(bytes).into());
    }
    let mut text = String::from_utf8_lossy(&bytes).into_owned();
    if !key.expose_secret().is_empty() {
        text = text.replace(key.expose_secret(), "[key]");
    }
    Err(classify(response.status(), response.headers(), &text))
}

fn classify(status: StatusCode, headers: &HeaderMap, text: &str) -> ModelError {
    let body = serde_json::from_str::<Value>(text).unwrap_or_default();
    let body = body.get(0).unwrap_or(&body);
    let said =
        [&body["error"]["message"], &body["error"], &body["message"]].into_iter().find_map(Value::as_str);
    let said = clip(said.unwrap_or(text).trim(), MAX_MESSAGE_CHARS);
    let message = format!("HTTP {}: {said}", status.as_u16());
    let retry_after = retry_after(headers);
    let mentions = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
    match status.as_u16() {
        _ if mentions(SPENT) => ModelError::QuotaSpent(message),
        402 => ModelError::QuotaSpent(message),
        _ if mentions(TOO_LONG) => ModelError::TooLong(message),
        _ if headers.get("x-should-retry").is_some_and(|value| value == "false") => {
            ModelError::Refused(message)
        }
        429 => ModelError::Throttled { message, retry_after },
        408 | 409 | 500.. => ModelError::Unavailable { message, retry_after },
        200..300 if body["error"].is_null() => ModelError::Unreadable(message),
        _ => ModelError::Refused(message),
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds =
        |name, scale: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * scale).ok();
    let date = || {
        rfc2822::parse(header("retry-after")?)
            .ok()?
            .timestamp()
            .duration_since(Timestamp::now())
            .try_into()
            .ok()
    };
    seconds("retry-after-ms", 1e-3).or_else(|| seconds("retry-after", 1.0)).or_else(date)
}

/// The URL is left out, since it may hold a credential.
fn causes(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl async_openai::config::Config for Endpoint {
    fn headers(&self) -> HeaderMap {
        self.headers.clone()
    }

    /// Keeps the base URL's query, such as Azure's `api-version`.
    fn url(&self, path: &str) -> String {
        let mut url = self.url.clone();
        url.set_path(&format!("{}{path}", self.url.path().trim_end_matches('/')));
        url.into()
    }

    fn query(&self) -> Vec<(&str, &str)> {
        Vec::new()
    }

    fn api_base(&self) -> &str {
        self.url.as_str()
    }

    fn api_key(&self) -> &SecretString {
        &self.key
    }
}
