//! Case-insensitive search: over raw JSON to find the lines worth parsing, then over their text.

use std::cmp::Reverse;

use regex::{Regex, RegexBuilder, bytes};
use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use crate::{ErrorEntry, StoreError, error::MAX_SEARCH_CHARS};

/// Terms that must all be found, in any order and in any searched field.
pub(crate) struct Search {
    /// Longest first, as that one tends to rule out the most lines.
    terms: Vec<Term>,
}

struct Term {
    raw: bytes::Regex,
    decoded: Regex,
}

impl Search {
    /// `None` if the text has no terms.
    pub(crate) fn new(text: &str) -> Result<Option<Self>, StoreError> {
        if text.chars().nth(MAX_SEARCH_CHARS).is_some() {
            return Err(StoreError::SearchTooLong);
        }
        let mut terms = terms(text);
        terms.sort_by_key(|term| Reverse(term.len()));
        // Every character is escaped, so only its size can make a pattern fail.
        let terms: Option<Vec<_>> = terms.into_iter().map(Term::new).collect();
        let terms = terms.ok_or(StoreError::SearchTooLong)?;
        Ok((!terms.is_empty()).then_some(Self { terms }))
    }

    /// The lines of a block that hold every term in some field, in order.
    pub(crate) fn candidates<'a>(&self, mut block: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let with_first = std::iter::from_fn(move || {
            let hit = self.terms.first()?.raw.find(block)?.start();
            let start = memchr::memrchr(b'\n', &block[..hit]).map_or(0, |at| at + 1);
            let end = memchr::memchr(b'\n', &block[hit..]).map_or(block.len(), |at| hit + at + 1);
            let line = &block[start..end];
            block = &block[end..];
            Some(line)
        });
        with_first.filter(|line| self.terms.iter().skip(1).all(|term| term.raw.is_match(line)))
    }

    pub(crate) fn matches(&self, entry: &ErrorEntry) -> bool {
        let fields = [&entry.message, &entry.source, &entry.traceback];
        self.terms.iter().all(|term| fields.iter().any(|field| term.decoded.is_match(field)))
    }
}

impl Term {
    fn new(text: &str) -> Option<Self> {
        let raw = bytes::Regex::new(&text.chars().map(any_spelling).collect::<String>()).ok()?;
        let decoded =
            RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build().ok()?;
        Some(Self { raw, decoded })
    }
}

/// Each word, and each phrase in double quotes. A quote that is still open runs to the end.
fn terms(text: &str) -> Vec<&str> {
    let mut terms = Vec::new();
    for (index, part) in text.split('"').enumerate() {
        match index % 2 {
            0 => terms.extend(part.split_whitespace()),
            _ => terms.extend(Some(part).filter(|phrase| !phrase.is_empty())),
        }
    }
    terms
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
