//! Passwords that only their place gives away: in a command line, or in a protocol's login command.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{
    Finding, head, range_of,
    value::{self, Form},
};
use crate::{
    PASSWORD, VALUE, pattern,
    words::{self, WordList},
};

pub const OPTION_HINT: &str = concat!(
    r#"[ "'](?:-[pPakwcAXSU]|-[a-zA-Z]*u|--user|--proxy|--auth)|--password-stdin|(?:ht|ch)passwd|vault login|SecureString"#,
    r"|rabbitmqctl|machine |(?i:requirepass|masterauth|setuser|identified by)"
);
pub const LOGIN_HINT: &str = r#"(?:\b|\\n)(?:AUTH2?|PASS|LOGIN)\b|(?:^|["'`\[]|: )[Aa]uth\b"#;

/// An argument is read this far, so that text full of options takes linear time.
const MAX_ARGUMENT_BYTES: usize = 512;
/// What comes between two arguments, in a shell or in a list of strings.
const GAP: &str = r#"(?:\\*["'`],? ?|[ =]+)"#;

/// What comes just before a password. `…` stands for other arguments, and `_` for the gap.
const BEFORE_PASSWORD: &[&str] = &[
    r"(?:mysql\w*|mariadb[\w-]*|7za?|unrar)…-p",
    r"(?:redis|valkey|keydb)-(?:cli|benchmark)…-a_",
    r"(?:sshpass|mongo(?:sh|dump|restore|export|import)?|cqlsh|login)…-p_",
    r"(?:sqlcmd|bcp|mosquitto.[ps]ub|ipmitool|zip|unzip)…-P_",
    r"ldap[a-z]+…-w_",
    r"snmp[a-z]+…-[cAX]_",
    r"openssl…-k_",
    r"htpasswd -\w*b\w* \S+ \S+ ",
    r"rabbitmqctl (?:add|change|authenticate)\w+ \S+ ",
    r"vault login |ConvertTo-SecureString (?:-String )?",
    r"machine \S+\s+login \S+\s+password ",
    r"(?i:requirepass|masterauth)_",
    r"(?i:identified by) ",
    r"(?i:setuser)…>",
];

pub fn options(text: &str, found: &mut Vec<Finding>) {
    static KNOWN: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let expanded = |command: &&str| command.replace('…', r#"\b[^\n]*?[ "']"#).replace('_', GAP);
        BEFORE_PASSWORD.iter().map(expanded).map(|command| pattern(&format!(r"\b{command}"))).collect()
    });
    static PIPED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"\becho (?:-n )?["']?([^\n|]+?)["']? ?\| ?(?:[^\n|]*--password-stdin|sudo -S|chpasswd)"#)
    });
    static USER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r#"[ "'](?:--(?:proxy-)?user|--auth|-[Ua]|-[a-zA-Z]{{0,3}}?u){GAP}?"#))
    });
    static OTHER: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r#"[ "']-[pPwa]{GAP}"#)));

    let after = |pattern: &'static Regex| {
        pattern.find_iter(text.as_bytes()).map(|option| argument(&text[option.end()..]).0)
    };
    let is_password = |value: &&str| {
        !(words::is_blank(value)
            || words::is_failure(value)
            || words::is_small_number(value)
            || value.starts_with(['-', '/']))
    };
    let logins = after(&USER).filter_map(|login| Some(login.split_once([':', '%', ','])?.1));
    let piped = PIPED.captures_iter(text.as_bytes()).filter_map(|groups| Some(&text[groups.get(1)?.range()]));
    let passwords = KNOWN.iter().flat_map(after).chain(logins).chain(piped).filter(is_password);
    found.extend(passwords.map(|password| (range_of(text, password), PASSWORD)));
    let suspects = after(&OTHER).filter(is_password).filter(|value| words::could_be_secret(value));
    found.extend(suspects.map(|value| (range_of(text, value), VALUE)));
}

fn argument(text: &str) -> (&str, Form) {
    value::read(head(text, MAX_ARGUMENT_BYTES))
}

/// Redis, SMTP, IMAP, POP and FTP. The same words begin sentences: `AUTH failed for ann`.
pub fn logins(text: &str, found: &mut Vec<Finding>) {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(LOGIN_HINT));
    /// Redis's default user, and the mechanisms of SASL.
    static BEFORE_SECRET: WordList = WordList::new("default plain login xoauth2 cram-md5");
    for command in COMMAND.find_iter(text.as_bytes()) {
        let arguments = arguments(&text[command.end()..]);
        let is_auth = text[command.range()].contains("AUTH")
            || ["', args", "\" \""].iter().any(|gap| text[command.end()..].starts_with(gap));
        let certain = match arguments[..] {
            [first, password, ..] if BEFORE_SECRET.has(first) || text[command.range()].ends_with("AUTH2") => {
                Some(password)
            }
            [password] | [_, password] if is_auth => Some(password),
            [password] if text[command.range()].ends_with("PASS") && words::is_word(password) => {
                Some(password)
            }
            _ => None,
        };
        for &value in
            arguments.iter().take(2).filter(|value| !words::is_blank(value) && !BEFORE_SECRET.has(value))
        {
            let is_certain = certain.is_some_and(|password| std::ptr::eq(password, value));
            match (is_certain, words::could_be_secret(value) && !value::begins_field(value)) {
                (true, true) => found.push((range_of(text, value), PASSWORD)),
                (true, false) | (false, true) => found.push((range_of(text, value), VALUE)),
                (false, false) => {}
            }
        }
    }
}

/// Up to three, which is one more than a login has. A word such as `failed` ends them.
fn arguments(mut text: &str) -> Vec<&str> {
    // ioredis prints `args: [`. Redis's own form has each argument's length.
    static NEXT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"^(?:\\*["'`]?(?:, args: \[ ?|, ?| )|(?:\r\n|\\r\\n)\$\d+(?:\r\n|\\r\\n))"#)
    });
    let mut arguments = Vec::new();
    while arguments.len() < 3
        && let Some(gap) = NEXT.find(text.as_bytes())
    {
        let (value, form) = argument(&text[gap.end()..]);
        if value.is_empty() || form == Form::Group || words::is_failure_code(value) || value == "SETNAME" {
            break;
        }
        arguments.push(value);
        text = &text[range_of(text, value).end..];
    }
    arguments
}
