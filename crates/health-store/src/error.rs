//! Why the log could not be used.

use std::{
    io,
    path::{Path, PathBuf},
};

pub(crate) const MAX_SEARCH_CHARS: usize = 1_000;

/// Why the log could not be written, read or cleared.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// An I/O error, such as a full disk.
    #[error("cannot {action} the error log {}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// What was tried: `write`, `read`, `rotate` or `clear`.
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// Another process holds the lock and does not let go.
    #[error("the error log {} stays locked by another process; is one stopped?", path.display())]
    #[non_exhaustive]
    Locked {
        /// The file.
        path: PathBuf,
    },
    /// The text to search for is over the limit.
    #[error("the search text is over the limit of {MAX_SEARCH_CHARS} characters")]
    SearchTooLong,
}

impl StoreError {
    /// For `map_err`.
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action, path: path.into(), source }
    }
}
