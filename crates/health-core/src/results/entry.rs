//! What the store holds, and its form in `report.json`.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize, Serializer};

use crate::{
    CheckInfo, CheckResult, Report, Status,
    result::{Deadline, Liveness},
    support::time,
};

/// The latest result of each check.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Saved<CheckResult, Source>")]
pub(crate) struct Results {
    pub(super) entries: Vec<Entry>,
    pub(super) last_run: Option<Run>,
    pub(super) last_whole_run: Option<Run>,
    /// For each removed key, the start of the run that removed it. A slower, older run cannot
    /// restore the result.
    pub(super) removed: BTreeMap<String, DateTime<Utc>>,
    /// The `results_ttl` of the last writer, for readers that do not load the settings.
    pub(super) ttl: Option<Duration>,
    /// Those of the [`locks`](Self::locks) whose processes were killed. It is not saved.
    pub(super) abandoned: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) result: CheckResult,
    pub(super) source: Source,
}

/// Where a result came from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Source {
    /// Who has seen this status, and when last. Empty for a result saved as a bare report.
    pub(super) observers: BTreeMap<String, DateTime<Utc>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) ttl: Option<Duration>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) expired: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) startup: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) section: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) file: Option<String>,
    /// The observers that last saw a failure, which another observer's pass has since replaced.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) overruled: BTreeSet<String>,
    /// An overruled observer found the failure again, so the observer that passed cannot see it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) disputed: bool,
    /// For a skipped result: the timestamp of the pass or failure that it replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) last_verdict: Option<DateTime<Utc>>,
    /// Patterns for the ids of the checks whose failure would explain this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) causes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) deadline: Option<Box<Deadline>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) liveness: Option<Box<Liveness>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Run {
    pub(super) ended: DateTime<Utc>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) ttl: Option<Duration>,
}

impl Entry {
    /// Its status, unless it has expired.
    pub(super) fn status(&self) -> Option<Status> {
        (!self.source.expired).then_some(self.result.status)
    }

    /// The last observer to submit this result, and when.
    pub(super) fn last_seen(&self) -> (&str, DateTime<Utc>) {
        let last = self.source.observers.iter().max_by_key(|(_, time)| **time);
        last.map_or(("", self.result.timestamp), |(name, time)| (name, *time))
    }

    /// The fields of the check's description that a [`Scope`](crate::Scope) filters on.
    pub(super) fn info(&self) -> CheckInfo {
        let Source { startup, section, .. } = &self.source;
        CheckInfo { startup: *startup, section: section.clone(), ..CheckInfo::of(&self.result) }
    }
}

/// The file format. A plain [`Report`] has only the first two fields, so each parses as the other.
#[derive(Serialize, Deserialize)]
struct Saved<R, S> {
    checks: Vec<R>,
    #[serde(with = "time::or_empty")]
    last_check: Option<DateTime<Utc>>,
    /// One for each of `checks`.
    #[serde(default = "Vec::new")]
    sources: Vec<S>,
    #[serde(default)]
    runs: Option<[Option<Run>; 2]>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    removed: BTreeMap<String, DateTime<Utc>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ttl: Option<Duration>,
}

impl From<Saved<CheckResult, Source>> for Results {
    fn from(saved: Saved<CheckResult, Source>) -> Self {
        let Saved { checks, last_check, mut sources, runs, removed, ttl } = saved;
        if sources.len() != checks.len() {
            let bare = |result: &CheckResult| Source {
                causes: result.caused_by.iter().cloned().collect(),
                ..Source::default()
            };
            sources = checks.iter().map(bare).collect();
        }
        let entries = checks.into_iter().zip(sources);
        let [last_run, last_whole_run] =
            runs.unwrap_or([last_check.map(|ended| Run { ended, ttl: None }); 2]);
        let entries = entries.map(|(result, source)| Entry { result, source }).collect();
        Self { entries, last_run, last_whole_run, removed, ttl, abandoned: BTreeSet::new() }
    }
}

impl Serialize for Results {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let saved = Saved {
            checks: self.entries.iter().map(|entry| &entry.result).collect(),
            last_check: self.last_run.map(|run| run.ended),
            sources: self.entries.iter().map(|entry| &entry.source).collect(),
            runs: Some([self.last_run, self.last_whole_run]),
            removed: self.removed.clone(),
            ttl: self.ttl,
        };
        saved.serialize(serializer)
    }
}

impl Results {
    /// The results of a report, whose observers are not known.
    pub(crate) fn of_report(report: &Report) -> Self {
        Self::from(Saved {
            checks: report.checks().to_vec(),
            last_check: report.last_check(),
            sources: Vec::new(),
            runs: None,
            removed: BTreeMap::new(),
            ttl: None,
        })
    }

    /// The lock files of the processes that the results say are running.
    pub(super) fn locks(&self) -> Vec<String> {
        let running = self.entries.iter().filter_map(|entry| entry.source.liveness.as_ref());
        running.flat_map(|liveness| &liveness.locks).cloned().collect()
    }

    /// The results as they are stored, whatever their age.
    pub(crate) fn into_report(mut self) -> Report {
        let Some(run) = self.last_run else { return Report::default() };
        self.link_causes();
        Report::new(self.entries.into_iter().map(|entry| entry.result).collect(), run.ended)
    }

    /// Points each explained issue at the root of its chain of causes.
    fn link_causes(&mut self) {
        let is_critical = |(_, entry): &(usize, &Entry)| entry.status() == Some(Status::Critical);
        let critical: Vec<_> = self.entries.iter().enumerate().filter(is_critical).collect();
        let cause_of = |effect: &Entry| {
            effect.source.causes.iter().find_map(|pattern| {
                let fits = |(_, cause): &&(usize, &Entry)| {
                    crate::causes::matches(pattern, &cause.result.check_id)
                        && cause.result.check_id != effect.result.check_id
                        && cause.result.reaches(&effect.result)
                };
                critical.iter().find(fits).map(|(index, _)| *index)
            })
        };
        let direct: Vec<_> = self.entries.iter().map(cause_of).collect();
        for (index, &first) in direct.iter().enumerate() {
            // Rules that form a circle have no root.
            let mut chain = std::iter::successors(first, |&cause| direct[cause]).take(direct.len());
            let root = chain.find(|&cause| direct[cause].is_none());
            let root = root.map(|root| self.entries[root].result.check_id.clone());
            self.entries[index].result.caused_by = root;
        }
    }
}
