//! Actions as the operator declares them, and the exact commands that they become.
//!
//! Telemetry only ever selects among the operator's own words: no text of a report enters a command, but
//! for the number of the revision to roll back.

use std::{collections::BTreeMap, fmt};

use inquest_core::{CauseKind, Entity, Scope, Suspect, format::command_line};
use inquest_kubernetes::Fix;
use jiff::SignedDuration;
use serde::Deserialize;

use crate::builtin::BuiltIn;

const ENTITY: &str = "{entity}";
/// Another name for [`ENTITY`].
const SERVICE: &str = "{service}";
const TARGET: &str = "{target}";

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Action {
    pub name: String,
    /// The kinds of cause that it answers.
    pub kinds: Vec<CauseKind>,
    /// The allowed values of `{entity}`: the names of services, databases, hosts or any other entities.
    #[serde(alias = "services")]
    pub entities: Vec<String>,
    /// The allowed values of `{target}`: versions, flags, instances or tenants.
    #[serde(default)]
    pub targets: Vec<String>,
    /// Where it applies. With no environment, it answers alerts that name none, or production.
    #[serde(default, deserialize_with = "StrictScope::deserialize")]
    pub scope: Scope,
    /// Narrows who may decide. Empty means everybody who may approve at all.
    #[serde(default)]
    pub approvers: Vec<String>,
    #[serde(default = "default_timeout")]
    pub timeout: SignedDuration,
    /// A program and its arguments. No shell reads them.
    #[serde(default)]
    pub run: Vec<String>,
    /// The environment variables that the program may see, besides `PATH` and `HOME`.
    #[serde(default)]
    pub env: Vec<String>,
    pub http: Option<HttpRequest>,
    pub kubernetes: Option<BuiltIn>,
}

/// A misspelt key here would widen an action to places it was not meant for.
#[derive(Deserialize)]
#[serde(remote = "Scope", deny_unknown_fields)]
struct StrictScope {
    environment: Option<String>,
    cluster: Option<String>,
    namespace: Option<String>,
    service_namespace: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HttpRequest {
    #[serde(default = "default_method")]
    pub method: String,
    pub url: String,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// Header name to the environment variable that holds its value, which is never shown or stored.
    #[serde(default)]
    pub headers_from_env: BTreeMap<String, String>,
    #[serde(default)]
    pub body: String,
}

fn default_timeout() -> SignedDuration {
    SignedDuration::from_mins(1)
}

fn default_method() -> String {
    "POST".into()
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Command {
    Program { argv: Vec<String>, env: Vec<String> },
    Http(HttpRequest),
    Kubernetes(Fix),
}

/// An action with its placeholders filled.
#[derive(Debug, Clone)]
pub(crate) struct Offer<'a> {
    pub action: &'a Action,
    /// What it acts on.
    pub entity: Entity,
    /// The service that the cause is, or belongs to.
    pub service: Option<String>,
    pub target: Option<String>,
    pub command: Command,
}

impl Action {
    /// With no list of its own, any approver may.
    pub(crate) fn may_be_decided_by(&self, name: &str) -> bool {
        !name.is_empty() && (self.approvers.is_empty() || self.approvers.iter().any(|listed| listed == name))
    }

    /// What this action would do about a cause, if it lists the cause's entity or else its service.
    pub(crate) fn offer(&self, cause: &Suspect, scope: &Scope) -> Option<Offer<'_>> {
        let target = cause.targets.iter().find(|target| self.takes(target)).map(String::as_str);
        let mut entities =
            [cause.entity.clone()].into_iter().chain(cause.service.iter().map(Entity::service));
        let offer = entities.find_map(|entity| self.fill(entity, target, scope))?;
        self.kinds.contains(&cause.kind).then(|| Offer { service: cause.service.clone(), ..offer })
    }

