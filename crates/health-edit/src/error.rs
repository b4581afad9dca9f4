//! Why a file was not changed.

use std::{io, path::PathBuf};

use health_core::StateError;

/// Why an edit was not made, or not undone.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EditError {
    /// A file could not be written.
    #[error("cannot write {path}: {source}")]
    Write {
        /// The file.
        path: PathBuf,
        /// The underlying I/O error.
        source: io::Error,
    },
    /// The journal could not be used, and nothing was changed.
    #[error("the journal of edits cannot be used: {0}")]
    Journal(#[from] StateError),
    /// The file changed after the edit, and undoing the edit would lose that change.
    #[error("{path} has changed since, so nothing was undone. The change was: {what}")]
    ChangedSince {
        /// The file.
        path: PathBuf,
        /// What the edit did.
        what: String,
    },
}
