//! Reads a file in blocks of whole lines, in either direction, in bounded memory.

use std::{io, ops::Range};

use memchr::{memchr, memchr_iter, memrchr};

use crate::segments::Segment;

/// A longer line is skipped as damaged.
const MAX_LINE_BYTES: usize = 4 << 20;
/// Enough for the usual twenty entries.
const FIRST_BLOCK_BYTES: usize = 16 << 10;
/// Stays in the processor's cache between the read and the search.
const USUAL_BLOCK_BYTES: usize = 128 << 10;

pub(crate) enum Block<'a> {
    /// Whole lines. Only the file's last may lack its line feed.
    Lines(&'a [u8]),
    /// One line over the limit.
    Oversized,
}

/// Takes blocks off either end of a part of a file.
pub(crate) struct Blocks<'a> {
    segment: &'a Segment,
    /// What has not been taken yet.
    pub(crate) rest: Range<u64>,
    size: usize,
    buffer: Vec<u8>,
}

impl<'a> Blocks<'a> {
    pub(crate) fn new(segment: &'a Segment, start: u64) -> Self {
        Self { segment, rest: start..segment.len, size: FIRST_BLOCK_BYTES / 2, buffer: Vec::new() }
    }

    pub(crate) fn take_last(&mut self) -> io::Result<Option<Block<'_>>> {
        self.size = (self.size * 2).min(USUAL_BLOCK_BYTES);
        let mut oversized = false;
        while !self.rest.is_empty() {
            let size = self.next_size();
            let start = self.rest.end - size as u64;
            self.fill(start, size)?;
            // The last byte ends a line; it does not start one.
            let bytes = &self.buffer[..size - usize::from(!oversized)];
            let feed = if oversized { memrchr(b'\n', bytes) } else { memchr(b'\n', bytes) };
            let is_all = start == self.rest.start;
            let skip = if is_all && !oversized { Some(0) } else { feed.map(|at| at + 1) };
            if let Some(skip) = skip {
                self.rest.end = start + skip as u64;
                let lines = Block::Lines(&self.buffer[skip..size]);
                return Ok(Some(if oversized { Block::Oversized } else { lines }));
            }
            if oversized || !self.grow() {
                (oversized, self.rest.end) = (true, start);
            }
        }
        Ok(oversized.then_some(Block::Oversized))
    }

    pub(crate) fn take_first(&mut self) -> io::Result<Option<Block<'_>>> {
        self.size = (self.size * 2).min(USUAL_BLOCK_BYTES);
        let mut oversized = false;
        while !self.rest.is_empty() {
            let size = self.next_size();
            self.fill(self.rest.start, size)?;
            let bytes = &self.buffer[..size];
            let feed = if oversized { memchr(b'\n', bytes) } else { memrchr(b'\n', bytes) };
            let is_all = self.rest.start + size as u64 == self.rest.end;
            if let Some(length) = feed.map(|at| at + 1).or(is_all.then_some(size)) {
                self.rest.start += length as u64;
                let lines = Block::Lines(&self.buffer[..length]);
                return Ok(Some(if oversized { Block::Oversized } else { lines }));
            }
            if oversized || !self.grow() {
                oversized = true;
                self.rest.start += size as u64;
            }
        }
        Ok(oversized.then_some(Block::Oversized))
    }

    fn next_size(&self) -> usize {
        (self.rest.end - self.rest.start).min(self.size as u64) as usize
    }

    /// Makes room for a longer line, if the limit allows.
    fn grow(&mut self) -> bool {
        let can_grow = self.size < MAX_LINE_BYTES;
        self.size = (self.size * 2).min(MAX_LINE_BYTES);
        can_grow
    }

    fn fill(&mut self, offset: u64, size: usize) -> io::Result<()> {
        if self.buffer.len() < size {
            self.buffer.resize(size, 0);
        }
        self.segment.read_at(&mut self.buffer[..size], offset)
    }
}

/// The lines of a block, each with its line feed.
pub(crate) fn split(block: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr_iter(b'\n', block).map(|at| at + 1).chain([block.len()]);
    ends.map(move |end| &block[std::mem::replace(&mut start, end)..end]).filter(|l| !l.is_empty())
}
