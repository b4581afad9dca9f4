//! Appends to, rotates and clears the log, safely alongside other processes.
//!
//! The lock is on the live file itself, and is valid only while that file has the live name.
//! Renaming or removing it is the last step of a rotation or a clear, so whoever locks the next
//! live file finds that work complete. Each entry is one `write` in append mode, which keeps it
//! intact even alongside writers that take no lock.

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

/// The lock is normally held for microseconds. A process that holds it this long is suspended.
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
    /// Where our last line ended. If the file still ends there, it has no partial line.
    end: u64,
    /// The last wait for this file's lock timed out, so do not wait again.
    is_stuck: bool,
}

/// Exclusive access to the live file.
struct LockedFile {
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
            let mut locked = self.lock_live(path).map_err(StoreError::io("write", path))?;
            let is_full = locked.len > 0 && locked.len + framed.len() as u64 > self.max_bytes;
            if is_full {
                let rotated = locked.rotate(path);
                // If rotation fails, keep appending until the file is twice its limit.
                if rotated.is_ok() || locked.len >= self.max_bytes.saturating_mul(2) {
                    self.unlock(locked);
                    rotated?;
                    continue;
                }
            }
            let written = locked.write(framed).and_then(|()| self.sync(&locked, path));
            self.unlock(locked);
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
        let locked = self.lock_live(path).map_err(StoreError::io("clear", path))?;
        let cleared = locked.require_lock(path).and_then(|()| {
            paths.try_for_each(|path| {
                let removed = files::optional(fs::remove_file(&path));
                removed.map(drop).map_err(StoreError::io("clear", &path))
            })
        });
        self.unlock(locked);
        // An open file keeps its space on the disk.
        self.live = None;
        cleared
    }

    fn lock_live(&mut self, path: &Path) -> io::Result<LockedFile> {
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
                    return Err(io::Error::other("it keeps being replaced"));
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
            return Ok(LockedFile { live, len, is_locked });
        }
    }

    fn unlock(&mut self, LockedFile { live, .. }: LockedFile) {
        // Should this fail, closing the file lets go of the lock.
        self.live = FileExt::unlock(&live.file).is_ok().then_some(live);
    }

    fn sync(&self, locked: &LockedFile, path: &Path) -> io::Result<()> {
        if self.fsync {
            locked.live.file.sync_data()?;
            // Sync the folder too, since the file's creator may not have.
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

impl LockedFile {
    fn require_lock(&self, path: &Path) -> Result<(), StoreError> {
        if self.is_locked { Ok(()) } else { Err(StoreError::Locked { path: path.into() }) }
    }

    fn rotate(&self, path: &Path) -> Result<(), StoreError> {
        self.require_lock(path)?;
        // An interrupted rotation leaves a gap in the numbers. Fill it, so that no extra file is
        // dropped.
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
        // After a short write, rewrite the whole line, since the rest could land after another
        // writer's. On a full disk, this second write returns the real error.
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
