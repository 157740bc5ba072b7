//! From JSON to objects: a list from kubectl, a page from the API, or one object.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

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
    namespace: String,
    r#continue: Option<String>,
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
                        self.add(&header, item.get());
                    }
                }
                None if document.kind.is_empty() => return Err(ReadError::NoObjects),
                None => self.add(&document, &text[start..documents.byte_offset()]),
            }
            start = documents.byte_offset();
            next_page = document.metadata.r#continue.take().filter(|token| !token.is_empty());
        }
        if start == 0 { Err(ReadError::NoObjects) } else { Ok(next_page) }
    }

    fn add(&mut self, header: &Header, text: &str) {
        let Some(kind) = Kind::named(&header.kind).filter(|kind| kind.is_in(&header.api_version)) else {
            return;
        };
        let namespace = &header.metadata.namespace;
        self.mark_listed(kind, namespace);
        // The error is not passed on, since it may quote a value that should be hidden.
        if self.parse(kind, text).is_err() {
            self.mark_incomplete(kind, namespace);
            let gap = format!("some {} could not be read", kind.resource());
            if !self.gaps.contains(&gap) {
                self.gaps.push(gap);
            }
        }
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

fn object<Spec, Status>(kind: Kind, text: &str) -> serde_json::Result<Object<Spec, Status>>
where
    Spec: Default + DeserializeOwned,
    Status: Default + DeserializeOwned,
{
    Ok(Object { kind, ..serde_json::from_str(text)? })
}
