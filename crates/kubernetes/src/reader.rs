//! The two reads that an investigation makes.

use std::time::Duration;

use inquest_cluster::{Id, Kind};
use kube_client::Client;
use tokio::sync::Mutex;

use crate::api::{self, ApiError, Credential};

const LOG_LINES: &str = "300";
const LOG_BYTES: &str = "524288";

pub struct Reader {
    credential: Credential,
    timeout: Duration,
    client: Mutex<Option<Client>>,
}

impl Reader {
    /// Nothing connects until it is needed.
    pub fn new(credential: Credential, timeout: Duration) -> Self {
        Self { credential, timeout, client: Mutex::default() }
    }

    /// One page of a list, as JSON. An empty namespace stands for all.
    pub async fn page(
        &self,
        kind: Kind,
        namespace: &str,
        fields: &str,
        size: usize,
        token: &str,
    ) -> Result<String, ApiError> {
        let size = size.to_string();
        let mut query = vec![("limit", size.as_str()), ("fieldSelector", fields), ("continue", token)];
        query.retain(|(_, value)| !value.is_empty());
        self.get(&api::path(kind, namespace, &[], &query)).await
    }

    /// The last lines of a container's current or previous run, each after its time and a space.
    pub async fn logs(&self, pod: Id<'_>, container: &str, previous: bool) -> Result<String, ApiError> {
        let previous = previous.to_string();
        let limits = [("tailLines", LOG_LINES), ("limitBytes", LOG_BYTES), ("timestamps", "true")];
        let query = [&[("container", container), ("previous", &previous)][..], &limits].concat();
        self.get(&api::path(Kind::Pod, pod.namespace, &[pod.name, "log"], &query)).await
    }

    async fn get(&self, path: &str) -> Result<String, ApiError> {
        let answer =
            api::within(self.timeout, async { api::send(&self.client().await?, api::get(path)).await }).await;
        // The kubeconfig may have been given a new token or certificate since it was read.
        if matches!(answer, Err(ApiError::Status { code: 401, .. } | ApiError::Unreachable(_))) {
            self.client.lock().await.take();
        }
        answer
    }

    async fn client(&self) -> Result<Client, ApiError> {
        let mut kept = self.client.lock().await;
        match &*kept {
            Some(client) => Ok(client.clone()),
            None => Ok(kept.insert(self.credential.connect().await?).clone()),
        }
    }
}
