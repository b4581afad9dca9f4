//! Diffs two texts, both for display and for undoing an edit.

use std::{ops::Range, time::Duration};

use health_core::{
    Redactor,
    support::text::{printable, truncate},
};
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag, TextDiff};

/// After this long, the diff algorithm settles for a longer diff.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);
/// A longer line is shown from shortly before its first difference.
const MAX_LINE_CHARS: usize = 300;
const LEAD_CHARS: usize = 40;

/// The runs of changed lines, as byte ranges in the old text and in the new.
fn hunks(old: &str, new: &str) -> Vec<(Range<usize>, Range<usize>)> {
    // Skip the common start and end first: a file may have a million lines, of which few change.
    let (start, end) = shared_ends(old, new);
    let start = old[..start].rfind('\n').map_or(0, |at| at + 1);
    let end = old[old.len() - end..].split_once('\n').map_or(0, |(_, rest)| rest.len());
    let (old, new) = (&old[start..old.len() - end], &new[start..new.len() - end]);

    let diff = TextDiff::configure()
        .algorithm(Algorithm::Myers)
        .timeout(DIFF_TIMEOUT)
        .diff_lines(old, new);
    let size = |lines: &[&str]| lines.iter().map(|line| line.len()).sum::<usize>();
    let (mut old, mut new, mut hunks) = (start..start, start..start, Vec::new());
    for op in diff.ops() {
        old = old.end..old.end + size(&diff.old_slices()[op.old_range()]);
        new = new.end..new.end + size(&diff.new_slices()[op.new_range()]);
        if op.tag() != DiffTag::Equal {
            hunks.push((old.clone(), new.clone()));
        }
    }
    hunks
}

/// How many bytes two texts share at their start, and then at their end.
fn shared_ends(a: &str, b: &str) -> (usize, usize) {
    let width = |(a, b): (char, char)| (a == b).then(|| a.len_utf8());
    let start = a.chars().zip(b.chars()).map_while(width).sum();
    (start, a[start..].chars().rev().zip(b[start..].chars().rev()).map_while(width).sum())
}

/// The changed lines, redacted. Context lines are omitted, since they may hold the user's keys.
pub(crate) fn show(old: &str, new: &str, redactor: &Redactor) -> String {
    let (mut shown, mut line, mut counted) = (String::new(), 1, 0);
    for (was, is) in hunks(old, new) {
        line += old[counted..was.start].matches('\n').count();
        counted = was.start;
        shown += &format!("@@ line {line} @@\n");
        let (was, is) = (redactor.redact(&old[was]), redactor.redact(&new[is]));
        let same = was.chars().zip(is.chars()).take_while(|(a, b)| a == b).count();
        for (sign, text) in [('-', was), ('+', is)] {
            for line in printable(&text).lines() {
                let is_long = line.chars().nth(MAX_LINE_CHARS).is_some();
                let skip = if is_long { same.saturating_sub(LEAD_CHARS) } else { 0 };
                let from = line.char_indices().nth(skip).map_or(0, |(at, _)| at);
                let cut = if from > 0 { "…" } else { "" };
                shown += &format!("{sign}{cut}{}\n", truncate(&line[from..], MAX_LINE_CHARS));
            }
        }
    }
    shown
}

/// A range in the new text, and what the old text had there.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Patch {
    start: usize,
    end: usize,
    old: String,
}

/// The patches that turn `new` back into `old`. They hold only the changed bytes, so that the
/// journal stores as few secrets as possible.
pub(crate) fn undo_patches(old: &str, new: &str) -> Vec<Patch> {
    let patch = |(was, is): (Range<usize>, Range<usize>)| {
        let (start, end) = shared_ends(&old[was.clone()], &new[is.clone()]);
        let old = old[was.start + start..was.end - end].into();
        Patch { start: is.start + start, end: is.end - end, old }
    };
    hunks(old, new).into_iter().map(patch).collect()
}

/// Applies the patches. Returns `None` if they do not fit this text.
pub(crate) fn apply_patches(new: &str, patches: &[Patch]) -> Option<String> {
    let (mut old, mut done) = (String::with_capacity(new.len()), 0);
    for patch in patches {
        old.extend([new.get(done..patch.start)?, &patch.old]);
        done = patch.end;
    }
    Some(old + new.get(done..)?)
}
