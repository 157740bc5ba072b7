//! Lays out text for a terminal. Whatever goes onto a page is made inert.

use console::Style;

use super::inert;

pub struct Page {
    pub text: String,
    pub width: usize,
}

impl Page {
    /// Wrapped under its first word, and styled last.
    pub fn line(&mut self, lead: &str, lead_style: &Style, text: &str, style: &Style) {
        let indent = " ".repeat(lead.chars().count());
        let text = inert(text);
        let options = textwrap::Options::new(self.width.saturating_sub(indent.len())).break_words(false);
        let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
        for (index, row) in textwrap::wrap(&text, options).into_iter().enumerate() {
            let lead = lead_style.apply_to(if index == 0 { lead } else { &indent });
            self.text += &format!("{lead}{}\n", style.apply_to(row));
        }
    }

    /// Not wrapped, so that it can be copied whole.
    pub fn command(&mut self, command: &str) {
        self.text += &format!("      {}\n", Style::new().cyan().apply_to(inert(command)));
    }

    pub fn title(&mut self, title: &str) {
        self.blank();
        self.line("", &Style::new(), title, &Style::new().bold());
    }

    pub fn fact(&mut self, name: &str, text: &str) {
        self.line(&format!("  {name:<9}"), &Style::new().dim(), text, &Style::new());
    }

    pub fn list(&mut self, title: &str, mark: &str, style: Style, items: impl IntoIterator<Item = String>) {
        for (index, item) in items.into_iter().enumerate() {
            if index == 0 {
                self.title(title);
            }
            self.line(&format!("  {mark} "), &style, &item, &Style::new());
        }
    }

    pub fn blank(&mut self) {
        self.text.push('\n');
    }
}
