//! Finds the playbook whose signs the evidence shows.

use health_core::{
    Evidence, Exit, Origin,
    support::{
        stderr::{self, PrintedError},
        text::printable,
    },
};

use crate::{
    file::Entry,
    patterns::{Hit, Patterns, Values},
    provider,
    signs::Signs,
};

/// How much of the end of a text is read.
pub const MAX_EVIDENCE_BYTES: usize = 1 << 20;
/// A program that aborts has said why. Any other signal came upon it, whatever it last wrote.
const SIGABRT: i32 = 6;

/// The lines that a process may still write after the error that ends it.
const MAX_LAST_WORDS: usize = 5;

/// A playbook that knows errors.
#[derive(Clone, Copy)]
pub(crate) struct Known<'p> {
    pub(crate) kind: &'p str,
    pub(crate) signs: &'p Signs,
    pub(crate) entry: &'p Entry,
}

pub(crate) struct Match<'p> {
    pub(crate) known: Known<'p>,
    pub(crate) line: String,
    pub(crate) values: Values,
    /// Where the error starts in the text.
    pub(crate) offset: usize,
}

/// The end of the text, without colour codes and with one kind of line break.
pub(crate) fn readable(text: &str) -> String {
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_EVIDENCE_BYTES))..];
    // A paste from a web page has the first for spaces. No runtime ends a line with the others.
    printable(&end.replace(['\u{a0}', '\u{85}', '\u{2028}', '\u{2029}'], " "))
}

/// A user's patterns see all that the text says, since they may be meant for any line of it.
pub(crate) fn own<'p>(known: &[Known<'p>], evidence: &Evidence<'_>) -> Option<Match<'p>> {
    if known.is_empty() {
        return None;
    }
    let words = stderr::words(evidence.text);
    let frames: Vec<_> = evidence.text.lines().collect();
    let from_provider = is_from_provider(evidence, || provider::is_named_in(&words));
    Reading { words: &words, frames: &frames, offset: 0, from_provider, skips_bugs: false }
        .first(known, evidence)
}

/// The built-in patterns see only the last failure.
pub(crate) fn builtin<'p>(known: &[Known<'p>], evidence: &Evidence<'_>) -> Option<Match<'p>> {
    match evidence.exit {
        Some(Exit::Hung) => return hung(known, evidence),
        Some(Exit::Signal(signal)) if signal != SIGABRT => return None,
        _ => {}
    }
    if evidence.http_status.is_some() {
        // A reply is one error, however its body is laid out.
        let (words, from_provider) = (evidence.text, is_from_provider(evidence, || false));
        return Reading { words, frames: &[], offset: 0, from_provider, skips_bugs: true }
            .first(known, evidence);
    }
    let errors = stderr::last_failure(evidence.text);
    // A warning may be all that a log holds, but it ends no process. Nor does an error that the
    // process went on from.
    let counts = |passage: &&PrintedError<'_>| {
        evidence.exit.is_none() || !passage.is_mild && passage.later_work <= MAX_LAST_WORDS
    };
    errors.iter().filter(counts).find_map(|passage| {
        let PrintedError { words, frames, offset, .. } = passage;
        let from_provider = is_from_provider(evidence, || provider::was_called(passage));
        Reading { words, frames, offset: *offset, from_provider, skips_bugs: true }
            .first(known, evidence)
    })
}

fn hung<'p>(known: &[Known<'p>], evidence: &Evidence<'_>) -> Option<Match<'p>> {
    known.iter().filter(|_| evidence.origin == Origin::Server).find_map(|&known| {
        let Hit { line, values, .. } = known.signs.when_hung.hits(evidence.text).next()?;
        Some(Match { known, line: line.trim().into(), values, offset: 0 })
    })
}

fn is_from_provider(evidence: &Evidence<'_>, looks_so: impl FnOnce() -> bool) -> bool {
    match evidence.origin {
        Origin::Provider => true,
        Origin::Tool => false,
        _ => looks_so(),
    }
}

/// One error, as patterns see it.
struct Reading<'t> {
    words: &'t str,
    frames: &'t [&'t str],
    offset: usize,
    from_provider: bool,
    /// The exception of a plain bug counts only for a pattern that names it from its start.
    skips_bugs: bool,
}

impl<'t> Reading<'t> {
    /// An exact phrase outweighs a class, and a class a status, which providers use for several
    /// things. Among equals the first playbook wins.
    fn first<'p>(&self, known: &[Known<'p>], evidence: &Evidence<'_>) -> Option<Match<'p>> {
        let first = |applies: bool, test: &dyn Fn(&Signs) -> Option<(&'t str, Values)>| {
            known.iter().filter(|_| applies).find_map(|&known| {
                let hit = test(known.signs).filter(|_| !known.signs.unless.is_match(self.words));
                let (line, values) = hit?;
                Some(Match { known, line: line.into(), values, offset: self.offset })
            })
        };
        let by_status = || {
            let named = provider::statuses(self.words).filter(|(_, line)| !self.is_bug(line));
            let given = evidence.http_status.map(|status| (status, self.words));
            let (status, line) = given.into_iter().chain(named).next()?;
            first(true, &|signs| signs.statuses.contains(&status).then(|| (line, Values::new())))
        };
        first(true, &|signs| self.hit(&signs.anywhere).or_else(|| self.hit_with_frame(signs)))
            .or_else(|| first(self.from_provider, &|signs| self.hit(&signs.from_provider)))
            .or_else(|| self.from_provider.then(by_status).flatten())
            .or_else(|| {
                first(evidence.origin == Origin::Server, &|signs| self.hit(&signs.from_server))
            })
    }

    fn hit(&self, patterns: &Patterns) -> Option<(&'t str, Values)> {
        let hit = patterns.hits(self.words).find(|hit| hit.at == 0 || !self.is_bug(hit.line))?;
        Some((hit.excerpt(), hit.values))
    }

    fn hit_with_frame(&self, signs: &Signs) -> Option<(&'t str, Values)> {
        signs.with_frame.iter().find_map(|sign| {
            self.hit(&sign.words).filter(|_| self.frames.iter().any(|it| sign.frame.is_match(it)))
        })
    }

    fn is_bug(&self, line: &str) -> bool {
        self.skips_bugs && stderr::is_bug(line)
    }
}
