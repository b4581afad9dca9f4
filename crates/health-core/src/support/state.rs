//! Versioned JSON files under the state folder: `{"version": N, "data": ...}`.

use std::{
    fs::File,
    io,
    marker::PhantomData,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use fs2::FileExt;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use super::files;

const MAX_BYTES: u64 = 256 << 20;

/// Why a state file could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StateError {
    /// The file could not be read.
    #[error("cannot read {path}: {source}")]
    #[non_exhaustive]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The file could not be written.
    #[error("cannot write {path}: {source}")]
    #[non_exhaustive]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The content is not what we write.
    #[error("{path} is damaged: {source}")]
    #[non_exhaustive]
    Damaged {
        /// The file.
        path: PathBuf,
        /// Where reading stopped.
        source: serde_json::Error,
    },
    /// Another release wrote the file, in a format that this one does not know.
    #[error("{path} has format version {version}, which this release cannot read")]
    #[non_exhaustive]
    UnknownVersion {
        /// The file.
        path: PathBuf,
        /// The version that it states.
        version: u32,
    },
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    data: T,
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
        let damaged = |source| StateError::Damaged { path: path(), source };
        let Envelope::<&RawValue> { version, data } =
            serde_json::from_slice(&bytes).map_err(damaged)?;
        if version != self.version {
            return Err(StateError::UnknownVersion { path: path(), version });
        }
        serde_json::from_str(data.get()).map(Some).map_err(damaged)
    }

    /// Replaces the content atomically.
    pub fn save(&self, data: &T) -> Result<(), StateError> {
        serde_json::to_vec(&Envelope { version: self.version, data })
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
