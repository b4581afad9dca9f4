//! Reads the saved results once, for a process that shows them and exits.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Duration,
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{
    age::USUAL_TTL,
    disk::{Disk, abandoned},
};
use crate::{
    Report, StateError,
    support::state::{Stamp, StateFile},
};

/// The longest that a cache is used. Another release may derive its content by other rules.
const CACHED_FOR: Duration = Duration::from_secs(600);

/// Reads what a [`ResultStore`](crate::ResultStore) has saved, and keeps nothing in memory.
/// It caches its answers in the state folder, which suits a short-lived process such as a hook.
#[derive(Clone, Debug)]
#[must_use]
pub struct ResultReader {
    dir: PathBuf,
    ttl: Option<Duration>,
}

/// The current warnings and criticals, without the other results.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Issues {
    /// A report that has only them. Its status and its prompt block are those of the whole.
    #[serde(serialize_with = "Report::serialize_fields")]
    pub report: Report,
    /// When the newest run of all checks ended.
    pub last_whole_run: Option<DateTime<Utc>>,
}

/// A cache file, which may be deleted at any time.
#[derive(Serialize, Deserialize)]
struct Cache {
    inputs: Inputs,
    /// The lock files of running processes, and those of them that were found abandoned.
    locks: Vec<String>,
    abandoned: BTreeSet<String>,
    derived_at: DateTime<Utc>,
    holds_for: Duration,
    content: Issues,
}

/// All that a report depends on, but for the time.
#[derive(PartialEq, Serialize, Deserialize)]
struct Inputs {
    report: Stamp,
    mutes: Stamp,
    ttl: Option<Duration>,
}

impl ResultReader {
    /// A reader of the store in `state_dir`.
    pub fn in_dir(state_dir: impl AsRef<Path>) -> Self {
        Self { dir: state_dir.as_ref().into(), ttl: None }
    }

    /// Sets how long a result lasts, as [`ResultStore::ttl`](crate::ResultStore::ttl) does.
    pub fn ttl(self, ttl: Duration) -> Self {
        Self { ttl: Some(ttl), ..self }
    }

    /// What is known at `now`.
    pub fn report(&self, now: DateTime<Utc>) -> Result<Report, StateError> {
        Ok(self.cached("report.cache", |report| report, now)?.report)
    }

    /// What is wrong at `now`. The number of passing checks seldom adds to the time that this takes.
    pub fn issues(&self, now: DateTime<Utc>) -> Result<Issues, StateError> {
        self.cached("issues.cache", Report::into_issues, now)
    }

    /// The `part` of the report. It is kept in the file `name` until the results, the mutes, the
    /// time or the death of a process change it.
    fn cached(
        &self,
        name: &str,
        part: fn(Report) -> Report,
        now: DateTime<Utc>,
    ) -> Result<Issues, StateError> {
        let disk = Disk::in_dir(&self.dir);
        // Taken before the files are read, so that a write in between makes the cache miss.
        let (report, mutes) = (Stamp::of(disk.report.path()), Stamp::of(disk.mutes.path()));
        let inputs = Inputs { report, mutes, ttl: self.ttl };
        let file = StateFile::<Cache>::new(self.dir.join(name), 1);
        if !Stamp::of(file.path()).is_older_than(report)
            && let Ok(Some(cache)) = file.load()
            && cache.inputs == inputs
            && (now - cache.derived_at).to_std().is_ok_and(|age| age < cache.holds_for)
            && abandoned(&cache.locks) == cache.abandoned
        {
            return Ok(cache.content);
        }

        let may_cache = report.is_settled() && mutes.is_settled();
        let Some(mut results) = disk.report.load()? else { return Ok(Issues::default()) };
        let locks = results.locks();
        let abandoned = abandoned(&locks);
        results.abandoned.clone_from(&abandoned);
        let last_whole_run = results.last_whole_run.map(|run| run.ended);
        let (ttl, mutes) = (self.ttl.or(results.ttl).unwrap_or(USUAL_TTL), disk.mutes.list(now));
        let (report, holds_for) = results.derive(None, &mutes.unwrap_or_default(), ttl, now);
        let content = Issues { report: part(report), last_whole_run };
        let cache = Cache {
            inputs,
            locks,
            abandoned,
            derived_at: now,
            holds_for: holds_for.min(CACHED_FOR),
            content,
        };
        if may_cache && holds_for > Duration::from_secs(1) {
            let _ = file.save(&cache).inspect_err(|error| tracing::debug!("{error}"));
        }
        Ok(cache.content)
    }
}
