//! What a key's name says about its value.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::{
    ACCOUNT, ADDRESS, CARD, CARD_CODE, EMAIL, KEY, Kind, NATIONAL_ID, PASSWORD, PHONE, TOKEN, VALUE, pattern,
    words::{self, WordList},
};

const CARD_DETAIL: Kind = Kind::Personal("card_detail");
const NAME: Kind = Kind::Personal("name");
const BIRTH_DATE: Kind = Kind::Personal("birth_date");

/// Every sensitive key has one of these in it, so text without them needs no closer look.
pub const STEMS: &str = concat!(
    r"(?i:pass|pw|otp|token|jwt|auth|bearer|cookie|secret|key|cred|sig|sess|sid\b|hmac|salt|seed|mnemonic|psk|pat\b",
    r"|licen[cs]e|assertion|cv[vc]|pin\b|pan\b|card|cc[._-]?n|exp(?:ir|\b|[._-]?[my])|last[._-]?(?:4|four)|iban",
    r"|(?:account|routing|security|mobile)[._-]?(?:number|code)|ssn|(?:national|tax)[._-]?id|email|phone|msisdn",
    r"|street|zip|post(?:al|code)|address|(?:sur|first|last|full|given|family|holder)[._-]?name|dob|birth)"
);
pub static STEM: LazyLock<Regex> = LazyLock::new(|| pattern(STEMS));

/// Last words that leave a key's meaning as it is: `secret.value`, `password_confirmation`, `SECRET_KEY_BASE`.
static SUFFIXES: WordList = WordList::new(
    "value val hash base confirm confirmation plain plaintext raw text string str data hex b new old",
);
/// Last words of keys that tell about a secret without holding it.
static ABOUT: WordList = WordList::new(
    "name names type kind count length len size file path dir url uri endpoint host port ref arn \
    version ttl age at in time timeout duration ms seconds expiry expires expiration error exception message \
    reason status result method mode provider service user username enabled policy scope algorithm total usage",
);
/// Last words of keys that hold a secret in one program and a name or a count in the next.
static AMBIGUOUS: WordList = WordList::new(
    "sig signature auth creds sid hmac salt seed pat license licence assertion session sess keys \
    secrets tokens",
);
/// What other keys open: `cache_key`, `feature_flag.key`.
static OTHER_KEYS: WordList = WordList::new(
    "flag cache partition routing idempotency primary foreign sort range object message \
    public label topology group row lock dedup shard duplicate",
);
/// Last words of keys whose values are ids or names, however random they look.
static IDS: WordList = WordList::new(
    "id ids uid uuid guid ulid name trace traceid traceparent span spanid tid md exemplar req request requestid \
    correlation commit revision rev sha digest checksum hash etag fingerprint version build image container \
    containerd containers docker overlay sandbox pod node host hostname instance job namespace cluster deployment volume \
    queue topic table bucket order transaction txn cus ch pi evt",
);

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    Holds(Kind),
    /// Such as `key`, `sig` or `session`: it depends on the value.
    MayHold,
}

/// Keys whose values identify a part of the system, and stay even if they look like something else.
pub fn names_the_system(key: &str) -> bool {
    let key = key.strip_prefix("resource.").unwrap_or(key);
    matches!(
        key,
        "service"
            | "service.name"
            | "service.version"
            | "service.instance.id"
            | "host.name"
            | "trace_id"
            | "span_id"
            | "secretName"
    )
}

pub fn names_an_id(key: &str) -> bool {
    let last =
        words::split(key).filter(|word| !word.starts_with(|first: char| first.is_ascii_digit())).last();
    last.is_some_and(|word| IDS.has(word))
}

