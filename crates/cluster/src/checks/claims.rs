//! Why a pod's PersistentVolumeClaim is missing or not bound.

use inquest_core::CauseKind;

use super::{admission, pods::Case};
use crate::{
    fault::{Certainty, Fault, kubectl},
    objects::{Claim, Id, Kind, PersistentVolume, Quantity, find},
    statement::{Statement, say},
};

/// The provisioner of a class whose volumes are all made by hand.
const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";
/// A cloud may take this long to make a disk.
const PROVISIONING_SECONDS: i64 = 120;

fn claims<'a>(case: Case<'_, 'a>) -> impl Iterator<Item = Id<'a>> {
    let (pod, names) = (
        case.id(),
        case.pod.spec.volumes.iter().filter_map(|volume| volume.persistent_volume_claim.as_ref()),
    );
    names.map(move |claim| pod.sibling(Kind::PersistentVolumeClaim, &claim.claim_name))
}

pub fn bound_volumes<'a>(case: Case<'_, 'a>) -> Vec<&'a PersistentVolume> {
    let cluster = case.view.cluster;
    let names = claims(case).filter_map(|id| find(&cluster.claims, id)).map(|claim| &claim.spec.volume_name);
    names.filter_map(|name| find(&cluster.volumes, Id::new(Kind::PersistentVolume, "", name))).collect()
}

/// `said` is the scheduler's message.
pub fn check<'a>(case: Case<'_, 'a>, said: &str) -> Option<Fault<'a>> {
    let cluster = case.view.cluster;
    claims(case).find_map(|id| match find(&cluster.claims, id) {
        Some(claim) if claim.status.phase == "Bound" => None,
        Some(claim) => {
            let (certainty, why) = unbound(case, claim, said)?;
            let headline =
                say!("{} cannot be scheduled, as its {} is not bound: {}", case.who(), id.titled(), why);
            let fault = case
                .fault(CauseKind::Down, certainty, headline)
                .step("See what the claim asks for.", id.kubectl("describe", &[]));
            Some(fault.step(
                "Compare it with what exists.",
                kubectl("", &["get", "persistentvolumes,storageclasses"]),
            ))
        }
        None if cluster.has_all(id.kind, id.namespace)
            || said.contains(&format!("\"{}\" not found", id.name)) =>
        {
            Some(missing(case, id))
        }
        None => None,
    })
}

fn missing<'a>(case: Case<'_, 'a>, claim: Id<'a>) -> Fault<'a> {
    let name = case.id().setting("volumes.persistentVolumeClaim.claimName", claim.name);
    let absent =
        say!("{} cannot be scheduled: its PersistentVolumeClaim {} does not exist", case.who(), name);
    // A refused claim leaves no event. A volume that nothing has claimed shows how large it would have been.
    let waiting = case.view.cluster.volumes.iter().filter(|volume| volume.status.phase == "Available");
    let size =
        waiting.filter_map(|volume| volume.size().map(Quantity::amount)).reduce(f64::min).unwrap_or(1.0);
    let needs = |resource: &str| match resource {
        _ if resource.ends_with("persistentvolumeclaims") => Some(1.0),
        _ if resource.ends_with("requests.storage") => Some(size),
        _ => None,
    };
    admission::refused_by_quota(case.view, case.id(), needs, &absent).unwrap_or_else(|| {
        case.edit(
            case.fault(CauseKind::Down, Certainty::Proven, absent),
            "Create the claim, or correct the claimName.",
        )
    })
}

