//! Groups repeats of the same error, in bounded memory.

use std::{cmp::Reverse, collections::HashMap};

use chrono::{DateTime, Utc};
use serde::{Serialize, Serializer};

use crate::{ErrorEntry, entry::spell_time, fingerprint, limits::Limits};

const MAX_GROUPS: usize = 1_000;

/// The repeats of one error.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ErrorGroup {
    /// What [`ErrorEntry::fingerprint`] gives for each of them.
    pub fingerprint: String,
    /// How many there are.
    pub count: usize,
    /// The time of the earliest, if any has a time.
    #[serde(serialize_with = "serialize_time")]
    pub first_seen: Option<DateTime<Utc>>,
    /// The time of the latest.
    #[serde(serialize_with = "serialize_time")]
    pub last_seen: Option<DateTime<Utc>>,
    /// The latest, with long fields cut shorter than in the log.
    pub latest: ErrorEntry,
}

/// The result of grouping entries.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Groups {
    /// The one seen last comes first.
    pub groups: Vec<ErrorGroup>,
    /// The entries whose groups were over the limit.
    pub left_out: usize,
    /// How many damaged lines were skipped, if the entries came from a log.
    pub damaged: usize,
}

/// Groups entries from anywhere, in any order. It keeps the first 1,000 kinds that it meets, so
/// give it the newest first.
///
/// ```
/// use health_store::{ErrorEntry, Grouper, NewError};
///
/// let entry = |message| ErrorEntry::new("", Default::default(), NewError::new(message));
/// let mut grouper = Grouper::new();
/// grouper.extend(["Job 7: HTTP 429", "Job 8: HTTP 429", "Job 9: HTTP 401"].map(entry));
///
/// let counts: Vec<_> = grouper.finish(10).groups.iter().map(|group| group.count).collect();
/// assert_eq!(counts, [2, 1]);
/// ```
#[derive(Debug, Default)]
pub struct Grouper {
    groups: Vec<ErrorGroup>,
    positions: HashMap<u64, usize>,
    left_out: usize,
}

impl Grouper {
    /// An empty grouper.
    pub fn new() -> Self {
        Self::default()
    }

    /// Counts one entry.
    pub fn add(&mut self, mut entry: ErrorEntry) {
        let (digest, time) = (fingerprint::of(&entry), entry.time());
        let sample = || {
            Limits::SAMPLE.apply(&mut entry);
            entry
        };
        if let Some(&position) = self.positions.get(&digest.0) {
            let group = &mut self.groups[position];
            group.count += 1;
            group.first_seen = group.first_seen.into_iter().chain(time).min();
            if time > group.last_seen {
                (group.last_seen, group.latest) = (time, sample());
            }
        } else if self.groups.len() < MAX_GROUPS {
            self.positions.insert(digest.0, self.groups.len());
            self.groups.push(ErrorGroup {
                fingerprint: digest.short(),
                count: 1,
                first_seen: time,
                last_seen: time,
                latest: sample(),
            });
        } else {
            self.left_out += 1;
        }
    }

    /// The `limit` groups that were seen last.
    pub fn finish(self, limit: usize) -> Groups {
        let Self { mut groups, left_out, .. } = self;
        groups.sort_by_key(|group| Reverse(group.last_seen));
        let over_limit: usize = groups.iter().skip(limit).map(|group| group.count).sum();
        groups.truncate(limit);
        Groups { groups, left_out: left_out + over_limit, damaged: 0 }
    }
}

impl Extend<ErrorEntry> for Grouper {
    fn extend<I: IntoIterator<Item = ErrorEntry>>(&mut self, entries: I) {
        entries.into_iter().for_each(|entry| self.add(entry));
    }
}

fn serialize_time<S: Serializer>(time: &Option<DateTime<Utc>>, to: S) -> Result<S::Ok, S::Error> {
    time.map(spell_time).serialize(to)
}
