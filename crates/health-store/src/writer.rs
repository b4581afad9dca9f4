//! Appends, rotates and clears, among other processes that do the same.
//!
//! The lock is on the live file itself, and counts only while that file still has the live name.
//! Renaming or removing it is the last step of a rotation or a clear, so whoever locks the next
//! live file finds that work done. An entry is one `write` in append mode, which is what keeps it
//! whole beside writers that take no lock.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::FileExt as _,
    path::Path,
    time::{Duration, Instant},
};

use fs2::FileExt;
use health_core::support::files;

use crate::{
    StoreError,
    segments::{FileId, MAX_ATTEMPTS, OLDEST, numbered},
};

/// A holder needs microseconds. One that takes this long has been stopped.
const LOCK_WAIT: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

#[derive(Debug)]
pub(crate) struct Writer {
    max_bytes: u64,
    fsync: bool,
    /// Kept open between appends.
    live: Option<Live>,
}

#[derive(Debug)]
struct Live {
    file: File,
    id: FileId,
    /// Where our last line ended. A file that still ends there is not torn.
    end: u64,
    /// The last wait for this file's lock was in vain, so the next is not sat through.
    is_stuck: bool,
}

/// The live file while it is ours to change.
struct Turn {
    live: Live,
    len: u64,
    is_locked: bool,
}

impl Writer {
    pub(crate) fn new(max_bytes: u64, fsync: bool) -> Self {
        Self { max_bytes, fsync, live: None }
    }

    /// Appends a line that has a line feed on both sides.
    pub(crate) fn append(&mut self, path: &Path, framed: &[u8]) -> Result<(), StoreError> {
        for _ in 0..MAX_ATTEMPTS {
            let mut turn = self.take_turn(path).map_err(StoreError::io("write", path))?;
            let is_full = turn.len > 0 && turn.len + framed.len() as u64 > self.max_bytes;
            if is_full {
                let rotated = turn.rotate(path);
                // An entry matters more than a file's size, up to a point.
                if rotated.is_ok() || turn.len >= self.max_bytes.saturating_mul(2) {
                    self.end_turn(turn);
                    rotated?;
                    continue;
                }
            }
            let written = turn.write(framed).and_then(|()| self.sync(&turn, path));
            self.end_turn(turn);
            return written.map_err(StoreError::io("write", path));
        }
        Err(StoreError::io("rotate", path)(io::Error::other("it stays full")))
    }

    pub(crate) fn clear(&mut self, path: &Path) -> Result<(), StoreError> {
        // Oldest first: what a kill leaves behind is still the newest part of the log.
        let mut paths = (0..=OLDEST).rev().map(|number| numbered(path, number));
        if paths.clone().all(|path| matches!(path.try_exists(), Ok(false))) {
            return Ok(());
        }
        let turn = self.take_turn(path).map_err(StoreError::io("clear", path))?;
        let cleared = turn.require_lock(path).and_then(|()| {
            paths.try_for_each(|path| {
                let removed = files::optional(fs::remove_file(&path));
                removed.map(drop).map_err(StoreError::io("clear", &path))
            })
        });
        self.end_turn(turn);
        // An open file keeps its space on the disk.
        self.live = None;
        cleared
    }

    fn take_turn(&mut self, path: &Path) -> io::Result<Turn> {
        let (mut waiting_since, mut moves) = (None, 0);
        loop {
            let mut live = self.live.take().map_or_else(|| Live::open(path), Ok)?;
            let is_locked = match FileExt::try_lock_exclusive(&live.file) {
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                result => result.is_ok(),
            };
            let Some(len) = live.id.len_at(path) else {
                let _ = FileExt::unlock(&live.file);
                moves += 1;
                if moves == MAX_ATTEMPTS {
                    return Err(io::Error::other("it is replaced without pause"));
                }
                continue;
            };
            if !is_locked && !live.is_stuck {
                let waited = waiting_since.get_or_insert_with(Instant::now).elapsed();
                if waited < LOCK_WAIT {
                    self.live = Some(live);
                    std::thread::sleep(waited.clamp(Duration::from_micros(20), LONGEST_PAUSE));
                    continue;
                }
                tracing::warn!("{} stays locked by another process", path.display());
            }
            live.is_stuck = !is_locked;
            return Ok(Turn { live, len, is_locked });
        }
    }

    fn end_turn(&mut self, Turn { live, .. }: Turn) {
        // Should this fail, closing the file lets go of the lock.
        self.live = FileExt::unlock(&live.file).is_ok().then_some(live);
    }

    fn sync(&self, turn: &Turn, path: &Path) -> io::Result<()> {
        if self.fsync {
            turn.live.file.sync_data()?;
            // The file's name must be on the disk too, and its creator may not have seen to that.
            File::open(folder(path))?.sync_all()?;
        }
        Ok(())
    }
}

impl Live {
    fn open(path: &Path) -> io::Result<Self> {
        let open = || files::open(path, File::options().read(true).append(true).create(true));
        let file = match files::optional(open())? {
            Some(file) => file,
            None => files::create_private_dir(folder(path)).and_then(|()| open())?,
        };
        Ok(Self { id: FileId::of(&file.metadata()?), file, end: 0, is_stuck: false })
    }
}

impl Turn {
    fn require_lock(&self, path: &Path) -> Result<(), StoreError> {
        if self.is_locked { Ok(()) } else { Err(StoreError::Locked { path: path.into() }) }
    }

    fn rotate(&self, path: &Path) -> Result<(), StoreError> {
        self.require_lock(path)?;
        // A killed rotation leaves a free number. Filling it drops no second file.
        let is_free = |number: &usize| !numbered(path, *number).exists();
        for number in (0..(1..OLDEST).find(is_free).unwrap_or(OLDEST)).rev() {
            if self.live.id.len_at(path).is_none() {
                break; // A writer without the lock has just done it.
            }
            let from = numbered(path, number);
            let renamed = files::optional(fs::rename(&from, numbered(path, number + 1)));
            renamed.map_err(StoreError::io("rotate", &from))?;
        }
        Ok(())
    }

    fn write(&mut self, framed: &[u8]) -> io::Result<()> {
        let first_try = if self.is_torn()? { framed } else { &framed[1..] };
        // The rest of a short write could land behind another writer's line, so the second try
        // starts over. On a full disk it is the one that brings the system's reason.
        for line in [first_try, framed] {
            let written = self.live.file.write(line)?;
            if written == line.len() {
                self.live.end = self.len + written as u64;
            }
            // Without its line feed the entry is whole, and another try would repeat it.
            if written >= line.len() - 1 {
                return Ok(());
            }
        }
        Err(io::ErrorKind::StorageFull.into())
    }

    fn is_torn(&self) -> io::Result<bool> {
        let mut last = [b'\n'];
        if self.len > 0 && self.len != self.live.end {
            self.live.file.read_at(&mut last, self.len - 1)?;
        }
        Ok(last != [b'\n'])
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