fn unbound<'a>(case: Case<'_, 'a>, claim: &'a Claim, said: &str) -> Option<(Certainty, Statement)> {
    let (cluster, id) = (case.view.cluster, claim.id());
    let class_name = claim.spec.storage_class_name.as_deref().unwrap_or_default();
    let class = cluster.storage_classes.iter().find(|class| class.metadata.name == class_name);
    let events = || case.view.events(id.kind, &claim.metadata);
    let failure = events().find(|event| event.r#type == "Warning");
    // Such a claim is bound only once the pod has a node, so it may be a victim and not the cause.
    if class.is_some_and(|class| class.volume_binding_mode == "WaitForFirstConsumer")
        && failure.is_none()
        && !said.contains("persistent volumes")
    {
        return None;
    }
    let is_of_class = |volume: &PersistentVolume| volume.spec.storage_class_name == class_name;
    let is_class_missing = cluster.has_all(Kind::StorageClass, "")
        || failure.is_some_and(|event| event.message.ends_with("not found"));
    if !class_name.is_empty()
        && class.is_none()
        && is_class_missing
        && !cluster.volumes.iter().any(is_of_class)
    {
        let why = say!(
            "it asks for the StorageClass {}, which does not exist",
            id.setting("storageClassName", class_name)
        );
        return Some((Certainty::Proven, why));
    }
    if let Some(class) =
        class.filter(|class| class.provisioner != NO_PROVISIONER && claim.spec.volume_name.is_empty())
    {
        let provisioner = class.metadata.id(Kind::StorageClass).setting("provisioner", &class.provisioner);
        return Some(match failure {
            Some(event) => {
                (Certainty::Proven, say!("the provisioner {} fails with {}", provisioner, id.event(event)))
            }
            None => {
                let certainty = if case.age_seconds() < PROVISIONING_SECONDS {
                    Certainty::Lead
                } else {
                    Certainty::Likely
                };
                (certainty, say!("the provisioner {} has made no volume for it", provisioner))
            }
        });
    }
    let is_named = |volume: &&PersistentVolume| {
        claim.spec.volume_name.is_empty() || claim.spec.volume_name == volume.metadata.name
    };
    let compared = cluster.volumes.iter().filter(is_named).map(|volume| (mismatches(claim, volume), volume));
    // Among volumes that differ as little, a free one is more likely to have been meant.
    let nearest = compared.min_by_key(|(reasons, volume)| (reasons.len(), volume.spec.claim_ref.is_some()));
    let nearest = nearest.map(|(reasons, _)| reasons);
    Some(match nearest {
        Some(reasons) if !reasons.is_empty() => (Certainty::Proven, Statement::join("{}; and {}", reasons)),
        None if cluster.has_all(Kind::PersistentVolume, "") => {
            (Certainty::Proven, say!("there is no PersistentVolume for it"))
        }
        _ => (
            Certainty::Likely,
            events().next().map_or(say!("no volume has been matched to it"), |event| id.event(event)),
        ),
    })
}

/// Each reason why the volume cannot be bound to the claim.
fn mismatches(claim: &Claim, volume: &PersistentVolume) -> Vec<Statement> {
    let (id, its, mut reasons) = (claim.id(), volume.id(), Vec::new());
    let class = claim.spec.storage_class_name.as_deref().unwrap_or_default();
    if class != volume.spec.storage_class_name {
        let shown = |class: &str| if class.is_empty() { "\"\"".to_owned() } else { class.to_owned() };
        let (wanted, has) = (
            id.setting("storageClassName", shown(class)),
            its.setting("storageClassName", shown(&volume.spec.storage_class_name)),
        );
        reasons.push(say!("it asks for the storage class {}, and {} is of {}", wanted, its.titled(), has));
    }
    if let (Some(wanted), Some(has)) = (claim.size(), volume.size())
        && wanted.amount() > has.amount()
    {
        let (wanted, has) =
            (id.setting("resources.requests.storage", wanted), its.setting("capacity.storage", has));
        reasons.push(say!(
            "it requests {} of storage, and the capacity of {} is only {}",
            wanted,
            its.titled(),
            has
        ));
    }
    if let Some(mode) = claim.spec.access_modes.iter().find(|mode| !volume.spec.access_modes.contains(mode)) {
        let has = its.setting("accessModes", volume.spec.access_modes.join(","));
        reasons.push(say!(
            "it asks for the access mode {}, and {} offers only {}",
            id.setting("accessModes", mode),
            its.titled(),
            has
        ));
    }
    if let Some(selector) =
        claim.spec.selector.as_ref().filter(|selector| !selector.matches(&volume.metadata.labels))
    {
        reasons.push(say!(
            "its selector wants {}, which does not match the labels of {}",
            id.setting("selector", selector),
            its.titled()
        ));
    }
    let [wanted, has] = [&claim.spec.volume_mode, &volume.spec.volume_mode]
        .map(|mode| mode.as_deref().unwrap_or("Filesystem"));
    if wanted != has {
        let (wanted, has) = (id.setting("volumeMode", wanted), its.setting("volumeMode", has));
        reasons.push(say!("its volumeMode is {}, and that of {} is {}", wanted, its.titled(), has));
    }
    if let Some(holder) = &volume.spec.claim_ref {
        let name = its.setting("claimRef.name", &holder.name);
        if volume.status.phase == "Released" {
            reasons.push(say!(
                "{} is Released, but still reserved for the deleted claim {}",
                its.titled(),
                name
            ));
        } else if (holder.namespace.as_str(), holder.name.as_str()) != (id.namespace, id.name) {
            reasons.push(say!("{} is already bound to another claim, {}", its.titled(), name));
        }
    }
    reasons
}
