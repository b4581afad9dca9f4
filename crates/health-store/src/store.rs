//! The handle through which the log is written and read.

use std::{
    hash::{BuildHasher, RandomState},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Mutex},
};

use health_core::{
    BoxError, Clock, ErrorSink, NewError, Redactor, Report, Scope, SystemClock,
    support::{digest::Digest, lock},
};

use crate::{
    Batch, Cursor, ErrorEntry, Grouper, Groups, Page, Query, StoreError,
    limits::Limits,
    lines::{Block, Blocks},
    query::Sieve,
    segments::{Segment, snapshot},
    writer::Writer,
};

/// An error log. It is cheap to clone, and creates nothing until the first write.
///
/// Its methods block on the file system. Reading takes no lock and needs no right to write.
#[derive(Clone, Debug)]
pub struct ErrorStore(Arc<Shared>);

type LazyRedactor = LazyLock<Redactor, Box<dyn FnOnce() -> Redactor + Send>>;

#[derive(Debug)]
struct Shared {
    path: PathBuf,
    redactor: LazyRedactor,
    clock: Box<dyn Clock>,
    writer: Mutex<Writer>,
}

/// Sets up an [`ErrorStore`].
#[derive(Debug)]
#[must_use]
pub struct ErrorStoreBuilder {
    path: PathBuf,
    redactor: LazyRedactor,
    clock: Box<dyn Clock>,
    fsync: bool,
    max_bytes: u64,
}

impl ErrorStoreBuilder {
    /// What hides secrets. The default knows patterns, and no values.
    pub fn redactor(self, redactor: Redactor) -> Self {
        self.redactor_from(move || redactor)
    }

    /// The same, for a redactor that is costly to teach. It is made when the first entry is written
    /// or read.
    pub fn redactor_from(mut self, make: impl FnOnce() -> Redactor + Send + 'static) -> Self {
        self.redactor = LazyLock::new(Box::new(make));
        self
    }

    /// What dates the entries. The default is the system's clock.
    pub fn clock(mut self, clock: impl Clock + 'static) -> Self {
        self.clock = Box::new(clock);
        self
    }

    /// Whether to wait for the disk, so that an entry also survives a power cut. Off by default.
    pub fn fsync(mut self, fsync: bool) -> Self {
        self.fsync = fsync;
        self
    }

    /// The size at which the file is rotated. The default is 10 MiB.
    pub fn max_bytes(mut self, max_bytes: u64) -> Self {
        self.max_bytes = max_bytes;
        self
    }

    /// The store. No file is touched.
    pub fn build(self) -> ErrorStore {
        let Self { path, redactor, clock, fsync, max_bytes } = self;
        let writer = Mutex::new(Writer::new(max_bytes, fsync));
        ErrorStore(Arc::new(Shared { path, redactor, clock, writer }))
    }
}

impl ErrorStore {
    /// Starts on a store whose live file is `path`. Rotated files add `.1` to `.5` to that name.
    pub fn builder(path: impl Into<PathBuf>) -> ErrorStoreBuilder {
        ErrorStoreBuilder {
            path: path.into(),
            redactor: LazyLock::new(Box::new(Redactor::new)),
            clock: Box::new(SystemClock),
            fsync: false,
            max_bytes: 10 << 20,
        }
    }

    /// The live file.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Redacts an error, appends it and returns its id. From then on it survives `kill -9`.
    pub fn record(&self, error: NewError) -> Result<String, StoreError> {
        let now = self.0.clock.now();
        // Each `RandomState` has new keys, which begin with the system's random numbers.
        let id = Digest(RandomState::new().hash_one(now)).short();
        let mut entry = ErrorEntry::new(id, now, error);
        entry.redact(&self.0.redactor);
        Limits::ENTRY.apply(&mut entry);
        let line = entry.framed().map_err(StoreError::io("write", self.path()))?;
        lock(&self.0.writer).append(self.path(), &line)?;
        Ok(entry.id)
    }

    /// The newest entries that match, through all the rotated files.
    pub fn read(&self, query: &Query) -> Result<Page, StoreError> {
        self.page(&snapshot(self.path())?, query)
    }

    /// What [`read`](Self::read) gives, and the cursor at which the log then ended.
    pub fn tail(&self, query: &Query) -> Result<(Page, Cursor), StoreError> {
        let mut segments = snapshot(self.path())?;
        let cursor = Cursor::end_of(&mut segments)?;
        Ok((self.page(&segments, query)?, cursor))
    }

    /// The next entries that match, oldest first. The batch ends with the line that reaches the
    /// query's limit. It does not wait for new entries.
    pub fn read_after(&self, cursor: &Cursor, query: &Query) -> Result<Batch, StoreError> {
        let sieve = Sieve::new(query, &self.0.redactor)?;
        cursor.advance(&snapshot(self.path())?, sieve, query.limit)
    }

    /// Every entry that matches, with repeats folded together. The query's limit counts groups.
    pub fn group(&self, query: &Query) -> Result<Groups, StoreError> {
        let mut grouper = Grouper::new();
        let segments = snapshot(self.path())?;
        let damaged = self.scan(&segments, query, usize::MAX, |entry| grouper.add(entry))?;
        let mut found = grouper.finish(query.offset.saturating_add(query.limit));
        found.groups.drain(..query.offset.min(found.groups.len()));
        Ok(Groups { damaged, ..found })
    }

    /// Removes every entry, with the rotated files.
    pub fn clear(&self) -> Result<(), StoreError> {
        lock(&self.0.writer).clear(self.path())
    }

    /// What to run after a clear, if `report` has a result that was drawn from the entries.
    #[doc(hidden)]
    pub fn dependent_check(report: &Report) -> Option<Scope> {
        let result = report.get("recent_errors")?;
        Some(Scope::all().category(result.category.clone()).ids([&result.check_id]))
    }

    fn page(&self, segments: &[Segment], query: &Query) -> Result<Page, StoreError> {
        let (mut entries, mut to_skip) = (Vec::new(), query.offset);
        let keep = |entry| if to_skip > 0 { to_skip -= 1 } else { entries.push(entry) };
        let damaged = self.scan(segments, query, query.offset.saturating_add(query.limit), keep)?;
        Ok(Page { entries, damaged })
    }

    /// Visits up to `wanted` matching entries, newest first, and counts the damaged lines.
    fn scan(
        &self,
        segments: &[Segment],
        query: &Query,
        mut wanted: usize,
        mut visit: impl FnMut(ErrorEntry),
    ) -> Result<usize, StoreError> {
        let mut sieve = Sieve::new(query, &self.0.redactor)?;
        for segment in segments {
            let mut blocks = Blocks::new(segment, 0);
            while wanted > 0 {
                let mut lines = match blocks.take_last() {
                    Ok(Some(Block::Lines(block))) => sieve.candidates(block),
                    Ok(Some(Block::Oversized)) => {
                        sieve.damaged += 1;
                        continue;
                    }
                    Ok(None) => break,
                    Err(error) => return Err(StoreError::io("read", &segment.path)(error)),
                };
                while let Some(line) = lines.pop().filter(|_| wanted > 0) {
                    for entry in sieve.entries(line).into_iter().rev().take(wanted) {
                        wanted -= 1;
                        visit(entry);
                    }
                }
            }
        }
        Ok(sieve.damaged)
    }
}

impl ErrorSink for ErrorStore {
    fn record(&self, error: NewError) -> Result<String, BoxError> {
        Ok(Self::record(self, error)?)
    }
}
