//! Truncates oversized fields, and marks the cut. Redact first, since half a key is not recognised.

use std::borrow::Cow;

use health_core::support::stderr;
use serde_json::{Map, Value};

use crate::ErrorEntry;

const KIB: usize = 1024;
const MAX_LABEL_BYTES: usize = 256;
/// Room for a mark, so that a cut field is within its limit and is not cut again.
const MARK_BYTES: usize = 40;
/// Well under the depth at which JSON parsers give up on the whole line.
const MAX_DEPTH: usize = 32;

/// The most bytes that each field may hold.
pub(crate) struct Limits {
    message: usize,
    traceback: usize,
    object: usize,
}

impl Limits {
    /// For what is written and what is read.
    pub(crate) const ENTRY: Self =
        Self { message: 16 * KIB, traceback: 64 * KIB, object: 32 * KIB };
    /// For the entry that stands for a group, of which many are held at once.
    pub(crate) const SAMPLE: Self = Self { message: 2 * KIB, traceback: 4 * KIB, object: 2 * KIB };

    pub(crate) fn apply(&self, entry: &mut ErrorEntry) {
        for label in [&mut entry.id, &mut entry.timestamp, &mut entry.source, &mut entry.severity] {
            keep_start(label, MAX_LABEL_BYTES);
        }
        keep_start(&mut entry.message, self.message);
        // A long traceback's root cause is at its start, so drop frames before cutting that off.
        if let Cow::Owned(shorter) = stderr::abridged(&entry.traceback, self.traceback) {
            entry.traceback = shorter;
        }
        keep_end(&mut entry.traceback, self.traceback);
        shrink(&mut entry.context, self.object);
        shrink(&mut entry.extra, self.object);
    }
}

fn keep_start(text: &mut String, max: usize) {
    if text.len() > max {
        let (kept, cut) = text.split_at(text.floor_char_boundary(max - MARK_BYTES));
        *text = format!("{kept} [{} bytes cut]", cut.len());
    }
}

fn keep_end(text: &mut String, max: usize) {
    if text.len() > max {
        let (cut, kept) = text.split_at(text.ceil_char_boundary(text.len() - max + MARK_BYTES));
        *text = format!("[{} bytes cut] {kept}", cut.len());
    }
}

/// Truncates large values first, so that one of them does not crowd out the small ones.
fn shrink(object: &mut Map<String, Value>, max: usize) {
    if object_size(object, 0) <= max {
        return;
    }
    let (mut room, mut dropped) = (max - MARK_BYTES, 0);
    for (key, mut value) in std::mem::take(object) {
        if size(&value, 1) > max / 8 {
            let mut text = text_of(value);
            keep_start(&mut text, max / 8);
            value = text.into();
        }
        match room.checked_sub(field_size(&key, &value, 1)) {
            Some(left) => {
                room = left;
                object.insert(key, value);
            }
            None => dropped += 1,
        }
    }
    if dropped > 0 {
        object.insert("[keys cut]".into(), dropped.into());
    }
}

/// About its length as JSON. What is nested too deep is over every limit.
fn size(value: &Value, depth: usize) -> usize {
    match value {
        _ if depth > MAX_DEPTH => usize::MAX,
        Value::String(text) => text.len() + 2,
        Value::Array(items) => {
            items.iter().map(|item| size(item, depth + 1)).fold(2, usize::saturating_add)
        }
        Value::Object(object) => object_size(object, depth),
        _ => 8,
    }
}

fn object_size(object: &Map<String, Value>, depth: usize) -> usize {
    let sizes = object.iter().map(|(key, value)| field_size(key, value, depth + 1));
    sizes.fold(2, usize::saturating_add)
}

fn field_size(key: &str, value: &Value, depth: usize) -> usize {
    size(value, depth).saturating_add(key.len() + 4)
}

/// A string as it is, nothing for null, and anything else as JSON.
pub(crate) fn text_of(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
