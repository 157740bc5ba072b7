//! What stays the same between log lines, or span names, that one statement of code wrote.

/// Later words are mostly data: payloads, stack frames, lists.
const MAX_WORDS: usize = 12;
const VARIABLE: &str = "<*>";

/// The first words of the first line, with values masked. Like Drain (He et al., 2017), it takes a word
/// with a digit to be a value and trusts the start of a line most; unlike it, it needs no state, so the
/// order of the records cannot change the result.
pub fn template(line: &str) -> String {
    let mut rest = line.trim_start().lines().next().unwrap_or_default();
    let mut template = String::new();
    let mut words = 0;
    while let Some(first) = rest.chars().next() {
        if words == MAX_WORDS {
            return template.trim_end().to_owned() + "…";
        }
        let (length, kept) = match placeholder(rest) {
            Some((length, kind)) => (length, kind),
            None if is_word(first) => {
                let length = rest.find(|next| !is_word(next)).unwrap_or(rest.len());
                let is_value = template.ends_with('=') || has_value(&rest[..length]);
                (length, if is_value { VARIABLE } else { &rest[..length] })
            }
            None => (first.len_utf8(), &rest[..first.len_utf8()]),
        };
        template.push_str(kept);
        if first == '[' && length > 1 {
            template.push(']');
        }
        words += usize::from(is_word(first));
        rest = &rest[length..];
    }
    template
}

/// The kind of the first secret that redaction found in the line.
pub fn secret_kind(line: &str) -> Option<&str> {
    line.split_once("[secret:")?.1.split(':').next()
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-' | '.' | '#')
}

/// A digit makes a word a value, unless it is a name with a number or two in it (`v1`, `Parser.java#12`).
fn has_value(word: &str) -> bool {
    let name = word.split('#').next().unwrap_or(word);
    let digits = name.bytes().filter(u8::is_ascii_digit).count();
    name.is_empty() || digits > 1 || name.starts_with(|first: char| first.is_ascii_digit())
}

/// A redaction placeholder's length, and the part of it that is the same for every value.
fn placeholder(text: &str) -> Option<(usize, &str)> {
    if !["[secret:", "[personal:", "[hidden:"].iter().any(|start| text.starts_with(start)) {
        return None;
    }
    let end = text.find(']')?;
    Some((end + 1, &text[..text[..end].rfind(':')?]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_masked_and_names_stay() {
        for (line, expected) in [
            ("order 8812 failed after 35ms", "order <*> failed after <*>"),
            ("GET /api/v1/items/66VCHSJNUP", "GET /api/v1/items/<*>"),
            ("login user=ana key [secret:aws_key:qwhd]", "login user=<*> key [secret:aws_key]"),
            ("Parser#120 gave up\n  at frame 1", "Parser#120 gave up"),
        ] {
            assert_eq!(template(line), expected);
        }
    }
}
