//! A common form for the contents of other schedulers' stores.

use std::path::PathBuf;

use chrono::{DateTime, Utc};

pub(super) struct Store {
    /// `hermes`, for ids.
    pub(super) id: &'static str,
    /// `Hermes`, for messages.
    pub(super) name: &'static str,
    pub(super) profile: Option<String>,
    pub(super) file: PathBuf,
    /// Its jobs, or why they could not be read.
    pub(super) entries: Result<Vec<Entry>, String>,
    /// When its timer last fired, and when it last did so without error, if the store records that.
    pub(super) last_tick: Option<DateTime<Utc>>,
    pub(super) last_good_tick: Option<DateTime<Utc>>,
    /// The start of its commands, such as `hermes -p work`.
    pub(super) program: String,
}

#[derive(Default)]
pub(super) struct Entry {
    pub(super) id: String,
    /// Empty if it has none of its own.
    pub(super) name: String,
    pub(super) schedule: Option<String>,
    /// Paused by its owner, or finished.
    pub(super) is_off: bool,
    /// Why its scheduler has disabled it after failures, if it has.
    pub(super) disabled_for: Option<String>,
    pub(super) next_run: Option<DateTime<Utc>>,
    pub(super) running_since: Option<DateTime<Utc>>,
    pub(super) last_run: Option<DateTime<Utc>>,
    pub(super) seconds: Option<f64>,
    /// How the last run failed, and the error that it left.
    pub(super) failure: Option<(&'static str, String)>,
}

pub(super) const FAILED: &str = "failed";
pub(super) const UNDELIVERED: &str = "ended, but its result was not delivered";
