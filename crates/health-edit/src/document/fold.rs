//! Replaces the parts of a JSON text that an edit does not need with placeholders.
//!
//! Claude Code keeps years of history beside its servers, and a syntax tree takes twenty times the
//! size of its text. That history may also hold half of a surrogate pair, which JavaScript takes
//! and a Rust string cannot hold.

use std::{borrow::Cow, ops::Range};

use health_core::support::text::line_of;
use jsonc_parser::{ParseOptions, Scanner, ScannerOptions, parse_to_serde_value, tokens::Token};
use serde::de::IgnoredAny;

use super::{Refusal, json};

/// A placeholder is a number between two of these, in a string. Valid JSON never contains one.
const MARK: char = '\0';

/// The text with its placeholders, and what each stands for.
pub(super) fn fold<'a>(
    text: &'a str,
    options: &ParseOptions,
    focus: &[&[&str]],
) -> Result<(String, Vec<&'a str>), Refusal> {
    if let Some(at) = text.find(MARK) {
        let reason = "it holds a NUL byte".into();
        return Err(Refusal::Syntax { line: Some(line_of(text, at)), reason });
    }
    // The same syntax at the same offsets, with no surrogates.
    let scannable = [r"\ud", r"\uD"].into_iter().fold(Cow::from(text), |text, escape| {
        if text.contains(escape) { text.replace(escape, r"\u0").into() } else { text }
    });
    parse_to_serde_value::<IgnoredAny>(&scannable, options).map_err(json::refusal)?;

    let scanner = Scanner::new(&scannable, &ScannerOptions::default());
    let mut folder = Folder { text, scanner, ranges: Vec::new() };
    match folder.next() {
        Some(Token::OpenBrace) => folder.object(focus),
        first => folder.skip(first),
    }
    let (mut short, mut done) = (String::new(), 0);
    for (number, range) in folder.ranges.iter().enumerate() {
        short += &format!("{}\"{MARK}{number}{MARK}\"", &text[done..range.start]);
        done = range.end;
    }
    Ok((short + &text[done..], folder.ranges.into_iter().map(|range| &text[range]).collect()))
}

/// Yields the pieces of the text with its placeholders restored.
pub(super) fn unfold<'a>(short: &'a str, folded: &[&'a str]) -> impl Iterator<Item = &'a str> {
    let marks = if folded.is_empty() { 0 } else { short.matches(MARK).count() };
    short.splitn(marks + 1, MARK).enumerate().map(move |(index, part)| {
        if index % 2 == 1 {
            return part.parse().ok().and_then(|at: usize| folded.get(at)).copied().unwrap_or(part);
        }
        let part = part.strip_prefix('"').filter(|_| index > 0).unwrap_or(part);
        part.strip_suffix('"').filter(|_| index < marks).unwrap_or(part)
    })
}

/// Walks a text that is known to be valid.
struct Folder<'a> {
    text: &'a str,
    scanner: Scanner<'a>,
    ranges: Vec<Range<usize>>,
}

impl<'a> Folder<'a> {
    /// The next token other than a comment. A string that Rust cannot hold becomes a placeholder.
    fn next(&mut self) -> Option<Token<'a>> {
        let token = std::iter::from_fn(|| self.scanner.scan().ok().flatten())
            .find(|token| !matches!(token, Token::CommentLine(_) | Token::CommentBlock(_)))?;
        // Only a string with escapes is owned.
        if !matches!(token, Token::String(Cow::Owned(_))) {
            return Some(token);
        }
        let range = self.scanner.token_start()..self.scanner.token_end();
        let real = Scanner::new(&self.text[range.clone()], &ScannerOptions::default()).scan();
        real.unwrap_or_else(|_| {
            self.ranges.push(range);
            Some(token)
        })
    }

    /// Reads on from an object's opening brace.
    fn object(&mut self, focus: &[&[&str]]) {
        if focus.iter().any(|path| path.is_empty()) {
            return self.skip(Some(Token::OpenBrace));
        }
        while let Some(key) = self.next().filter(|token| *token != Token::CloseBrace) {
            if key == Token::Comma {
                continue;
            }
            let below = focus.iter().filter_map(|path| path.strip_prefix(&[key.as_str()]));
            let below: Vec<_> = below.collect();
            let (_colon, folded) = (self.next(), self.ranges.len());
            let (first, start) = (self.next(), self.scanner.token_start());
            match first {
                Some(Token::OpenBrace) if !below.is_empty() => self.object(&below),
                _ => self.skip(first),
            }
            if below.is_empty() {
                self.ranges.truncate(folded);
                self.ranges.push(start..self.scanner.token_end());
            }
        }
    }

    /// Reads to the end of the value that starts with `token`.
    fn skip(&mut self, mut token: Option<Token<'a>>) {
        let mut depth = 0;
        while let Some(found) = token {
            match found {
                Token::OpenBrace | Token::OpenBracket => depth += 1,
                Token::CloseBrace | Token::CloseBracket => depth -= 1,
                _ => {}
            }
            token = if depth > 0 { self.next() } else { None };
        }
    }
}
