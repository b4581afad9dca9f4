//! OTLP/HTTP's bodies: requests, replies and their limits.
//!
//! A request is decoded one span at a time. Decoded whole, it could take a hundred times its size.

mod format;
mod json;
mod protobuf;
mod reply;

use std::io::Read;

use flate2::read::MultiGzDecoder;

pub(crate) use self::format::Item;
use self::format::{MAX_ITEMS, Record};
pub use self::{
    format::{DecodeError, Encoding, MAX_BODY_BYTES, Signal},
    reply::Receipt,
};

/// Unpacks a body that came with `Content-Encoding: gzip`, up to [`MAX_BODY_BYTES`].
pub fn gunzip(body: &[u8]) -> Result<Vec<u8>, DecodeError> {
    let mut unpacked = Vec::new();
    let mut limited = MultiGzDecoder::new(body).take(MAX_BODY_BYTES as u64 + 1);
    limited.read_to_end(&mut unpacked).map_err(|_| DecodeError::NotGzip)?;
    if unpacked.len() > MAX_BODY_BYTES { Err(DecodeError::TooLarge) } else { Ok(unpacked) }
}

/// Passes each resource to `visit`, followed by its spans or log records.
pub(crate) fn read<R: Record>(
    encoding: Encoding,
    body: &[u8],
    mut visit: impl FnMut(Item<'_, R>),
) -> Result<(), DecodeError> {
    if body.len() > MAX_BODY_BYTES {
        return Err(DecodeError::TooLarge);
    }
    let mut count = 0;
    let counted = |item: Item<'_, R>| {
        count += 1;
        (count <= MAX_ITEMS).then(|| visit(item)).ok_or(DecodeError::TooManyRecords)
    };
    match encoding {
        Encoding::Protobuf => protobuf::read(body, counted),
        Encoding::Json => json::read(body, counted),
    }
}
