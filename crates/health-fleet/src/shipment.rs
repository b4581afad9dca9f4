//! An error entry on the bus. Its subject names the host.

use std::borrow::Cow;

use health_core::{Redactor, support::text};
use health_store::ErrorEntry;

use crate::{names, wire};

/// Above the largest entry that a store reads, even if every character needs an escape.
const MAX_BYTES: usize = 1 << 20;

/// The id by which JetStream detects duplicates. Entry ids from other programs may not be unique or
/// valid in a header, so those are hashed.
pub(crate) fn message_id(host: &str, entry: &ErrorEntry) -> String {
    if entry.id.len() == 12 && entry.id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return entry.id.clone();
    }
    format!("{:016x}", names::digest(&[host, &entry.id, &entry.timestamp, &entry.message]))
}

/// Encodes the entry in at most `room` bytes, so that a large one cannot block those after it.
pub(crate) fn encode(mut entry: ErrorEntry, room: usize) -> Vec<u8> {
    let mut keep = entry.message.len().max(entry.traceback.len());
    loop {
        let bytes = wire::encode(&entry);
        if bytes.len() <= room.min(MAX_BYTES) || keep == 0 {
            return bytes;
        }
        keep /= 2;
        entry.extra.clear();
        entry.context =
            [("cut".into(), "to fit the server's max_payload".into())].into_iter().collect();
        entry.message = text::truncate(&entry.message, keep).into_owned();
        let start = entry.traceback.ceil_char_boundary(entry.traceback.len().saturating_sub(keep));
        entry.traceback.drain(..start);
    }
}

/// Returns a hash for detecting duplicates, and the redacted entry with its `host` field added.
pub(crate) fn decode(
    subject: &str,
    bytes: &[u8],
    redactor: &Redactor,
) -> Option<(u64, ErrorEntry)> {
    let host = names::host_of(subject)?;
    let mut entry: ErrorEntry = wire::decode(bytes, MAX_BYTES).ok()?;
    if entry.id.is_empty() && entry.message.is_empty() {
        return None;
    }
    let identity = names::digest(&[&message_id(&host, &entry), &entry.timestamp]);
    for label in [&mut entry.id, &mut entry.timestamp, &mut entry.source, &mut entry.severity] {
        wire::clean(label, wire::LABEL_CHARS, redactor);
    }
    for body in [&mut entry.message, &mut entry.traceback] {
        if let Cow::Owned(redacted) = redactor.redact(body) {
            *body = redacted;
        }
    }
    redactor.redact_object(&mut entry.context);
    redactor.redact_object(&mut entry.extra);
    entry.extra.insert("host".into(), host.into());
    Some((identity, entry))
}
