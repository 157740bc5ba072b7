//! Values that follow a sensitive key: `password=…`, `"cvv": 123`, `<Token>…`, `--secret …`, `the password is …`.

use super::{
    Finding, MAX_KEY_BYTES,
    field::{Field, JUDGED_BYTES, Link},
    head, is_key_byte, range_of,
    value::{self, Form},
};
use crate::{
    Kind, PASSWORD, VALUE,
    keys::{self, Meaning},
    words,
};

/// The shortest PIN. A smaller number under a password's key is a count.
const MIN_PIN_DIGITS: usize = 4;

pub fn find(text: &str, found: &mut Vec<Finding>) {
    let mut done = 0;
    while let Some(stem) = keys::STEM.find_at(text.as_bytes(), done) {
        let start = stem.start() - key_length(text[..stem.start()].bytes().rev());
        done = stem.end() + key_length(text[stem.end()..].bytes());
        // The `n` of `\n` is not part of the key, nor is a full stop or the start of `->`.
        let start = start + usize::from(start < stem.start() && text[..start].ends_with('\\'));
        let key = text[start..done].trim_end_matches(['-', '.']);
        if let Some(field) = Field::new(&text[..start], key, &text[start + key.len()..])
            && let Some(kind) = judge(&field)
        {
            let range = range_of(text, field.value(text.len()).0);
            done = done.max(range.end);
            found.push((range, kind));
        }
    }
}

fn key_length(bytes: impl Iterator<Item = u8>) -> usize {
    bytes.take(MAX_KEY_BYTES).take_while(is_key_byte).count()
}

/// What the value is, if it must be hidden.
fn judge(field: &Field) -> Option<Kind> {
    let (value, form) = field.value(JUDGED_BYTES);
    if words::is_blank(value) || words::is_failure(value) {
        return None;
    }
    match (field.meaning, field.link) {
        (Meaning::Holds(Kind::Personal(_)), Link::Mention) => None,
        (_, Link::Mention) => mentioned(field, value, form),
        // An image and its tag: `registry/auth:9fceb02`.
        (Meaning::MayHold, _) if field.joint == ":" && field.before.ends_with('/') => None,
        (Meaning::MayHold, _) => words::could_be_secret(value).then_some(VALUE),
        (Meaning::Holds(kind), Link::Colon) if form != Form::Quoted && is_sentence(field, kind, value) => {
            None
        }
        (Meaning::Holds(kind @ Kind::Personal(_)), _) => (form != Form::Group).then_some(kind),
        (Meaning::Holds(kind), _) => assigned(field, kind, value, form),
    }
}

fn assigned(field: &Field, kind: Kind, value: &str, form: Form) -> Option<Kind> {
    if form == Form::Group {
        return Some(VALUE);
    }
    if words::could_be_secret(value) {
        return Some(kind);
    }
    let is_count = words::is_small_number(value) && (kind != PASSWORD || value.len() < MIN_PIN_DIGITS);
    if is_count || value.starts_with('/') {
        return None;
    }
    // A line of code in a stack trace: `password=os.environ["DB_PASSWORD"]`, `token=self.token`.
    let may_be_code = (!value.contains(' ') || value.contains('{')) && keys::STEM.is_match(value.as_bytes());
    // `secret=db-login` may only name one, and `password: hunter` may be a sentence after all.
    let may_be_name = kind != PASSWORD && field.has_plain_key();
    let may_be_prose = field.link == Link::Colon && form == Form::Bare && !value.contains(' ');
    Some(if may_be_code || may_be_name || may_be_prose { VALUE } else { kind })
}

fn mentioned(field: &Field, value: &str, form: Form) -> Option<Kind> {
    let is_in_list = field.before.ends_with(['"', '\'']);
    let is_other_field = form == Form::Bare
        && (is_in_list && field.joint.contains(',') || value.contains('=') && value::begins_field(value));
    if form == Form::Group || is_other_field || words::is_failure_code(value) {
        return None;
    }
    let is_token = words::is_generated(value) && !words::is_uuid(value);
    let Meaning::Holds(kind) = field.meaning else { return is_token.then_some(VALUE) };
    // `('password', '…')` is a pair, but `['password', 'email']` lists fields.
    let is_pair = field.before.ends_with("('")
        && field.rest.get(value.len() + "''".len()..).is_some_and(|after| after.starts_with(')'));
    let is_quoted = form == Form::Quoted && (!is_in_list || is_pair);
    if is_token || is_quoted && kind == PASSWORD && words::could_be_secret(value) {
        return Some(if value.contains('/') { VALUE } else { kind });
    }
    let is_suspect = match kind {
        PASSWORD if is_quoted => true,
        // Kubernetes: `secret "db2login" not found`.
        _ if is_quoted && field.key == "secret" => false,
        _ => words::could_be_secret(value),
    };
    is_suspect.then_some(VALUE)
}

/// Whether what follows the colon goes on with a sentence or a name, and is no value.
fn is_sentence(field: &Field, kind: Kind, value: &str) -> bool {
    let rest = head(field.rest, JUDGED_BYTES);
    let first = value::bare(rest);
    let after = &rest[first.len()..];
    let is_plain = !words::could_be_secret(first);
    let is_error_number = first.starts_with(char::is_uppercase) && !first.contains(char::is_lowercase);
    if words::is_failure_code(first) || (is_plain || is_error_number) && after.starts_with(": ") {
        return true;
    }
    if kind == PASSWORD || matches!(kind, Kind::Personal(_)) {
        return false;
    }
    // `job:api_token:rate5m`, or the `secret:NAME` of an ARN.
    if field.joint == ":"
        && (field.before.ends_with(':') || first.contains(':'))
        && !words::is_generated(first)
    {
        return true;
    }
    let is_lone_word = words::is_word(first) && value == first;
    let second = after.strip_prefix(' ').map(value::bare).unwrap_or_default();
    if !field.has_plain_key() {
        return is_lone_word && words::is_failure(second);
    }
    let is_secret_name = field.key == "secret"
        && first.contains('-')
        && (field.before.ends_with(' ') || words::is_failure(second));
    let is_name = is_plain && (first.contains(['/', '.']) || is_secret_name);
    // The JSON of a reply has keys of its own.
    is_name || rest.starts_with('{') || is_lone_word && (!second.is_empty() || first.ends_with("ed"))
}
