//! One entry of the log, and how it is written.

use std::io::{self, Write};

use chrono::{DateTime, NaiveDateTime, SecondsFormat, Utc};
use health_core::{NewError, Redactor};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// One logged error. It serializes to the fields of its line, unknown ones included.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ErrorEntry {
    /// Twelve hex digits, or what another writer chose.
    pub id: String,
    /// ISO 8601 in UTC; as it was written if that was no time. See [`time`](Self::time).
    pub timestamp: String,
    /// The part of the program that it came from.
    pub source: String,
    /// `error` or `warning`, or another writer's own word.
    pub severity: String,
    /// What went wrong.
    pub message: String,
    /// A traceback or the end of stderr; may be empty.
    pub traceback: String,
    /// Any other facts.
    pub context: Map<String, Value>,
    /// The fields that another writer added.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl ErrorEntry {
    /// An entry that is in no log. Nothing is redacted or cut.
    pub fn new(id: impl Into<String>, time: DateTime<Utc>, error: NewError) -> Self {
        Self {
            id: id.into(),
            timestamp: spell_time(time),
            source: error.source,
            severity: error.severity.to_string(),
            message: error.message,
            traceback: error.traceback,
            context: error.context,
            extra: Map::new(),
        }
    }

    /// When it happened, if its timestamp can be read.
    pub fn time(&self) -> Option<DateTime<Utc>> {
        parse_time(&self.timestamp)
    }

    pub(crate) fn redact(&mut self, redactor: &Redactor) {
        for text in [&mut self.source, &mut self.message, &mut self.traceback] {
            if let std::borrow::Cow::Owned(clean) = redactor.redact(text) {
                *text = clean;
            }
        }
        redactor.redact_object(&mut self.context);
        redactor.redact_object(&mut self.extra);
    }

    /// Its line, between two line feeds. The first is written only after a torn line.
    ///
    /// The line is ASCII. Python's `splitlines` would break it at U+2028, and half a character
    /// left by a full disk would make Python refuse the whole file.
    pub(crate) fn framed(&self) -> io::Result<Vec<u8>> {
        let mut line = Vec::with_capacity(512 + self.message.len() + self.traceback.len());
        line.push(b'\n');
        serde_json::to_writer(&mut line, self)?;
        line.push(b'\n');
        if line.is_ascii() {
            return Ok(line);
        }
        let mut ascii = Vec::with_capacity(line.len() * 2);
        for unit in String::from_utf8_lossy(&line).encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte) if byte.is_ascii() => ascii.push(byte),
                _ => write!(ascii, "\\u{unit:04x}")?,
            }
        }
        Ok(ascii)
    }
}

/// Always to the microsecond, so that timestamps sort as text.
pub(crate) fn spell_time(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Micros, false)
}

/// Reads ISO 8601 and its relatives, RFC 2822, and Unix time. A time without a zone is UTC.
pub(crate) fn parse_time(text: &str) -> Option<DateTime<Utc>> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text).or(DateTime::parse_from_rfc2822(text)) {
        return Some(time.to_utc());
    }
    if let Ok(number) = text.parse::<f64>() {
        // As seconds, 1e11 is in the year 5138; as milliseconds, in 1973.
        let micros = number * if number < 1e11 { 1e6 } else { 1e3 };
        return (number >= 1e8).then(|| DateTime::from_timestamp_micros(micros.round() as i64))?;
    }
    let text = text.trim().replacen(',', ".", 1).replacen('/', "-", 2);
    let layouts = ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y%m%dT%H%M%S%.f"];
    layouts.iter().chain(&["%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M"]).find_map(|layout| {
        match NaiveDateTime::parse_and_remainder(&text, layout).ok()? {
            (time, "" | " UTC" | " GMT") => Some(time.and_utc()),
            _ => Some(DateTime::parse_from_str(&text, &format!("{layout} %#z")).ok()?.to_utc()),
        }
    })
}
