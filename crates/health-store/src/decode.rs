//! Gets every entry that can be had out of a line, whoever wrote it and whatever befell it.

use std::{borrow::Cow, sync::LazyLock};

use health_core::support::digest::Digest;
use memchr::memmem::{self, Finder};
use serde_json::{Deserializer, Map, Value};

use crate::{
    ErrorEntry,
    entry::{parse_time, spell_time},
    limits::text_of,
};

/// Each try may parse to the end of the line, so their number is bounded.
const MAX_FAILED_TRIES: usize = 16;
/// The timestamp follows the id, within this many bytes of an entry's start.
const HEAD_BYTES: usize = 80;
/// The length of a timestamp up to its second.
pub(crate) const SECOND_CHARS: usize = 19;

static OPENING: LazyLock<Finder> = LazyLock::new(|| Finder::new(br#"{"id":"#));
static TIMESTAMP: LazyLock<Finder> = LazyLock::new(|| Finder::new(br#""timestamp":"#));

/// What one line held.
#[derive(Default)]
pub(crate) struct Decoded {
    /// Oldest first. More than one only where a line feed was lost.
    pub(crate) entries: Vec<ErrorEntry>,
    /// Some of the line was not an entry.
    pub(crate) damaged: bool,
}

pub(crate) fn line(line: &[u8]) -> Decoded {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    match serde_json::from_slice(line).ok().and_then(|fields| entry(fields, line)) {
        Some(entry) => Decoded { entries: vec![entry], damaged: false },
        None => salvage(line),
    }
}

/// A writer that does not look before it appends puts its entry right behind a torn one.
fn salvage(mut rest: &[u8]) -> Decoded {
    let mut decoded = Decoded::default();
    let mut failures = 0;
    while !rest.is_empty() && failures < MAX_FAILED_TRIES {
        // A tear can leave a string open, so the repair starts afresh with each piece.
        let piece = &rest[..next_opening(rest).unwrap_or(rest.len())];
        let found = leading_entry(rest).or_else(|| repaired_entry(piece));
        let (entry, length) = found.map_or((None, piece.len()), |(e, length)| (Some(e), length));
        failures += usize::from(entry.is_none());
        decoded.entries.extend(entry);
        rest = rest[length..].trim_ascii_start();
    }
    decoded.damaged = failures > 0;
    decoded
}

fn leading_entry(bytes: &[u8]) -> Option<(ErrorEntry, usize)> {
    let mut values = Deserializer::from_slice(bytes).into_iter();
    let fields = values.next()?.ok()?;
    Some((entry(fields, &bytes[..values.byte_offset()])?, values.byte_offset()))
}

fn repaired_entry(piece: &[u8]) -> Option<(ErrorEntry, usize)> {
    let fields = serde_json::from_str(&strict_json(&String::from_utf8_lossy(piece))).ok()?;
    Some((entry(fields, piece)?, piece.len()))
}

/// Where another entry starts, after the first byte.
fn next_opening(bytes: &[u8]) -> Option<usize> {
    let mut openings = OPENING.find_iter(bytes.get(1..)?).map(|at| at + 1);
    openings.find(|&at| raw_timestamp(&bytes[at..]).is_some())
}

/// What follows the key `timestamp`, if that is in the head of this very object.
fn raw_timestamp(bytes: &[u8]) -> Option<&[u8]> {
    let at = TIMESTAMP.find(&bytes[..bytes.len().min(HEAD_BYTES)])?;
    let is_nested = bytes.get(1..at)?.contains(&b'{');
    (!is_nested).then(|| bytes[at + TIMESTAMP.needle().len()..].trim_ascii_start())
}

/// The second of a line (`2026-03-15T10:30:00`), where that is sure without parsing it.
pub(crate) fn second_of(line: &[u8]) -> Option<&str> {
    let quoted = raw_timestamp(line)?.strip_prefix(b"\"")?;
    let time = std::str::from_utf8(&quoted[..memmem::find(quoted, b"\"")?]).ok()?;
    time.get(..SECOND_CHARS).filter(|_| is_canonical(time) && next_opening(line).is_none())
}

fn is_canonical(time: &str) -> bool {
    let at = |index: usize| time.as_bytes().get(index).copied();
    (at(4), at(10), at(16)) == (Some(b'-'), Some(b'T'), Some(b':')) && time.ends_with("+00:00")
}

/// Fixes what Python's `json.dumps` writes and JSON forbids: `NaN`, `Infinity`, lone surrogates.
fn strict_json(mut rest: &str) -> String {
    let mut strict = String::with_capacity(rest.len());
    let mut in_string = false;
    while let Some(c) = rest.chars().next() {
        let not_a_number =
            || ["NaN", "Infinity", "-Infinity"].into_iter().find(|w| rest.starts_with(w));
        let (length, replacement): (_, Option<Cow<str>>) = match c {
            '\\' => match (escaped_unit(rest), rest.get(6..).and_then(escaped_unit)) {
                (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, None),
                (Some(0xd800..0xe000), _) => (6, Some("\u{fffd}".into())),
                _ => (rest.ceil_char_boundary(2), None),
            },
            'N' | 'I' | '-' if !in_string => {
                not_a_number().map_or((1, None), |w| (w.len(), Some(format!("\"{w}\"").into())))
            }
            _ => (c.len_utf8(), None),
        };
        in_string ^= c == '"';
        strict += replacement.as_deref().unwrap_or(&rest[..length]);
        rest = &rest[length..];
    }
    strict
}

fn escaped_unit(text: &str) -> Option<u16> {
    u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()
}

/// Any object with a `message` is an entry. Python does not check the types of the rest.
fn entry(fields: Map<String, Value>, raw: &[u8]) -> Option<ErrorEntry> {
    if !fields.contains_key("message") {
        return None;
    }
    let mut entry = ErrorEntry::default();
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("id", value) => entry.id = text_of(value),
            ("timestamp", value) => entry.timestamp = text_of(value),
            ("source", value) => entry.source = text_of(value),
            ("severity", value) => entry.severity = text_of(value),
            ("message", value) => entry.message = text_of(value),
            ("traceback", value) => entry.traceback = text_of(value),
            ("context", Value::Object(context)) => entry.context = context,
            ("context", Value::Null) => {}
            ("context", value) => drop(entry.context.insert("value".into(), value)),
            (_, value) => drop(entry.extra.insert(key, value)),
        }
    }
    if entry.id.is_empty() {
        entry.id = Digest::EMPTY.with(raw).short();
    }
    for (field, default) in [(&mut entry.source, "unknown"), (&mut entry.severity, "error")] {
        if field.is_empty() {
            default.clone_into(field);
        }
    }
    if !is_canonical(&entry.timestamp)
        && let Some(time) = parse_time(&entry.timestamp)
    {
        entry.timestamp = spell_time(time);
    }
    Some(entry)
}
