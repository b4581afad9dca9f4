//! Makes outside text safe to show: it cannot forge a line, move a cursor or run on for ever.

use std::borrow::Cow;

use crate::Redactor;
pub use crate::{environment::shell_word, printable::printable};

/// [`printable`] text on one line.
pub fn one_line(text: &str) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.trim().into();
    }
    let clean = printable(text);
    let parts = clean.split(['\n', '\t']).map(str::trim).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join(" ")
}

/// At most `max` characters from the start, the last being `…` if any were cut.
pub fn truncate(text: &str, max: usize) -> Cow<'_, str> {
    if text.chars().nth(max).is_none() {
        return text.into();
    }
    text.chars().take(max.saturating_sub(1)).chain(['…']).take(max).collect()
}

/// Outside text as one redacted line of at most `max` characters.
///
/// The text is redacted again after flattening, because removing an escape code can rejoin a
/// secret. It is truncated last, because half a secret would not be recognised.
pub fn safe_line(outside: &str, max: usize, redactor: &Redactor) -> String {
    let flat = one_line(&redactor.redact(outside));
    truncate(&redactor.redact(&flat), max).into_owned()
}

/// As [`safe_line`], but it keeps its lines and its length.
pub fn safe_text(outside: &str, redactor: &Redactor) -> String {
    redactor.redact(&printable(&redactor.redact(outside))).into_owned()
}

/// A serde error's message, without the position and the advice meant for programmers.
pub fn syntax_reason(error: &impl ToString) -> String {
    let message = error.to_string();
    let end = [" at line ", "; use "].iter().filter_map(|mark| message.find(mark)).min();
    message[..end.unwrap_or(message.len())].into()
}

/// The line, counted from 1, that holds the byte at `offset`.
pub fn line_of(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// An error and its causes, joined by colons.
pub fn error_chain(error: &(dyn std::error::Error + 'static)) -> String {
    let mut chain = error.to_string();
    for cause in std::iter::successors(error.source(), |error| error.source()) {
        let cause = cause.to_string();
        if !chain.contains(&cause) {
            chain = format!("{chain}: {cause}");
        }
    }
    chain
}

/// `1 tool`, `2 tools`: for nouns whose plural ends in a plain s.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_line_breaks_do_not_survive() {
        assert_eq!(one_line("\x1b[31mred\x1b[0m\r\n- [OK]\u{2028}x\x07\u{202e}"), "red - [OK] x");
        assert_eq!(printable("a\r\n\tb\rc"), "a\n\tb\nc");
    }

    #[test]
    fn truncation_counts_characters() {
        assert_eq!(truncate("ééé", 3), "ééé");
        assert_eq!(truncate("éééé", 3), "éé…");
        assert_eq!(truncate("a", 0), "");
    }
}
