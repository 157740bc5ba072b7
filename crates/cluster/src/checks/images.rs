//! Why an image cannot be pulled. Runtimes word their errors differently, so the registry's answer is looked for.

use inquest_core::CauseKind;

use super::pods::{Case, STARTING_SECONDS};
use crate::{
    fault::{Certainty, Fault},
    logs::{Class, class},
    objects::{Container, ContainerStatus},
    statement::say,
};

const FAILURES: [&str; 5] =
    ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "RegistryUnavailable"];
const NOT_FOUND: [&str; 5] =
    ["not found", "notfound", "manifest unknown", "name unknown", "repository does not exist"];
const REFUSED: [&str; 7] =
    ["unauthorized", "forbidden", "denied", "authoriz", "authentication", "no basic auth", "credentials"];
const CORRECT: &str = "Correct the image's name or tag, or push the image.";
const AUTHORISE: &str = "Give the pod a valid imagePullSecret for the registry.";
const REACH: &str = "Check the registry's address, and that the nodes can reach it.";

pub fn check<'a>(
    case: Case<'_, 'a>,
    container: &'a Container,
    status: &'a ContainerStatus,
) -> Option<Fault<'a>> {
    let waiting =
        status.state.waiting.as_ref().filter(|waiting| FAILURES.contains(&waiting.reason.as_str()))?;
    let event = case
        .event("Failed", &format!("Failed to pull image \"{}\"", container.image))
        .or(case.event("Failed", "Failed to pull"));
    let message = event.map_or(waiting.message.as_str(), |event| event.text());
    // The image's own name may hold any of the words that are looked for.
    let answer = message.replace(container.repository(), "").to_lowercase();
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| answer.contains(phrase));
    let secrets =
        Vec::from_iter(case.pod.spec.image_pull_secrets.iter().map(|secret| secret.name.as_str())).join(",");
    let lost_secret = case.event("FailedToRetrieveImagePullSecret", "");
    let pull_secrets = case.id().setting("imagePullSecrets", &secrets);

    // The kubelet limits its own pulls, and tries again.
    if has(&["pull qps exceeded"]) {
        return None;
    }
    let (why, fix) = match class(
        &answer[answer.ceil_char_boundary(answer.len().saturating_sub(500))..],
        case.view.catalog,
    ) {
        _ if waiting.reason == "InvalidImageName" => (say!("that is not a valid image reference"), CORRECT),
        _ if waiting.reason == "ErrImageNeverPull" => {
            (say!("its imagePullPolicy is Never, and the node does not have it"), CORRECT)
        }
        Class::Dns => (say!("the registry's host name does not resolve in DNS"), REACH),
        _ if has(&["toomanyrequests", "too many requests", "rate limit"]) => {
            (say!("the registry's rate limit is reached"), AUTHORISE)
        }
        _ if has(&["no match for platform", "no matching manifest"]) => {
            (say!("it is not built for the node's platform"), CORRECT)
        }
        _ if has(&["x509", "certificate"]) => (say!("the registry's TLS certificate is not trusted"), REACH),
        _ if lost_secret.is_some() && has(&REFUSED) => (
            say!("the registry wants credentials, and the image pull secret {} does not exist", pull_secrets),
            AUTHORISE,
        ),
        _ if has(&NOT_FOUND) && has(&REFUSED) => {
            (say!("the repository is not found, or is private"), CORRECT)
        }
        _ if has(&NOT_FOUND) => (say!("that name or tag is not found in the registry"), CORRECT),
        // Docker's official images need no login, and mirrors refuse what they do not have.
        _ if has(&REFUSED) && message.contains("docker.io/library/") => {
            (say!("it would be a public image, so that name or tag does not exist"), CORRECT)
        }
        _ if has(&REFUSED) && secrets.is_empty() => {
            (say!("the registry wants credentials, and the pod has no image pull secret"), AUTHORISE)
        }
        _ if has(&REFUSED) => (
            say!("the registry refuses the credentials in the image pull secret {}", pull_secrets),
            AUTHORISE,
        ),
        Class::Unreachable => (say!("the registry cannot be reached"), REACH),
        _ => (
            say!("the kubelet reports {}", case.id().message("state.waiting.reason", &waiting.reason)),
            CORRECT,
        ),
    };
    let headline = say!(
        "{} cannot pull its image {}: {}",
        case.who(),
        case.setting(container, "image", &container.image),
        why
    );
    let said = (!message.is_empty()).then(|| {
        say!("the pull for {} fails with {}", case.id().titled(), case.id().message("event Failed", message))
    });
    // One pull that fails on the way is tried again within seconds.
    let may_pass = fix == REACH && case.age_seconds() < STARTING_SECONDS;
    let registry = container.image.split_once('/').map_or("", |(first, _)| first);
    let fault = case
        .fault(CauseKind::Down, if may_pass { Certainty::Lead } else { Certainty::Proven }, headline)
        .origin(format!("{} {}", if fix == CORRECT { &container.image } else { registry }, why.pattern));
    Some(case.edit(fault.proof(said).proof(lost_secret.map(|event| case.reported(event))), fix))
}