/// Judges by the last words, so `card.number` is hidden while `card.type` and `token_count` are not.
pub fn meaning(key: &str) -> Option<Meaning> {
    if !STEM.is_match(key.as_bytes()) {
        return None;
    }
    let mut words: Vec<String> = words::split(key).map(str::to_ascii_lowercase).collect();
    let is_index = |word: &str| word != "4" && word.bytes().all(|byte| byte.is_ascii_digit());
    while words.len() > 1 && words.last().is_some_and(|word| is_index(word) || SUFFIXES.has(word)) {
        words.pop();
    }
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    if let Some(kind) = secret(&words).or_else(|| personal(&words)) {
        return Some(Meaning::Holds(kind));
    }
    match words[..] {
        [.., last] if ABOUT.has(last) => None,
        [.., kind, "key" | "keys"] if OTHER_KEYS.has(kind) => None,
        [.., last] if AMBIGUOUS.has(last) => Some(Meaning::MayHold),
        // Often a credential, but so many services log one that it tells nothing about them.
        [.., "session" | "sess", "id"] | [.., "sessionid"] => Some(Meaning::Holds(VALUE)),
        [.., "auth" | "authorization", "code"] => Some(Meaning::MayHold),
        [.., last] if last.ends_with("key") => Some(Meaning::MayHold),
        _ => {
            // `DB_PASSWORD_REPLICA` is a variable. `token_refresh` could be anything.
            let kind = (1..words.len()).find_map(|end| secret(&words[..end]))?;
            let is_variable = !key.contains(|letter: char| letter.is_ascii_lowercase());
            Some(if is_variable && kind == PASSWORD { Meaning::Holds(kind) } else { Meaning::MayHold })
        }
    }
}

fn secret(words: &[&str]) -> Option<Kind> {
    let ends_with = |word: &str, ends: &str| ends.split(' ').any(|end| word.ends_with(end));
    Some(match *words {
        // Counts and cursors, not credentials.
        [.., "per" | "first" | "page" | "next" | "continuation" | "cancellation" | "unexpected", "token"] => {
            return None;
        }
        [.., "pass" | "pword" | "passcode" | "otp" | "totp" | "mnemonic" | "psk"]
        | [.., "seed", "phrase"] => PASSWORD,
        [.., last]
            if ends_with(last, "password passwords passwd pwd pw passphrase storepass keypass dbpass") =>
        {
            PASSWORD
        }
        [.., "jwt" | "bearer" | "authorization" | "cookie" | "cookies" | "jsessionid" | "phpsessid"]
        | [.., "amz" | "goog", "signature"] => TOKEN,
        [.., last] if last.ends_with("token") => TOKEN,
        [.., "credential" | "credentials"]
        | [
            ..,
            "api" | "secret" | "private" | "access" | "signing" | "encryption" | "app" | "client",
            "key",
        ]
        | [.., "account" | "license" | "master" | "auth" | "ingestion" | "subscription" | "shared", "key"] => {
            KEY
        }
        [.., last] if ends_with(last, "secret apikey secretkey accesskey privatekey") => KEY,
        _ => return None,
    })
}

fn personal(words: &[&str]) -> Option<Kind> {
    let of_card = words.iter().any(|word| matches!(*word, "card" | "creditcard" | "cc"));
    Some(match words {
        [.., "cvv" | "cvc" | "pin"] | [.., "security", "code"] => CARD_CODE,
        [.., "cardnumber" | "pan"] | [.., "card" | "creditcard" | "cc", "number" | "num" | "no"] => CARD,
        [.., "exp" | "expiry" | "expiration", "month" | "year"]
        | [.., "last", "4" | "four"]
        | [.., "last", "4" | "four", "digits"]
        | ["expiry"]
        | ["attribute", "expiry"] => CARD_DETAIL,
        [.., "exp" | "expiry" | "expires" | "expiration"] | [.., "expiry" | "expiration", "date"]
            if of_card =>
        {
            CARD_DETAIL
        }
        [.., "iban"] | [.., "account" | "routing", "number"] => ACCOUNT,
        [.., "ssn" | "passport"]
        | [.., "passport" | "security", "number"]
        | [.., "national" | "tax", "id"] => NATIONAL_ID,
        [.., "email"] | [.., "email", "address"] => EMAIL,
        [.., "phone" | "telephone" | "msisdn"] | [.., "phone" | "mobile", "number"] => PHONE,
        [.., "street" | "zipcode" | "postcode"]
        | [.., "street" | "shipping" | "billing" | "home" | "postal" | "delivery" | "customer", "address"]
        | [.., "address", "line" | "zip"]
        | [.., "zip" | "postal", "code"] => ADDRESS,
        [.., "surname" | "firstname" | "lastname" | "cardholder"]
        | [.., "first" | "last" | "full" | "given" | "family" | "holder" | "cardholder", "name"] => NAME,
        [.., "dob" | "birthday" | "birthdate"] | [.., "birth", "date"] | [.., "of", "birth"] => BIRTH_DATE,
        _ => return None,
    })
}
