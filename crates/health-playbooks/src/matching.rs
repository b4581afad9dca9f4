//! Finds the playbook whose patterns match the evidence.

use health_core::{
    Evidence, Exit, Origin,
    support::{
        stderr::{self, PrintedError},
        text::printable,
    },
};

use crate::{
    error_patterns::ErrorPatterns,
    file::Entry,
    patterns::{Hit, Patterns, Values},
    provider,
};

/// How much of the end of a text is read.
pub const MAX_EVIDENCE_BYTES: usize = 1 << 20;
/// Only an abort is explained by the program's output. Other signals come from outside.
const SIGABRT: i32 = 6;

/// A playbook that has error patterns.
#[derive(Clone, Copy)]
pub(crate) struct Candidate<'p> {
    pub(crate) kind: &'p str,
    pub(crate) error_patterns: &'p ErrorPatterns,
    pub(crate) entry: &'p Entry,
}

pub(crate) struct Match<'p> {
    pub(crate) known: Candidate<'p>,
    pub(crate) line: String,
    pub(crate) values: Values,
    /// Where the error starts in the text.
    pub(crate) offset: usize,
}

/// The end of the text, without colour codes and with one kind of line break.
pub(crate) fn readable(text: &str) -> String {
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_EVIDENCE_BYTES))..];
    // Pasted text may have no-break spaces. Unicode line separators are not real line ends in
    // output.
    printable(&end.replace(['\u{a0}', '\u{85}', '\u{2028}', '\u{2029}'], " "))
}

/// Matches the user's patterns. They see the whole text, not only its last failure.
pub(crate) fn own<'p>(known: &[Candidate<'p>], evidence: &Evidence<'_>) -> Option<Match<'p>> {
    if known.is_empty() {
        return None;
    }
    let words = stderr::words(evidence.text);
    let frames: Vec<_> = evidence.text.lines().collect();
    let from_provider = is_from_provider(evidence, || provider::is_named_in(&words));
    ErrorText { words: &words, frames: &frames, offset: 0, from_provider, skips_bugs: false }
        .first(known, evidence)
}

/// Matches the built-in patterns, which see only the last failure.
pub(crate) fn builtin<'p>(known: &[Candidate<'p>], evidence: &Evidence<'_>) -> Option<Match<'p>> {
    match evidence.exit {
        Some(Exit::Hung) => return hung(known, evidence),
        Some(Exit::Signal(signal)) if signal != SIGABRT => return None,
        _ => {}
    }
    if evidence.http_status.is_some() {
        // A reply is one error, however its body is laid out.
        let (words, from_provider) = (evidence.text, is_from_provider(evidence, || false));
        return ErrorText { words, frames: &[], offset: 0, from_provider, skips_bugs: true }
            .first(known, evidence);
    }
    let errors = stderr::last_failure(evidence.text);
    // If the process exited, the cause is neither a warning nor an error that it continued after.
    let counts = |error: &&PrintedError<'_>| evidence.exit.is_none() || error.may_be_fatal();
    errors.iter().filter(counts).find_map(|error| {
        let PrintedError { words, frames, offset, .. } = error;
        let from_provider = is_from_provider(evidence, || provider::was_called(error));
        ErrorText { words, frames, offset: *offset, from_provider, skips_bugs: true }
            .first(known, evidence)
    })
}

fn hung<'p>(known: &[Candidate<'p>], evidence: &Evidence<'_>) -> Option<Match<'p>> {
    known.iter().filter(|_| evidence.origin == Origin::Server).find_map(|&known| {
        let Hit { line, values, .. } = known.error_patterns.when_hung.hits(evidence.text).next()?;
        Some(Match { known, line: line.trim().into(), values, offset: 0 })
    })
}

fn is_from_provider(evidence: &Evidence<'_>, detect: impl FnOnce() -> bool) -> bool {
    match evidence.origin {
        Origin::Provider => true,
        Origin::Tool => false,
        _ => detect(),
    }
}

/// One error, prepared for matching.
struct ErrorText<'t> {
    words: &'t str,
    frames: &'t [&'t str],
    offset: usize,
    from_provider: bool,
    /// An exception such as `KeyError` matches only patterns that start at the start of its line.
    skips_bugs: bool,
}

impl<'t> ErrorText<'t> {
    /// Returns the best match. An exact phrase outranks an exception class, which outranks an HTTP
    /// status. Among equals, the first playbook wins.
    fn first<'p>(&self, known: &[Candidate<'p>], evidence: &Evidence<'_>) -> Option<Match<'p>> {
        let first = |applies: bool, test: &dyn Fn(&ErrorPatterns) -> Option<(&'t str, Values)>| {
            known.iter().filter(|_| applies).find_map(|&known| {
                let hit = test(known.error_patterns)
                    .filter(|_| !known.error_patterns.unless.is_match(self.words));
                let (line, values) = hit?;
                Some(Match { known, line: line.into(), values, offset: self.offset })
            })
        };
        let by_status = || {
            let named = provider::statuses(self.words).filter(|(_, line)| !self.is_bug(line));
            let given = evidence.http_status.map(|status| (status, self.words));
            let (status, line) = given.into_iter().chain(named).next()?;
            first(true, &|error_patterns| {
                error_patterns.statuses.contains(&status).then(|| (line, Values::new()))
            })
        };
        first(true, &|error_patterns| {
            self.hit(&error_patterns.anywhere).or_else(|| self.hit_with_frame(error_patterns))
        })
        .or_else(|| {
            first(self.from_provider, &|error_patterns| self.hit(&error_patterns.from_provider))
        })
        .or_else(|| self.from_provider.then(by_status).flatten())
        .or_else(|| {
            first(evidence.origin == Origin::Server, &|error_patterns| {
                self.hit(&error_patterns.from_server)
            })
        })
    }

    fn hit(&self, patterns: &Patterns) -> Option<(&'t str, Values)> {
        let hit = patterns.hits(self.words).find(|hit| hit.at == 0 || !self.is_bug(hit.line))?;
        Some((hit.excerpt(), hit.values))
    }

    fn hit_with_frame(&self, error_patterns: &ErrorPatterns) -> Option<(&'t str, Values)> {
        error_patterns.with_frame.iter().find_map(|sign| {
            self.hit(&sign.words).filter(|_| self.frames.iter().any(|it| sign.frame.is_match(it)))
        })
    }

    fn is_bug(&self, line: &str) -> bool {
        self.skips_bugs && stderr::is_bug(line)
    }
}