    pub(crate) fn fill(&self, entity: Entity, target: Option<&str>, scope: &Scope) -> Option<Offer<'_>> {
        let name = self.entities.iter().find(|allowed| **allowed == entity.name)?;
        let target = target.filter(|target| self.takes(target));
        if (target.is_none() && !self.targets.is_empty()) || !self.covers(scope) {
            return None;
        }
        let command = self.command(name, target)?;
        Some(Offer { action: self, entity, service: None, target: target.map(str::to_owned), command })
    }

    fn takes(&self, target: &str) -> bool {
        self.targets.iter().any(|allowed| allowed == target)
            || self.kubernetes.as_ref().is_some_and(|fix| fix.takes(target))
    }

    fn covers(&self, scope: &Scope) -> bool {
        let agrees = |declared: &Option<String>, given| declared.is_none() || declared == given;
        let environment = match (&self.scope.environment, &scope.environment) {
            (None, Some(given)) => ["prod", "production"].contains(&given.to_lowercase().as_str()),
            (declared, given) => declared == given,
        };
        environment
            && self.kubernetes.as_ref().is_none_or(|fix| fix.covers(scope))
            && agrees(&self.scope.cluster, &scope.cluster)
            && agrees(&self.scope.namespace, &scope.namespace)
            && agrees(&self.scope.service_namespace, &scope.service_namespace)
    }

    fn command(&self, entity: &str, target: Option<&str>) -> Option<Command> {
        if let Some(built_in) = &self.kubernetes {
            return built_in.fix(entity, target).map(Command::Kubernetes);
        }
        let fill = |text: &String| {
            text.replace(ENTITY, entity).replace(SERVICE, entity).replace(TARGET, target.unwrap_or_default())
        };
        Some(match &self.http {
            None => Command::Program { argv: self.run.iter().map(fill).collect(), env: self.env.clone() },
            Some(http) => Command::Http(HttpRequest {
                url: fill(&http.url),
                body: fill(&http.body),
                headers: http.headers.iter().map(|(name, value)| (name.clone(), fill(value))).collect(),
                ..http.clone()
            }),
        })
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        if self.kinds.is_empty() || self.entities.is_empty() {
            return Err("list the `kinds` of cause and the `services` or `entities` that it answers".into());
        }
        match (&self.kubernetes, self.run.is_empty(), &self.http) {
            (Some(_), true, None) if !self.targets.is_empty() => {
                return Err("`kubernetes` takes no `targets`".into());
            }
            (Some(built_in), true, None) => return built_in.check(),
            (None, false, None) | (None, true, Some(_)) => {}
            _ => return Err("give either `run` or `http` or `kubernetes`".into()),
        }
        let http = self.http.iter().flat_map(|http| http.headers.values().chain([&http.url, &http.body]));
        for placeholder in self.run.iter().chain(http).flat_map(|text| placeholders(text)) {
            match placeholder {
                TARGET if self.targets.is_empty() => return Err(format!("{TARGET} needs `targets`")),
                ENTITY | SERVICE | TARGET => {}
                _ => {
                    return Err(format!(
                        "{placeholder} is no placeholder: use {ENTITY}, {SERVICE} or {TARGET}"
                    ));
                }
            }
        }
        match self.command(&self.entities[0], self.targets.first().map(String::as_str)) {
            Some(Command::Http(http)) => http.check(),
            Some(Command::Program { .. } | Command::Kubernetes(_)) | None => Ok(()),
        }
    }
}

impl HttpRequest {
    fn check(&self) -> Result<(), String> {
        if !["GET", "POST", "PUT", "PATCH", "DELETE"].contains(&self.method.as_str()) {
            return Err("`method` must be GET, POST, PUT, PATCH or DELETE".into());
        }
        if !is_http_url(&self.url) {
            return Err("`url` must be an http:// or https:// URL".into());
        }
        if reqwest::Url::parse(&self.url).is_ok_and(|url| url.password().is_some()) {
            return Err("`url` is shown to people: move its password to `headers_from_env`".into());
        }
        Ok(())
    }
}

pub(crate) fn is_http_url(text: &str) -> bool {
    reqwest::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

/// Each `{word}`. Other braces, as in JSON, are plain text.
fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices('{').filter_map(|(start, _)| {
        let end = start + text[start..].find('}')?;
        let word = &text[start + 1..end];
        let is_word = !word.is_empty() && word.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        is_word.then(|| &text[start..=end])
    })
}

/// Exactly what will run, as people are shown it.
impl fmt::Display for Command {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Program { argv, .. } => out.write_str(&command_line(argv.iter().map(String::as_str))),
            Self::Kubernetes(fix) => fix.fmt(out),
            Self::Http(http) => {
                write!(out, "{} {}", http.method, http.url)?;
                for (name, value) in &http.headers {
                    write!(out, "\n{name}: {value}")?;
                }
                for (name, variable) in &http.headers_from_env {
                    write!(out, "\n{name}: ${variable}")?;
                }
                if http.body.is_empty() { Ok(()) } else { write!(out, "\n\n{}", http.body) }
            }
        }
    }
}
