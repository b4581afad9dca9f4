//! A set of results, and the overall status that follows from it.

use std::{cmp::Reverse, collections::HashMap, fmt, path::Path};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize, Serializer};

use crate::{CheckResult, Redactor, Severity, Status, support::time};

/// The health of the whole system. Worse sorts higher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HealthStatus {
    /// No warning and no critical.
    Healthy,
    /// A warning, but no critical.
    Degraded,
    /// At least one critical.
    Unhealthy,
}

impl HealthStatus {
    /// The name used in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Healthy => "healthy",
            Self::Degraded => "degraded",
            Self::Unhealthy => "unhealthy",
        }
    }
}

impl fmt::Display for HealthStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// The latest result of each check. It serializes as its [`Summary`] plus `checks`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Report {
    checks: Vec<CheckResult>,
    #[serde(with = "time::or_empty")]
    last_check: Option<DateTime<Utc>>,
}

/// The overall status and the issues behind it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The overall status.
    pub status: HealthStatus,
    /// How many results there are, issues or not.
    pub check_count: usize,
    /// How many of them are not skipped. With none, `healthy` means only that nothing is known.
    #[serde(default)]
    pub verified: usize,
    /// The warnings and criticals, in the order of [`Report::issues`].
    pub issues: Vec<CheckResult>,
    /// When the last run ended. Before the first it is `""` in JSON.
    #[serde(with = "time::or_empty")]
    pub last_check: Option<DateTime<Utc>>,
}

impl Report {
    /// The report of a run that ended at `last_check`.
    pub fn new(checks: Vec<CheckResult>, last_check: DateTime<Utc>) -> Self {
        Self { checks, last_check: Some(last_check) }
    }

    /// Every result, in the order in which the checks were registered.
    pub fn checks(&self) -> &[CheckResult] {
        &self.checks
    }

    /// One check's result: the user's own, or else the first project's.
    pub fn get(&self, check_id: &str) -> Option<&CheckResult> {
        let with_id = self.checks.iter().filter(|result| result.check_id == check_id);
        with_id.min_by_key(|result| result.project.is_some())
    }

    /// How many results are not skipped.
    pub fn verified(&self) -> usize {
        self.checks.iter().filter(|result| result.status != Status::Skipped).count()
    }

    /// The user's own results and those of the project that holds this folder.
    #[must_use]
    pub fn for_folder(&self, folder: &Path) -> Self {
        let checks = self.checks.iter().filter(|result| result.applies_in(folder));
        Self { checks: checks.cloned().collect(), last_check: self.last_check }
    }

    /// This report and these results, each in place of one with the same key.
    #[must_use]
    pub fn with(mut self, results: impl IntoIterator<Item = CheckResult>) -> Self {
        for new in results {
            self.checks
                .retain(|old| (&old.check_id, &old.project) != (&new.check_id, &new.project));
            self.last_check.get_or_insert(new.timestamp);
            self.checks.push(new);
        }
        self
    }

    /// This report without the secrets that `redactor` has learnt since its results were saved.
    #[doc(hidden)]
    #[must_use]
    pub fn hiding_known(mut self, redactor: &Redactor) -> Self {
        self.checks.iter_mut().for_each(|result| result.hide_known(redactor));
        self
    }

    /// Whether both have the same issues, in the same steady words.
    pub fn has_same_issues(&self, other: &Self) -> bool {
        fn facts(it: &CheckResult) -> impl PartialEq {
            let words = (it.steady_message(), &it.fix_hint, &it.caused_by);
            (&it.check_id, &it.project, it.status, it.muted, words)
        }
        self.issues().into_iter().map(facts).eq(other.issues().into_iter().map(facts))
    }

    pub(crate) fn into_issues(mut self) -> Self {
        self.checks.retain(CheckResult::is_issue);
        self
    }

    /// Writes only what is needed to read it back, without the summary.
    pub(crate) fn serialize_fields<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a> {
            checks: &'a [CheckResult],
            #[serde(with = "time::or_empty")]
            last_check: Option<DateTime<Utc>>,
        }
        Fields { checks: &self.checks, last_check: self.last_check }.serialize(to)
    }

    pub(crate) fn by_key(&self) -> HashMap<String, &CheckResult> {
        self.checks.iter().map(|result| (result.key(), result)).collect()
    }

    pub(crate) fn mark_muted(&mut self, is_muted: impl Fn(&str) -> bool) {
        self.checks.iter_mut().for_each(|it| it.muted = it.is_issue() && is_muted(&it.check_id));
    }

    /// When the last run ended, whole or partial.
    pub fn last_check(&self) -> Option<DateTime<Utc>> {
        self.last_check
    }

    /// The time of the oldest result, which after a partial run is the report's true age.
    pub fn oldest_check(&self) -> Option<DateTime<Utc>> {
        self.checks.iter().map(|result| result.timestamp).min().or(self.last_check)
    }

    /// Unhealthy with any critical, else degraded with any warning, else healthy.
    pub fn status(&self) -> HealthStatus {
        match self.checks.iter().filter_map(|result| result.status.severity()).max() {
            Some(Severity::Critical) => HealthStatus::Unhealthy,
            Some(Severity::Warning) => HealthStatus::Degraded,
            None => HealthStatus::Healthy,
        }
    }

    /// The criticals and then the warnings. Within each, causes come first and effects last.
    pub fn issues(&self) -> Vec<&CheckResult> {
        let mut issues: Vec<_> = self.checks.iter().filter(|result| result.is_issue()).collect();
        let causes: Vec<_> = issues.iter().filter_map(|issue| issue.caused_by.as_ref()).collect();
        issues.sort_by_cached_key(|issue| {
            let explains_others = causes.contains(&&issue.check_id);
            (Reverse(issue.status.severity()), issue.caused_by.is_some(), !explains_others)
        });
        issues
    }

    /// The overall status and the issues.
    pub fn summary(&self) -> Summary {
        Summary {
            status: self.status(),
            check_count: self.checks.len(),
            verified: self.verified(),
            issues: self.issues().into_iter().cloned().collect(),
            last_check: self.last_check,
        }
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            summary: Summary,
            checks: &'a [CheckResult],
        }
        Whole { summary: self.summary(), checks: &self.checks }.serialize(serializer)
    }
}
