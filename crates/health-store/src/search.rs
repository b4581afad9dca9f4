//! Case-insensitive search: over raw JSON to find the lines worth parsing, then over their text.

use regex::{Regex, RegexBuilder, bytes};
use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use crate::{ErrorEntry, StoreError};

pub(crate) const MAX_CHARS: usize = 1_000;

pub(crate) struct Search {
    raw: bytes::Regex,
    decoded: Regex,
}

impl Search {
    pub(crate) fn new(text: &str) -> Result<Self, StoreError> {
        if text.chars().nth(MAX_CHARS).is_some() {
            return Err(StoreError::SearchTooLong);
        }
        let raw = bytes::Regex::new(&text.chars().map(any_spelling).collect::<String>());
        let decoded = RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build();
        // Every character is escaped, so only its size can make a pattern fail.
        let (raw, decoded) = raw.ok().zip(decoded.ok()).ok_or(StoreError::SearchTooLong)?;
        Ok(Self { raw, decoded })
    }

    /// The lines of a block that hold the text in any field, in order.
    pub(crate) fn candidates<'a>(&self, mut block: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        std::iter::from_fn(move || {
            let hit = self.raw.find(block)?.start();
            let start = memchr::memrchr(b'\n', &block[..hit]).map_or(0, |at| at + 1);
            let end = memchr::memchr(b'\n', &block[hit..]).map_or(block.len(), |at| hit + at + 1);
            let line = &block[start..end];
            block = &block[end..];
            Some(line)
        })
    }

    pub(crate) fn matches(&self, entry: &ErrorEntry) -> bool {
        [&entry.message, &entry.source, &entry.traceback].iter().any(|t| self.decoded.is_match(t))
    }
}

/// A pattern for every way in which a JSON string can hold this character, in any case.
fn any_spelling(c: char) -> String {
    let mut cases = ClassUnicode::new([ClassUnicodeRange::new(c, c)]);
    cases.case_fold_simple();
    let mut spellings = Vec::new();
    for case in cases.iter().flat_map(|range| range.start()..=range.end()) {
        if case >= ' ' && !matches!(case, '"' | '\\') {
            spellings.push(format!(r"\x{{{:x}}}", u32::from(case)));
        }
        let escape = |unit: &u16| format!(r"\\u(?i-u:{unit:04x})");
        spellings.push(case.encode_utf16(&mut [0; 2]).iter().map(escape).collect());
    }
    let short = match c {
        '"' => Some(r#"\\""#),
        '\\' => Some(r"\\\\"),
        '/' => Some(r"\\/"),
        '\n' => Some(r"\\n"),
        '\r' => Some(r"\\r"),
        '\t' => Some(r"\\t"),
        '\x08' => Some(r"\\b"),
        '\x0c' => Some(r"\\f"),
        _ => None,
    };
    spellings.extend(short.map(String::from));
    format!("(?:{})", spellings.join("|"))
}
