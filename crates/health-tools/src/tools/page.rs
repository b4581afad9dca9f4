//! Builds the text of an answer, within a size limit.

use health_core::support::text::truncate;

const MAX_CHARS: usize = 9_000;
/// Kept free for the line that counts what was left out, and for the closing lines.
const RESERVE: usize = 500;

pub(super) struct Page {
    text: String,
    length: usize,
    left_out: usize,
}

impl Page {
    pub(super) fn new(heading: String) -> Self {
        Self { length: heading.chars().count(), text: heading, left_out: 0 }
    }

    /// Adds an item whole, or else counts it and all that follow as left out.
    pub(super) fn add(&mut self, item: &str) {
        let item = truncate(item, MAX_CHARS / 2);
        let length = self.length + 1 + item.chars().count();
        if self.left_out > 0 || length + RESERVE > MAX_CHARS {
            self.left_out += 1;
        } else {
            self.length = length;
            self.text.push('\n');
            self.text += &item;
        }
    }

    pub(super) fn finish(mut self, closing: &[String]) -> String {
        if self.left_out > 0 {
            self.text += &format!("\n\n({} more not shown)", self.left_out);
        }
        if !closing.is_empty() {
            self.text += &format!("\n\n{}", closing.join("\n"));
        }
        self.text
    }
}
