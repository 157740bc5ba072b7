//! Objects as rows of field and value, for a model to read. Only what survived parsing is there to show.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::objects::{Cluster, Id, Kind, Object};

/// In a list, these say how an object is. The rest takes a second question, by name.
const SUMMARY: [&str; 7] =
    ["phase", "reason", "eplicas", "restartCount", ".ready", "nodeName", "unschedulable"];

/// Each field that is set, by a path such as `spec.containers[0].image`.
pub(crate) fn fields(object: &impl Serialize) -> BTreeMap<String, String> {
    fn walk(path: String, value: Value, found: &mut BTreeMap<String, String>) {
        match value {
            Value::Object(entries) => {
                let dot = if path.is_empty() { "" } else { "." };
                entries.into_iter().for_each(|(key, value)| walk(format!("{path}{dot}{key}"), value, found));
            }
            Value::Array(items) => items
                .into_iter()
                .enumerate()
                .for_each(|(index, item)| walk(format!("{path}[{index}]"), item, found)),
            Value::String(text) if !text.is_empty() => drop(found.insert(path, text)),
            Value::Number(_) | Value::Bool(true) => drop(found.insert(path, value.to_string())),
            Value::Null | Value::Bool(false) | Value::String(_) => {}
        }
    }
    let mut found = BTreeMap::new();
    walk(String::new(), serde_json::to_value(object).unwrap_or_default(), &mut found);
    found
}

type Described<'a> = (Id<'a>, BTreeMap<String, String>);

impl Cluster {
    /// The objects of a kind whose names begin with `name`, at most `most`. One object is given whole, and several
    /// in brief. An event goes by the name of the object that it is about.
    pub fn describe<'a>(&'a self, kind: Kind, name: &str, most: usize) -> Vec<Described<'a>> {
        fn of<'a, Spec: Default + Serialize, Status: Default + Serialize>(
            objects: &'a [Object<Spec, Status>],
            wanted: &dyn Fn(Id) -> bool,
            most: usize,
        ) -> Vec<Described<'a>> {
            objects
                .iter()
                .filter(|object| wanted(object.id()))
                .take(most)
                .map(|object| (object.id(), fields(object)))
                .collect()
        }
        let wanted = |id: Id| id.kind == kind && id.name.starts_with(name);
        let mut found = match kind {
            Kind::Pod => of(&self.pods, &wanted, most),
            Kind::HorizontalPodAutoscaler => of(&self.autoscalers, &wanted, most),
            Kind::Service => of(&self.services, &wanted, most),
            Kind::Ingress => of(&self.ingresses, &wanted, most),
            Kind::NetworkPolicy => of(&self.policies, &wanted, most),
            Kind::ServiceAccount => of(&self.service_accounts, &wanted, most),
            Kind::ResourceQuota => of(&self.quotas, &wanted, most),
            Kind::PersistentVolumeClaim => of(&self.claims, &wanted, most),
            Kind::PersistentVolume => of(&self.volumes, &wanted, most),
            Kind::Node => of(&self.nodes, &wanted, most),
            Kind::Event => {
                let events = self.events.iter().filter_map(|event| Some((event.about()?, event)));
                let mut events: Vec<_> = events.filter(|(about, _)| about.name.starts_with(name)).collect();
                events.sort_by_key(|(_, event)| (event.r#type != "Warning", std::cmp::Reverse(event.last())));
                let row = |event: &crate::objects::Event| {
                    BTreeMap::from([(event.reason.clone(), event.text().to_owned())])
                };
                return events.into_iter().take(most).map(|(about, event)| (about, row(event))).collect();
            }
            _ => of(&self.controllers, &wanted, most),
        };
        if found.iter().any(|(id, _)| id.name == name) {
            found.retain(|(id, _)| id.name == name);
        }
        let is_brief = found.len() > 1;
        for (_, fields) in &mut found {
            fields.retain(|path, _| match path.as_str() {
                "metadata.name" => is_brief,
                _ => !is_brief || SUMMARY.iter().any(|end| path.ends_with(end)),
            });
        }
        found
    }
}
