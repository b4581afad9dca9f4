//! Why a job was refused, or not recorded.

use std::{io, path::PathBuf};

use health_core::{
    StateError,
    support::text::{one_line, truncate},
};

const MAX_NAME_BYTES: usize = 64;

/// Why a job was refused, or not recorded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JobError {
    /// The job name is invalid.
    #[error(
        "`{0}` is not a valid job name: use up to {MAX_NAME_BYTES} ASCII letters, digits, `-`, `_` \
         and `.`, and start with a letter or a digit"
    )]
    InvalidName(String),
    /// A cron expression or a time zone is wrong.
    #[error("{0}")]
    InvalidSchedule(String),
    /// There are this many jobs already.
    #[error("the limit of {0} jobs is reached; drop some with `agent-health jobs forget`")]
    TooMany(usize),
    /// A job's folder cannot be used.
    #[error("cannot use {path}: {source}")]
    #[non_exhaustive]
    Folder {
        /// The folder.
        path: PathBuf,
        /// The underlying I/O error.
        source: io::Error,
    },
    /// A job's record cannot be read or written.
    #[error(transparent)]
    State(#[from] StateError),
}

/// Rejects a name that cannot be used unescaped in a URL, a command and a file name.
pub fn validate_name(name: &str) -> Result<(), JobError> {
    let is_valid = name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if is_valid { Ok(()) } else { Err(JobError::InvalidName(quoted(name))) }
}

/// Makes outside text safe to quote in an error.
pub(super) fn quoted(text: &str) -> String {
    truncate(&one_line(text), 80).into_owned()
}
