//! Mutes: checks whose alerts a person does not want for a while.

use std::{collections::BTreeSet, path::Path, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use glob::Pattern;
use serde::{Deserialize, Serialize};

use crate::{
    Context, Report, StateError,
    support::{digest::Digest, state::StateFile, text, time},
};

const MAX_MUTES: usize = 1_000;
const MAX_CHARS: usize = 200;
const LONGEST: TimeDelta = TimeDelta::days(366);
/// How far ahead the clock of the host that made a mute may be.
const CLOCK_SKEW: TimeDelta = TimeDelta::hours(1);
const PATIENCE: Duration = Duration::from_secs(2);

/// Holds back the alerts of some checks until a set time. Their failures still count.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mute {
    /// Its unique id.
    pub id: String,
    /// A glob on check ids, such as `mcp:*`.
    pub pattern: String,
    /// Why; may be empty.
    pub reason: String,
    /// When it was made.
    #[serde(serialize_with = "time::serialize")]
    pub since: DateTime<Utc>,
    /// When it ends.
    #[serde(serialize_with = "time::serialize")]
    pub until: DateTime<Utc>,
}

/// Why a mute was not made or ended.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MuteError {
    /// The pattern, the reason or the duration cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// The limit on the number of mutes is reached.
    #[error("the limit of {MAX_MUTES} mutes is reached")]
    TooMany,
    /// Their file could not be used.
    #[error(transparent)]
    State(#[from] StateError),
}

/// Rejects a pattern that is not a valid glob on check ids.
pub(crate) fn validate_glob(pattern: &str) -> Result<(), String> {
    let is_line = !pattern.trim().is_empty() && !pattern.contains(char::is_control);
    if !is_line || pattern.chars().count() > MAX_CHARS {
        return Err(format!("a pattern is one line of 1 to {MAX_CHARS} characters"));
    }
    Pattern::new(pattern).map(drop).map_err(|error| format!("{pattern} is no glob: {}", error.msg))
}

/// An id matches itself, whatever brackets it holds.
pub(crate) fn glob_matches(pattern: &str, check_id: &str) -> bool {
    // Each mute is tried on each result, so compile a glob only if its literal start matches.
    let may_match =
        || pattern.find(['*', '?', '[']).is_some_and(|at| check_id.starts_with(&pattern[..at]));
    pattern == check_id
        || may_match() && Pattern::new(pattern).is_ok_and(|glob| glob.matches(check_id))
}

impl Mute {
    /// A mute that begins now, and lasts a year at most.
    pub fn new(
        pattern: &str,
        length: Duration,
        reason: &str,
        cx: &Context,
    ) -> Result<Self, MuteError> {
        validate_glob(pattern).map_err(MuteError::Invalid)?;
        let length = TimeDelta::from_std(length).ok().filter(|it| !it.is_zero() && *it <= LONGEST);
        let too_long = || MuteError::Invalid("a mute lasts over zero and up to 366 days".into());
        let since = cx.now();
        let until = since + length.ok_or_else(too_long)?;
        let reason = text::safe_line(reason, MAX_CHARS, cx.redactor());
        let parts = [pattern, &reason, &time::iso(&since), &time::iso(&until)];
        let id = parts.into_iter().fold(Digest::EMPTY, Digest::with).short();
        Ok(Self { id, pattern: pattern.into(), reason, since, until })
    }

    /// Whether its pattern matches this check.
    pub fn matches(&self, check_id: &str) -> bool {
        glob_matches(&self.pattern, check_id)
    }

    /// The ids in `report` that it matches, each once.
    pub fn matching(&self, report: &Report) -> Vec<String> {
        let ids = report.checks().iter().map(|result| &result.check_id);
        ids.filter(|id| self.matches(id)).cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub(crate) fn holds(&self, check_id: &str, now: DateTime<Utc>) -> bool {
        self.is_in_force(now) && self.matches(check_id)
    }

    /// A mute that begins far in the future was made while the clock was wrong. Without this rule,
    /// a mute of an hour could suppress alerts for a year.
    fn is_in_force(&self, now: DateTime<Utc>) -> bool {
        now < self.until && self.since - now <= (self.until - self.since).max(CLOCK_SKEW)
    }
}

/// `mutes.json` in a state folder, which every process that alerts from there obeys.
#[derive(Clone, Debug)]
pub struct Mutes(StateFile<Vec<Mute>>);

impl Mutes {
    /// The mutes in `state_dir`. Nothing is touched yet.
    pub fn in_dir(state_dir: impl AsRef<Path>) -> Self {
        Self(StateFile::new(state_dir.as_ref().join("mutes.json"), 1).synced())
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    /// Those that have not ended, oldest first.
    pub fn list(&self, now: DateTime<Utc>) -> Result<Vec<Mute>, StateError> {
        let mut mutes = self.0.load()?.unwrap_or_default();
        mutes.retain(|mute| mute.is_in_force(now));
        Ok(mutes)
    }

    /// Adds a mute beside the others.
    pub fn add(&self, mute: &Mute) -> Result<(), MuteError> {
        self.change(mute.since, |_| false, Some(mute)).map(drop)
    }

    /// Adds a mute in place of those with the same pattern.
    pub fn set(&self, mute: &Mute) -> Result<(), MuteError> {
        self.change(mute.since, |old| old.pattern == mute.pattern, Some(mute)).map(drop)
    }

    /// Ends the mutes that `which` picks, and returns them.
    pub fn end(
        &self,
        now: DateTime<Utc>,
        which: impl Fn(&Mute) -> bool,
    ) -> Result<Vec<Mute>, MuteError> {
        self.change(now, which, None)
    }

    fn change(
        &self,
        now: DateTime<Utc>,
        ends: impl Fn(&Mute) -> bool,
        new: Option<&Mute>,
    ) -> Result<Vec<Mute>, MuteError> {
        let _others_wait = self.0.lock(PATIENCE);
        let mutes = match self.list(now) {
            // A damaged file mutes nothing, so nothing is lost by replacing it.
            Err(StateError::Damaged { .. }) => Vec::new(),
            other => other?,
        };
        let (ended, mut kept): (Vec<_>, Vec<_>) = mutes.into_iter().partition(ends);
        kept.extend(new.cloned());
        if kept.len() > MAX_MUTES {
            return Err(MuteError::TooMany);
        }
        if new.is_some() || !ended.is_empty() {
            self.0.save(&kept)?;
        }
        Ok(ended)
    }
}

#[cfg(test)]
#[test]
fn what_a_release_stored_opens_whole() {
    health_testkit::assert_opens_whole("v1-projects/state/mutes.json", |path| {
        Mutes::in_dir(path.parent().unwrap()).0.load().unwrap()
    });
}
