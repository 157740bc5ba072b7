//! What a key's name says about its value.

use crate::{ACCOUNT, CARD, CARD_CODE, EMAIL, KEY, Kind, NATIONAL_ID, PASSWORD, PHONE, TOKEN};

const CARD_DETAIL: Kind = Kind::Personal("card_detail");
const ADDRESS: Kind = Kind::Personal("address");
const NAME: Kind = Kind::Personal("name");
const BIRTH_DATE: Kind = Kind::Personal("birth_date");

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
    )
}

/// Judges by the last words, so `card.number` is hidden while `card.type` and `token_count` are not.
pub fn kind(key: &str) -> Option<Kind> {
    let mut words = words(key);
    // `address.line1`, `header.authorization.0` and `secret.value` mean what they mean without the last word.
    while words.len() > 1
        && words.last().is_some_and(|word| {
            word.bytes().all(|byte| byte.is_ascii_digit()) && word != "4" || word == "value" || word == "hash"
        })
    {
        words.pop();
    }
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let of_card = words.iter().any(|word| matches!(*word, "card" | "creditcard" | "cc"));
    Some(match words.as_slice() {
        // Counts and cursors, not credentials.
        [.., "per" | "first" | "page" | "next" | "continuation" | "cancellation" | "unexpected", "token"] => {
            return None;
        }
        [.., "pwd" | "passphrase" | "passcode" | "otp"] | [.., "db" | "user" | "smtp", "pass"] => PASSWORD,
        [.., last] if last.ends_with("password") || last.ends_with("passwd") => PASSWORD,
        [.., "token" | "accesstoken" | "authtoken" | "jwt" | "authorization" | "cookie" | "jsessionid"]
        | [.., "amz" | "goog", "signature"] => TOKEN,
        [.., "secret" | "apikey" | "credential" | "credentials"]
        | [.., "api" | "secret" | "private" | "access" | "signing" | "encryption", "key"]
        | [.., "account" | "license" | "master" | "auth" | "ingestion" | "subscription", "key"] => KEY,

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

/// Splits `X-Api-Key`, `creditCardNumber` and `cvv2` alike, into lowercase words.
fn words(key: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut previous = ' ';
    for character in key.chars() {
        if character.is_ascii_alphanumeric() {
            let continues = previous.is_ascii_alphanumeric()
                && previous.is_ascii_digit() == character.is_ascii_digit()
                && !(previous.is_ascii_lowercase() && character.is_ascii_uppercase());
            match words.last_mut() {
                Some(word) if continues => word.push(character.to_ascii_lowercase()),
                _ => words.push(character.to_ascii_lowercase().into()),
            }
        }
        previous = character;
    }
    words
}
