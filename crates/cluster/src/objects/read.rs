//! From JSON to objects: a list from kubectl, a page from the API, or one object.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use super::{Cluster, Kind, Object};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it is not JSON from `kubectl get -o json`: {0}")]
    Json(#[from] serde_json::Error),
    #[error("it has neither `items` nor a `kind`, so it is not from `kubectl get -o json`")]
    NoObjects,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Header<'a> {
    kind: String,
    api_version: String,
    metadata: Place,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Place {
    namespace: Option<String>,
    r#continue: Option<String>,
}

impl Header<'_> {
    fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }
}

impl Cluster {
    /// Adds the objects of one or more documents, and gives the token for the next page if there is one.
    pub fn add_json(&mut self, text: &str) -> Result<Option<String>, ReadError> {
        let mut documents = serde_json::Deserializer::from_str(text).into_iter::<Header>();
        let (mut start, mut next_page) = (0, None);
        while let Some(document) = documents.next() {
            let mut document = document?;
            match &document.items {
                Some(items) => {
                    for item in items {
                        let mut header: Header = serde_json::from_str(item.get())?;
                        // The API's lists say the kind once, as in `PodList`.
                        if header.kind.is_empty() {
                            header.kind = document.kind.trim_end_matches("List").to_owned();
                        }
                        if let Some(kind) = self.add(&header, item.get()) {
                            self.mark_listed(kind, header.namespace());
                        }
                    }
                }
                None if document.kind.is_empty() => return Err(ReadError::NoObjects),
                // One object says nothing about the others of its kind.
                None => _ = self.add(&document, &text[start..documents.byte_offset()]),
            }
            start = documents.byte_offset();
            next_page = document.metadata.r#continue.take().filter(|token| !token.is_empty());
        }
        if start == 0 { Err(ReadError::NoObjects) } else { Ok(next_page) }
    }

    /// Gives its kind, if that is one that is read.
    fn add(&mut self, header: &Header, text: &str) -> Option<Kind> {
        let kind = Kind::named(&header.kind).filter(|kind| kind.is_in(&header.api_version))?;
        // The error is not passed on, since it may quote a value that should be hidden.
        if self.parse(kind, text).or_else(|_| self.parse(kind, &without_nulls(text)?)).is_err() {
            self.mark_incomplete(kind, header.namespace());
            let gap = format!("some {} could not be read", kind.resource());
            if !self.gaps.contains(&gap) {
                self.gaps.push(gap);
            }
        }
        Some(kind)
    }

    fn parse(&mut self, kind: Kind, text: &str) -> serde_json::Result<()> {
        match kind {
            Kind::Pod => self.pods.push(object(kind, text)?),
            Kind::Deployment
            | Kind::ReplicaSet
            | Kind::StatefulSet
            | Kind::DaemonSet
            | Kind::Job
            | Kind::CronJob => {
                self.controllers.push(object(kind, text)?);
            }
            Kind::ControllerRevision => self.revisions.push(serde_json::from_str(text)?),
            Kind::HorizontalPodAutoscaler => self.autoscalers.push(object(kind, text)?),
            Kind::Service => self.services.push(object(kind, text)?),
            Kind::EndpointSlice | Kind::Endpoints => self.endpoints.push(serde_json::from_str(text)?),
            Kind::NetworkPolicy => self.policies.push(object(kind, text)?),
            Kind::Lease => self.leases.push(object(kind, text)?),
            Kind::Ingress => self.ingresses.push(object(kind, text)?),
            Kind::ConfigMap => self.config_maps.push(serde_json::from_str(text)?),
            Kind::ServiceAccount => self.service_accounts.push(object(kind, text)?),
            Kind::ResourceQuota => self.quotas.push(object(kind, text)?),
            Kind::PersistentVolumeClaim => self.claims.push(object(kind, text)?),
            Kind::Event => self.events.push(serde_json::from_str(text)?),
            Kind::Node => self.nodes.push(object(kind, text)?),
            Kind::PersistentVolume => self.volumes.push(object(kind, text)?),
            Kind::StorageClass => self.storage_classes.push(serde_json::from_str(text)?),
            Kind::Application | Kind::Kustomization | Kind::HelmRelease => {
                self.releases.push(object(kind, text)?)
            }
            Kind::Namespace => {}
        }
        Ok(())
    }
}

/// Go writes some empty lists as `null`, and other clients write every absent field so.
fn without_nulls(text: &str) -> serde_json::Result<String> {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, field| !field.is_null());
                fields.values_mut().for_each(strip);
            }
            Value::Array(items) => items.iter_mut().for_each(strip),
            _ => {}
        }
    }
    let mut value = serde_json::from_str(text)?;
    strip(&mut value);
    Ok(value.to_string())
}

fn object<Spec, Status>(kind: Kind, text: &str) -> serde_json::Result<Object<Spec, Status>>
where
    Spec: Default + DeserializeOwned,
    Status: Default + DeserializeOwned,
{
    Ok(Object { kind, ..serde_json::from_str(text)? })
}
