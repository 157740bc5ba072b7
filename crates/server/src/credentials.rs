//! Who may send, read and approve. The three never share a token.

use axum::http::{HeaderMap, header::AUTHORIZATION};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{changes::Secrets, signature::Signatures};

pub const SEND_TOKEN: &str = "INQUEST_SEND_TOKEN";
pub const READ_TOKEN: &str = "INQUEST_READ_TOKEN";
pub const APPROVERS: &str = "INQUEST_APPROVERS";

/// Of a token that can be guessed at from other machines.
const MIN_TOKEN_CHARS: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum BadCredentials {
    #[error(
        "other machines can reach this server, so it needs credentials: set {SEND_TOKEN} and {READ_TOKEN} \
         to two different secrets, such as from `openssl rand -hex 24`"
    )]
    Missing,
    #[error("the token of {0} is shorter than {MIN_TOKEN_CHARS} characters; try `openssl rand -hex 24`")]
    Short(String),
    #[error("{0} and {1} have the same token; give each its own")]
    Shared(String, String),
    #[error("entry {0} of {APPROVERS} is not `name:token`; write it as `ana:TOKEN,ben:TOKEN`")]
    Approver(usize),
}

/// Who can open a connection to the listener.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    ThisMachine,
    Network,
}

#[derive(Clone, PartialEq, Eq)]
enum Role {
    Sender,
    Reader,
    Approver(String),
}

pub struct Credentials {
    /// Tokens are kept hashed, so that comparing them takes the same time whatever their length.
    roles: Vec<(Role, [u8; 32])>,
    pub(crate) signatures: Signatures,
    pub(crate) forges: Secrets,
}

impl Credentials {
    /// `variable` looks up the environment, and gives nothing for a variable that is empty.
    pub fn new(reach: Reach, variable: impl Fn(&str) -> Option<String>) -> Result<Self, BadCredentials> {
        let mut tokens = Vec::new();
        for (role, name) in [(Role::Sender, SEND_TOKEN), (Role::Reader, READ_TOKEN)] {
            match variable(name) {
                Some(token) => tokens.push((role, name.to_owned(), token)),
                None if reach == Reach::Network => return Err(BadCredentials::Missing),
                None => {}
            }
        }
        let approvers = variable(APPROVERS).unwrap_or_default();
        for (index, entry) in
            approvers.split([',', '\n']).filter(|entry| !entry.trim().is_empty()).enumerate()
        {
            let (name, token) = entry
                .split_once(':')
                .map(|(name, token)| (name.trim(), token.trim()))
                .filter(|(name, token)| !name.is_empty() && !token.is_empty())
                .ok_or(BadCredentials::Approver(index + 1))?;
            tokens.push((Role::Approver(name.to_owned()), format!("approver {name}"), token.to_owned()));
        }

        for (index, (_, holder, token)) in tokens.iter().enumerate() {
            if reach == Reach::Network && token.chars().count() < MIN_TOKEN_CHARS {
                return Err(BadCredentials::Short(holder.clone()));
            }
            if let Some((_, earlier, _)) = tokens[..index].iter().find(|(_, _, earlier)| earlier == token) {
                return Err(BadCredentials::Shared(earlier.clone(), holder.clone()));
            }
        }
        let roles = tokens.into_iter().map(|(role, _, token)| (role, Sha256::digest(token).into())).collect();
        Ok(Self { roles, forges: Secrets::new(&variable), signatures: Signatures::new(variable) })
    }

    pub(crate) fn may_send(&self, token: Option<&str>) -> bool {
        self.is_open(&Role::Sender) || self.role(token) == Some(&Role::Sender)
    }

    /// Once a signing secret is set, an unsigned alert needs the token even on this machine.
    pub(crate) fn may_send_unsigned_alerts(&self, token: Option<&str>) -> bool {
        self.role(token) == Some(&Role::Sender) || (self.is_open(&Role::Sender) && self.signatures.is_empty())
    }

    pub(crate) fn may_read(&self, token: Option<&str>) -> bool {
        self.is_open(&Role::Reader) || matches!(self.role(token), Some(Role::Reader | Role::Approver(_)))
    }

    pub(crate) fn approver(&self, token: Option<&str>) -> Option<&str> {
        match self.role(token)? {
            Role::Approver(name) => Some(name),
            Role::Sender | Role::Reader => None,
        }
    }

    fn is_open(&self, role: &Role) -> bool {
        self.roles.iter().all(|(held, _)| held != role)
    }

    fn role(&self, token: Option<&str>) -> Option<&Role> {
        let hash = Sha256::digest(token?);
        self.roles.iter().find(|(_, known)| known[..].ct_eq(&hash[..]).into()).map(|(role, _)| role)
    }
}

/// A bearer token, or the password of basic authentication with any user name.
pub(crate) fn presented(headers: &HeaderMap) -> Option<String> {
    let (scheme, value) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?).ok()?;
        return Some(pair.split_once(':')?.1.to_owned());
    }
    scheme.eq_ignore_ascii_case("bearer").then(|| value.trim().to_owned())
}
