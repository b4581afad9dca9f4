//! Reads the log forwards from a position that can be saved.
//!
//! A cursor records how much of each file has been read. It identifies files by content, because
//! names change at each rotation and inodes are reused after a clear. It also tracks rotated files,
//! because a writer that takes no lock can append to one just after the rotation.

use std::io;

use health_core::support::digest::Digest;
use serde::{Deserialize, Serialize};

use crate::{
    ErrorEntry, StoreError, decode,
    lines::{self, Block, Blocks},
    query::Sieve,
    segments::{OLDEST, Segment},
};

/// A batch ends once it has gone through this much of the log.
const MAX_BATCH_BYTES: u64 = 4 << 20;
/// Enough of a line's start to hold its random id and its time.
const SAMPLE_BYTES: u64 = 256;

/// A position in the log, which stays valid across rotation, clearing and restarts.
///
/// The default is the start of the log. Store it with serde, and treat its content as opaque.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// Absent before the first read, when nothing can have been missed.
    files: Option<Vec<Mark>>,
}

/// How much of one file has been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Mark {
    offset: u64,
    /// A hash of the first and last bytes before the offset.
    digest: u64,
}

/// The entries that follow a cursor.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Batch {
    /// Oldest first.
    pub entries: Vec<ErrorEntry>,
    /// The position after these entries. Save it once they have been processed.
    pub cursor: Cursor,
    /// The log was rotated past the cursor, so entries before these may have been lost.
    pub gap: bool,
    /// The batch ended at a limit: ask again at once, even if it is empty.
    pub more: bool,
    /// How many damaged lines were skipped.
    pub damaged: usize,
}

impl Mark {
    fn at(segment: &Segment, offset: u64) -> Result<Self, StoreError> {
        let sample = &mut [0; SAMPLE_BYTES as usize][..offset.min(SAMPLE_BYTES) as usize];
        let mut digest = Digest::EMPTY;
        for start in [0, offset.saturating_sub(SAMPLE_BYTES)] {
            segment.read_at(sample, start).map_err(StoreError::io("read", &segment.path))?;
            digest = digest.with(&sample);
        }
        Ok(Self { offset, digest: digest.0 })
    }

    /// Takes this file's mark out of the list, if it has one.
    fn take(marks: &mut Vec<Self>, segment: &Segment) -> Result<Option<Self>, StoreError> {
        for (index, mark) in marks.iter().enumerate() {
            if mark.offset <= segment.len && Self::at(segment, mark.offset)? == *mark {
                return Ok(Some(marks.remove(index)));
            }
        }
        Ok(None)
    }
}

impl Cursor {
    /// The cursor at the end of these files. A line that is still being written is excluded.
    pub(crate) fn end_of(segments: &mut [Segment]) -> Result<Self, StoreError> {
        let mut marks = Vec::new();
        for segment in segments.iter_mut().rev() {
            if segment.number == 0 {
                let mut blocks = Blocks::new(segment, 0);
                let block = blocks.take_last().map_err(StoreError::io("read", &segment.path))?;
                if let Some(Block::Lines(block)) = block {
                    let last = lines::split(block).last().filter(|line| is_unfinished(line));
                    segment.len -= last.map_or(0, <[u8]>::len) as u64;
                }
            }
            if segment.len > 0 {
                marks.push(Mark::at(segment, segment.len)?);
            }
        }
        Ok(Self { files: Some(marks) })
    }

    pub(crate) fn advance(
        &self,
        segments: &[Segment],
        sieve: Sieve,
        limit: usize,
    ) -> Result<Batch, StoreError> {
        let mut old_marks = self.files.clone().unwrap_or_default();
        let mut run = Run { sieve, limit, entries: Vec::new(), bytes: 0 };
        let (mut marks, mut knows_a_file, mut more) = (Vec::new(), false, false);
        for segment in segments.iter().rev() {
            let mark = Mark::take(&mut old_marks, segment)?;
            knows_a_file |= mark.is_some();
            let start = mark.map_or(0, |mark| mark.offset);
            let end = run.read(segment, start).map_err(StoreError::io("read", &segment.path))?;
            more |= run.is_full() && end < segment.len;
            marks.extend(if end > start { Some(Mark::at(segment, end)?) } else { mark });
        }
        // No file is recognised after a clear either, but then the oldest rotated file is absent.
        let has_dropped = segments.last().is_some_and(|s| s.number == OLDEST && s.len > 0);
        Ok(Batch {
            entries: run.entries,
            cursor: Self { files: Some(marks) },
            gap: self.files.is_some() && !knows_a_file && has_dropped,
            more,
            damaged: run.sieve.damaged,
        })
    }
}

/// A batch that is being read.
struct Run {
    sieve: Sieve,
    limit: usize,
    entries: Vec<ErrorEntry>,
    bytes: u64,
}

impl Run {
    fn is_full(&self) -> bool {
        self.entries.len() >= self.limit.max(1) || self.bytes >= MAX_BATCH_BYTES
    }

    /// Reads on from `offset`, and returns how far it came.
    fn read(&mut self, segment: &Segment, mut offset: u64) -> io::Result<u64> {
        let mut blocks = Blocks::new(segment, offset);
        while !self.is_full() {
            match blocks.take_first()? {
                None => break,
                Some(Block::Oversized) => {
                    self.sieve.damaged += 1;
                    offset = blocks.rest.start;
                }
                Some(Block::Lines(block)) => {
                    for line in lines::split(block) {
                        if self.is_full() || (segment.number == 0 && is_unfinished(line)) {
                            return Ok(offset);
                        }
                        for line in self.sieve.candidates(line) {
                            self.entries.extend(self.sieve.entries(line));
                        }
                        offset += line.len() as u64;
                        self.bytes += line.len() as u64;
                    }
                }
            }
        }
        Ok(offset)
    }
}

/// Whether this line may still be being written. If it was cut off instead, the next append or
/// rotation reveals that.
fn is_unfinished(line: &[u8]) -> bool {
    !line.ends_with(b"\n") && decode::line(line).damaged
}
