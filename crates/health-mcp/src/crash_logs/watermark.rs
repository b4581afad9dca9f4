//! Reads the complete lines that were added to a log since the last check.

use std::{
    fs::File,
    io,
    os::unix::fs::{FileExt, MetadataExt},
    path::Path,
};

use health_core::support::files;
use serde::{Deserialize, Serialize};

use crate::launch::digest;

/// If more than this was added, only the newest part is read.
const MAX_FRESH_BYTES: u64 = 64 << 20;
const CHUNK_BYTES: u64 = 256 << 10;
const SEAL_BYTES: u64 = 256;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Watermark {
    inode: u64,
    /// The end of the last whole line that was seen.
    offset: u64,
    /// A hash of the bytes before `offset`, to detect a file that was truncated and has regrown.
    seal: String,
}

/// Passes the new lines to `read` in chunks, and returns the next watermark. A file that is new,
/// rotated or truncated is only marked, and not read.
pub(super) fn advance(
    path: &Path,
    last: Option<&Watermark>,
    mut read: impl FnMut(&str),
) -> io::Result<Watermark> {
    let file = files::open(path, File::options().read(true))?;
    let meta = file.metadata()?;
    let (inode, size) = (meta.ino(), meta.len());
    let seal = |at: u64| bytes(&file, at.saturating_sub(SEAL_BYTES), at).map(digest);
    let holds = |last: &&Watermark| {
        last.inode == inode
            && last.offset <= size
            && seal(last.offset).is_ok_and(|it| it == last.seal)
    };
    let last = last.filter(holds);
    let mut offset = match last {
        Some(last) => last.offset.max(size.saturating_sub(MAX_FRESH_BYTES)),
        None => size.saturating_sub(CHUNK_BYTES),
    };
    while offset < size {
        let chunk = bytes(&file, offset, size.min(offset + CHUNK_BYTES))?;
        let length = match memchr::memrchr(b'\n', &chunk) {
            Some(end) => end + 1,
            // A line longer than a chunk is taken in parts.
            None if chunk.len() as u64 == CHUNK_BYTES => chunk.len(),
            None => break,
        };
        if last.is_some() {
            read(&String::from_utf8_lossy(&chunk[..length]));
        }
        offset += length as u64;
    }
    Ok(Watermark { inode, offset, seal: seal(offset)? })
}

fn bytes(file: &File, from: u64, to: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (to - from) as usize];
    file.read_exact_at(&mut bytes, from).map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(health_testkit::seeded(64))]

        #[test]
        fn each_whole_line_is_read_once(writes in prop::collection::vec("[aé\n]{0,12}", 0..12)) {
            let mut log = tempfile::NamedTempFile::new().unwrap();
            log.write_all(b"history\n").unwrap();
            let (mut mark, mut seen) = (None, String::new());
            for text in std::iter::once(&String::new()).chain(&writes) {
                log.write_all(text.as_bytes()).unwrap();
                mark = Some(advance(log.path(), mark.as_ref(), |lines| seen += lines).unwrap());
            }
            let all = writes.concat();
            prop_assert_eq!(seen, &all[..all.rfind('\n').map_or(0, |end| end + 1)]);
        }
    }
}
