//! Redaction of an alert rule's expression. Only its strings and comments can hold a secret, and it must still parse.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::{Redactor, VALUE, records::Rule};

static STRING_OR_COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    let string = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`"#;
    Regex::new(&format!(r"(?-u:(?<label>\w+)\s*(?<test>=~|!~|!=|=)\s*)?(?<string>{string})|#.*"))
        .expect("the pattern is fixed")
});

impl Redactor {
    pub(crate) fn expression(&self, expression: &mut String) {
        let redacted = STRING_OR_COMMENT.replace_all(expression, |found: &Captures| {
            let Some(string) = found.name("string").map(|string| string.as_str()) else {
                return self.text(&found[0]);
            };
            let (quote, inside) = (&string[..1], &string[1..string.len() - 1]);
            let rule = found.name("label").map_or(Rule::Inspect, |label| Rule::of(label.as_str()));
            let Some(mut hidden) = self.hidden_text(rule, inside) else { return found[0].to_owned() };
            // A placeholder could take half of an escape with it, or one of a regular expression's brackets.
            let is_literal = found.name("test").is_some_and(|test| !test.as_str().ends_with('~'));
            if !is_literal || inside.contains('\\') {
                hidden = self.placeholder(VALUE, inside.into());
            }
            format!("{}{quote}{hidden}{quote}", &found[0][..found[0].len() - string.len()])
        });
        *expression = redacted.into_owned();
    }
}
