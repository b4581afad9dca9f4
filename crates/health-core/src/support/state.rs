//! Versioned JSON files under the state folder.

use std::{
    fs::File,
    io,
    marker::PhantomData,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant, UNIX_EPOCH},
};

use fs2::FileExt;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    envelope::{self, Unopened},
    files,
};
use crate::StateError;

const MAX_BYTES: u64 = 256 << 20;

/// Differs once a file has been written, replaced or removed. The default is that of no file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp(Option<(u64, u64, i64, i64)>);

impl Stamp {
    /// That of the file as it is now.
    pub fn of(path: &Path) -> Self {
        Self(path.metadata().ok().map(|it| (it.ino(), it.len(), it.mtime(), it.mtime_nsec())))
    }

    /// Whether its file was last written in an earlier second than the other's, or is missing.
    pub(crate) fn is_older_than(self, other: Self) -> bool {
        let modified = |stamp: Self| stamp.0.map(|(_, _, seconds, _)| seconds);
        modified(self) < modified(other)
    }

    /// Whether any later write is sure to change it. A file's time is coarse, so one that has just
    /// been written can be written again and keep its stamp.
    pub(crate) fn is_settled(self) -> bool {
        let Self(Some((_, _, seconds, nanos))) = self else { return true };
        // FAT counts in steps of two seconds. A finer time advances at each tick of the kernel.
        let step = Duration::from_millis(if nanos == 0 { 3_000 } else { 50 });
        let modified = Duration::new(seconds.max(0).cast_unsigned(), nanos as u32);
        UNIX_EPOCH.elapsed().is_ok_and(|now| now.abs_diff(modified) > step)
    }
}

/// One state file that holds a `T`.
#[derive(Debug)]
pub struct StateFile<T> {
    path: PathBuf,
    version: u32,
    sync: bool,
    content: PhantomData<fn() -> T>,
}

impl<T> Clone for StateFile<T> {
    fn clone(&self) -> Self {
        Self { path: self.path.clone(), ..*self }
    }
}

impl<T: Serialize + DeserializeOwned> StateFile<T> {
    /// The file at `path`, in format `version`. Nothing is touched yet.
    pub fn new(path: impl Into<PathBuf>, version: u32) -> Self {
        Self { path: path.into(), version, sync: false, content: PhantomData }
    }

    /// Makes each save outlast a power cut, for state that cannot be made again.
    #[must_use]
    pub fn synced(self) -> Self {
        Self { sync: true, ..self }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The content, or `None` if there is no file.
    pub fn load(&self) -> Result<Option<T>, StateError> {
        let path = || self.path.clone();
        let read = files::optional(files::read(&self.path, MAX_BYTES));
        let Some(bytes) = read.map_err(|source| StateError::Read { path: path(), source })? else {
            return Ok(None);
        };
        envelope::open(self.version, &bytes).map(Some).map_err(|unopened| match unopened {
            Unopened::Damaged(source) => StateError::Damaged { path: path(), source },
            Unopened::OtherVersion(version) => StateError::UnknownVersion { path: path(), version },
        })
    }

    /// Replaces the content atomically.
    pub fn save(&self, data: &T) -> Result<(), StateError> {
        envelope::seal(self.version, data)
            .map_err(io::Error::from)
            .and_then(|bytes| files::replace(&self.path, &bytes, self.sync))
            .map_err(|source| StateError::Write { path: self.path.clone(), source })
    }

    /// Excludes other processes from a load-change-save until the returned file is dropped.
    ///
    /// Blocks for up to `patience`. `None` means that the lock could not be had, and the caller
    /// should go on without it: a stopped process must not silence the others.
    pub fn lock(&self, patience: Duration) -> Option<File> {
        let file = files::open_lock(&self.path.with_extension("lock")).ok()?;
        let start = Instant::now();
        while FileExt::try_lock_exclusive(&file).is_err() {
            if start.elapsed() >= patience {
                return None;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Some(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_that_is_no_file_is_replaced() {
        let dir = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink("a.lock", dir.path().join("a.lock")).unwrap();
        let file = StateFile::<()>::new(dir.path().join("a.json"), 1);
        let held = file.lock(Duration::ZERO);
        assert!(held.is_some() && file.lock(Duration::ZERO).is_none());
    }
}
