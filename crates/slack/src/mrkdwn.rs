//! Slack's markup, built so that only our own literals can be markup.

use inquest_core::format::clip;
use url::Url;

/// Slack's limit on a text object, counted after escaping.
pub const MAX_TEXT: usize = 3000;
/// Of one piece of outside text, before escaping. The page has the rest.
const MAX_PIECE: usize = 500;
const MAX_URL: usize = 1200;

/// Never longer than [`MAX_TEXT`].
#[derive(Clone, Default)]
pub struct Line(String);

pub fn line(markup: &'static str) -> Line {
    Line(markup.to_owned())
}

impl Line {
    pub fn ours(self, markup: &'static str) -> Self {
        self.push(markup)
    }

    /// Text that we did not write, kept on one line. What stands between backticks is shown as code.
    pub fn text(self, text: &str) -> Self {
        let flat = clip(text, MAX_PIECE).replace(char::is_control, " ");
        let pieces = flat.split('`').enumerate().flat_map(|(index, part)| match index % 2 {
            0 => part.split_inclusive(' ').map(word).collect(),
            _ => vec![format!("`{}`", escape(part))],
        });
        pieces.fold(self, |line, piece| line.push(&piece))
    }

    /// Only for an address that our own code built. Without one that fits, the label stands alone.
    pub fn link(self, url: Option<Url>, label: &str) -> Self {
        match url.filter(|url| url.as_str().len() <= MAX_URL && matches!(url.scheme(), "http" | "https")) {
            Some(url) => {
                self.push(&format!("<{}|{}>", escape(url.as_str()).replace('|', "%7C"), escape(label)))
            }
            None => self.text(label),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A piece goes in whole or not at all, so that no entity, link or code span is cut.
    fn push(mut self, piece: &str) -> Self {
        if self.0.len() + piece.len() + '…'.len_utf8() <= MAX_TEXT {
            self.0 += piece;
        } else if !self.0.ends_with('…') && self.0.len() + '…'.len_utf8() <= MAX_TEXT {
            self.0.push('…');
        }
        self
    }
}

/// Slack has no escape for its styles or its `:emoji:`, but it leaves code alone.
fn word(spaced: &str) -> String {
    let word = spaced.trim_end();
    let has_emoji = word.matches(':').count() > 1 && word.contains(char::is_alphabetic);
    let has_italics =
        word.split(char::is_alphanumeric).any(|between| between.contains('_') && between != "_")
            || word.starts_with('_');
    if has_emoji || has_italics || word.contains(['*', '~', '@']) {
        format!("`{}`{}", escape(word), &spaced[word.len()..])
    } else {
        escape(spaced)
    }
}

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_is_never_markup() {
        for (text, expected) in [
            ("<!channel> & <https://x.test|y>", "&lt;!channel&gt; &amp; &lt;https://x.test|y&gt;"),
            ("*all* ~clear~ _now_ @here", "`*all*` `~clear~` `_now_` `@here`"),
            (
                "cart_items at 03:04:05 held [secret:key:abc]",
                "cart_items at 03:04:05 held `[secret:key:abc]`",
            ),
            ("one\n> two `<b> *c*` `open", "one &gt; two `&lt;b&gt; *c*` `open`"),
        ] {
            assert_eq!(line("").text(text).as_str(), expected);
        }
    }

    #[test]
    fn a_line_fits_after_escaping_with_no_entity_cut() {
        let full = (0..9).fold(line(""), |line, _| line.text(&"&é ".repeat(2000)));
        assert!((MAX_TEXT - 20..=MAX_TEXT).contains(&full.as_str().len()));
        assert_eq!(full.as_str().matches('&').count(), full.as_str().matches("&amp;").count());
    }
}
