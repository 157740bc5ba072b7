//! Connecting, and what can go wrong. kube-rs does the authentication and TLS; its typed objects are not used.

use std::{path::PathBuf, time::Duration};

use http::Request;
use inquest_cluster::Kind;
use kube_client::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use url::Url;

#[derive(Debug, Clone, PartialEq)]
pub enum Credential {
    /// The pod's own service account.
    InCluster,
    Kubeconfig {
        path: PathBuf,
        context: Option<String>,
    },
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ApiError {
    /// Nothing was sent.
    #[error("{0}")]
    Setup(String),
    #[error("the API server answered {code}: {message}")]
    Status { code: u16, message: String },
    #[error("the API server cannot be reached: {0}")]
    Unreachable(String),
    #[error("the API server did not answer in time")]
    TimedOut,
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        if let Self::Status { code, .. } = self { Some(*code) } else { None }
    }
}

impl Credential {
    /// Never falls back to another credential, such as `~/.kube/config`.
    pub(crate) async fn connect(&self) -> Result<Client, ApiError> {
        let mut config = match self {
            Self::InCluster => Config::incluster().map_err(|error| {
                ApiError::Setup(format!(
                    "`in_cluster` needs a pod with its service account's token mounted: {error}"
                ))
            })?,
            Self::Kubeconfig { path, context } => {
                let unusable =
                    |why: String| ApiError::Setup(format!("the kubeconfig {} {why}", path.display()));
                // A parser's error quotes the line, which may hold a token.
                let file = Kubeconfig::read_from(path)
                    .map_err(|_| unusable("is missing, or is not valid".into()))?;
                let options = KubeConfigOptions { context: context.clone(), ..KubeConfigOptions::default() };
                Config::from_custom_kubeconfig(file, &options)
                    .await
                    .map_err(|error| unusable(format!("cannot be used: {error}")))?
            }
        };
        // A fix must be sent at most once, and a read has its own deadline.
        config.default_retry = false;
        // It may run the kubeconfig's credential plugin, and wait for it.
        let client =
            tokio::task::spawn_blocking(move || Client::try_from(config).map_err(|error| innermost(&error)))
                .await;
        client
            .unwrap_or_else(|error| Err(error.to_string()))
            .map_err(|why| ApiError::Setup(format!("cannot connect: {why}")))
    }
}

pub fn is_namespace(name: &str) -> bool {
    !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
}

/// Each part is escaped, so that no name can lead to another resource.
pub(crate) fn path(kind: Kind, namespace: &str, below: &[&str], query: &[(&str, &str)]) -> String {
    let mut url = Url::parse("https://api").expect("the address is fixed");
    let root = if kind.api_version().contains('/') { "apis" } else { "api" };
    let place = if namespace.is_empty() { Vec::new() } else { vec!["namespaces", namespace] };
    let parts = [root].into_iter().chain(kind.api_version().split('/')).chain(place).chain([kind.resource()]);
    url.path_segments_mut().expect("the address has a path").extend(parts).extend(below);
    if !query.is_empty() {
        url.query_pairs_mut().extend_pairs(query);
    }
    url[url::Position::BeforePath..].to_owned()
}

pub(crate) fn get(path: &str) -> http::Result<Request<Vec<u8>>> {
    Request::get(path).body(Vec::new())
}

pub(crate) async fn send(
    client: &Client,
    request: http::Result<Request<Vec<u8>>>,
) -> Result<String, ApiError> {
    let request = request.map_err(|error| ApiError::Setup(error.to_string()))?;
    match client.request_text(request).await {
        Ok(text) => Ok(text),
        // Logs may hold any bytes.
        Err(kube_client::Error::FromUtf8(error)) => {
            Ok(String::from_utf8_lossy(error.as_bytes()).into_owned())
        }
        Err(kube_client::Error::Api(status)) => {
            Err(ApiError::Status { code: status.code, message: status.message })
        }
        Err(error) => Err(ApiError::Unreachable(innermost(&error))),
    }
}

pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, ApiError>>,
) -> Result<T, ApiError> {
    tokio::time::timeout(limit, work).await.unwrap_or(Err(ApiError::TimedOut))
}

fn innermost(mut error: &dyn std::error::Error) -> String {
    while let Some(inner) = error.source() {
        error = inner;
    }
    error.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_part_of_the_path() {
        assert_eq!(
            path(Kind::Deployment, "shop", &["cart"], &[]),
            "/apis/apps/v1/namespaces/shop/deployments/cart"
        );
        assert_eq!(
            path(Kind::Pod, "a/b?", &[], &[("continue", "x&y")]),
            "/api/v1/namespaces/a%2Fb%3F/pods?continue=x%26y"
        );
    }
}
