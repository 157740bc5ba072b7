//! What a piece of text looks like: a word, the report of a failure, or something generated.

use std::sync::OnceLock;

use foldhash::HashSet;

/// For each letter from `a` to `z`, the letters that often follow it in English and in code. These are under
/// half of all pairs, and 98% of the pairs in this project's own words.
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxy",
    "aeilorsuy",
    "acehiklorstuy",
    "adegilorsuy",
    "abcdefghilmnopqrstuvwxy",
    "aefilorstuy",
    "aeghilnorsu",
    "abeiortu",
    "abcdefgklmnoprstvxz",
    "eou",
    "eilns",
    "adefilopstuvy",
    "abeilmopsu",
    "abcdefghiklmnoprstuvy",
    "abcdefgiklmnoprstuvwxy",
    "adehiloprstu",
    "lu",
    "abcdefgiklmnoprstuvy",
    "acehiklmopqstuwy",
    "acdehiloprstuwy",
    "abcdefgilmnprst",
    "aeio",
    "aehilnors",
    "aceipt",
    "eimopst",
    "aei",
];

/// Random letters and digits have 55 to 75% odd pairs, and names in code seldom over 30%.
const RANDOM_ODD_SHARE: f32 = 0.37;
/// Shorter text has too few pairs to judge by.
const MIN_GENERATED: usize = 8;
/// The shortest password that systems commonly allow.
const MIN_PASSWORD: usize = 6;
/// Longer than the hash in a pod's name.
pub const MIN_TOKEN: usize = 16;

/// Words that begin or continue the report of a failure, as in `checking password: connection refused`.
static FAILURE_WORDS: WordList = WordList::new(
    "absent access after argument authentication bad blank called cannot cant command \
    connection context could deadline denied dial does empty eof err error exceeded exception expired failed \
    failure fault field flag forbidden get has http i/o illegal incorrect internal invalid is malformed mismatch missing \
    must no not ok open option or permission post present read refused rejected required requires revoked rpc \
    set sqlstate status success the throttled throttling timed timeout too unable unauthenticated unauthorized unavailable undefined \
    unexpected unknown unset unsupported valid was wrong",
);

/// Values that say that there is none, or that it was hidden before it reached us.
static BLANK_WORDS: WordList = WordList::new(
    "true false yes null nil none undefined optional.empty filtered hidden masked \
    scrubbed sensitive protected %s %v bearer basic",
);

/// Names with digits in them that are often said of passwords and tokens.
const METHODS: &[&str] = &["argon", "base", "http", "oauth", "pbkdf", "pkcs", "sha", "tls", "utf", "v"];

/// Lower-case words, written with spaces between them.
pub struct WordList {
    text: &'static str,
    words: OnceLock<HashSet<&'static [u8]>>,
}

impl WordList {
    /// No word in a list is longer.
    const MAX_BYTES: usize = 24;

    pub const fn new(text: &'static str) -> Self {
        Self { text, words: OnceLock::new() }
    }

    /// In any case.
    pub fn has(&self, word: &str) -> bool {
        let mut buffer = [0; Self::MAX_BYTES];
        let Some(lower) = buffer.get_mut(..word.len()) else { return false };
        lower.copy_from_slice(word.as_bytes());
        lower.make_ascii_lowercase();
        self.words.get_or_init(|| self.text.split(' ').map(str::as_bytes).collect()).contains(&*lower)
    }
}

/// Splits `X-Api-Key`, `creditCardNumber`, `DBPassword` and `cvv2` alike.
pub fn split(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|next: char| !next.is_ascii_alphanumeric());
        let bytes = rest.as_bytes();
        let ends_at = |at: &usize| {
            let (previous, next) = (bytes[at - 1], bytes[*at]);
            let begins_word =
                !previous.is_ascii_uppercase() || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            !next.is_ascii_alphanumeric()
                || previous.is_ascii_digit() != next.is_ascii_digit()
                || next.is_ascii_uppercase() && begins_word
        };
        let word;
        (word, rest) = rest.split_at((1..bytes.len()).find(ends_at).unwrap_or(bytes.len()));
        (!word.is_empty()).then_some(word)
    })
}

/// Whether a value is absent, already hidden, or only refers to one, as `$1` and `${TOKEN}` do.
pub fn is_blank(value: &str) -> bool {
    let word = value.trim_matches(['[', ']', '<', '>', '(', ')']);
    let is_reference = word.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '('])
            || name.parse::<u8>().is_ok()
            || name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'_'))
    });
    is_reference
        || word.starts_with("{{")
        || value.starts_with('<') && is_word(word)
        || word.chars().all(|character| matches!(character, '*' | '?' | 'x' | 'X' | '-' | ' '))
        || BLANK_WORDS.has(word)
        || split(word).take(3).any(|part| part.eq_ignore_ascii_case("redacted"))
}

/// One word of a sentence.
pub fn is_word(text: &str) -> bool {
    let mut letters = text.bytes();
    letters.next().is_some_and(|first| first.is_ascii_alphabetic())
        && letters.all(|letter| letter.is_ascii_lowercase())
        && !is_generated(text)
}

/// A port, a status code or a count.
pub fn is_small_number(text: &str) -> bool {
    text.parse::<u16>().is_ok()
}

/// A word such as `expired`, or the class of an exception.
pub fn is_failure(text: &str) -> bool {
    FAILURE_WORDS.has(text) || (text.ends_with("Exception") || text.ends_with("Error")) && !is_generated(text)
}

/// As [`is_failure`], or a code such as `invalid_grant`, `NoSuchKey` or `ECONNRESET`.
pub fn is_failure_code(text: &str) -> bool {
    let text = text.split('[').next().unwrap_or(text);
    let is_constant = text.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    let is_errno = text.starts_with('E') && is_constant && !text.contains(char::is_numeric);
    let is_code = is_constant || text.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_.".contains(&byte));
    is_failure(text) || is_errno || is_code && split(text).any(is_failure) && !is_generated(text)
}

pub fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn has_both_cases_and_digits(text: &str) -> bool {
    [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit]
        .iter()
        .all(|is| text.as_bytes().iter().any(is))
}

pub fn is_uuid(text: &str) -> bool {
    const SHAPE: &str = "00000000-0000-0000-0000-000000000000";
    let fits = |(shape, byte): (u8, u8)| if shape == b'-' { byte == b'-' } else { byte.is_ascii_hexdigit() };
    text.len() == SHAPE.len() && SHAPE.bytes().zip(text.bytes()).all(fits)
}

/// Whether so many neighbouring characters would be odd in a name that the text is more likely random.
pub fn is_random(text: &str) -> bool {
    let bytes = text.as_bytes();
    let (mut odd, mut pairs) = (0.0, 0.0);
    for at in 1..bytes.len() {
        odd += match bytes[at - 1..] {
            [first, second, ..] if !first.is_ascii_alphanumeric() || !second.is_ascii_alphanumeric() => {
                continue;
            }
            [b'0'..=b'9', b'0'..=b'9', ..] => 0.0,
            [b'0'..=b'9', ..] | [_, b'0'..=b'9', ..] => 1.0,
            // It may be the next word of a name in camel case.
            [b'a'..=b'z', b'A'..=b'Z', b'a'..=b'z', b'a'..=b'z', ..] => 0.5,
            [b'a'..=b'z', b'A'..=b'Z', ..] => 1.0,
            _ => f32::from(!often_follows(bytes[at - 1], bytes[at])),
        };
        pairs += 1.0;
    }
    odd > pairs * RANDOM_ODD_SHARE
}

fn often_follows(letter: u8, next: u8) -> bool {
    FOLLOWERS[usize::from(letter.to_ascii_lowercase() - b'a')]
        .bytes()
        .any(|often| often == next.to_ascii_lowercase())
}

/// The runs of letters and digits that could be a secret. In the name of a pod or a host, only a long one.
fn candidates(text: &str, min_length: usize) -> impl Iterator<Item = &str> {
    let begins_with_word = text.split_once('-').is_some_and(|(first, _)| !first.contains(char::is_numeric));
    let is_resource_name =
        text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.' | b'/' | b':'))
            && (begins_with_word || text.matches('.').count() >= 2);
    let min_length = if is_resource_name { MIN_TOKEN } else { min_length };
    text.split(|next: char| !next.is_ascii_alphanumeric()).filter(move |run| run.len() >= min_length)
}

fn mixes_letters_and_digits(run: &str) -> bool {
    let digits = run.bytes().filter(u8::is_ascii_digit).count();
    digits > 0 && digits < run.len()
}

/// Whether a part of the text seems made by a machine.
pub fn is_generated(text: &str) -> bool {
    candidates(text, MIN_GENERATED).any(|run| is_random(run) || is_hex(run) && mixes_letters_and_digits(run))
}

/// As [`is_generated`], or what a person would choose as a password. Only for text that a key makes suspect.
pub fn could_be_secret(text: &str) -> bool {
    let is_chosen = |run: &str| {
        let is_measure = run.trim_start_matches(|next: char| next.is_ascii_digit()).len() <= "ms".len();
        let is_method = split(run)
            .next()
            .is_some_and(|name| METHODS.iter().any(|method| method.eq_ignore_ascii_case(name)));
        mixes_letters_and_digits(run) && !is_measure && !is_method
    };
    let has_symbol = text.trim_end_matches('!').contains(['!', '#', '$', '^', '@']);
    is_generated(text)
        || candidates(text, MIN_PASSWORD).any(is_chosen)
        || has_symbol && text.len() >= MIN_PASSWORD
}
