//! The check that reads the log for what no probe can see.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use health_core::{
    Category, Check, CheckInfo, CheckSource, Context, Outcome, Severity,
    alert::LOG_SOURCE,
    async_trait,
    support::{text::error_chain, time},
    sync_check,
};
use health_playbooks::{Diagnosis, Playbooks};
use health_store::{ErrorEntry, ErrorStore, Query, StoreError};
use serde_json::json;

use crate::diagnose;

/// How many of the newest entries are read: more only while those are all recent.
const READS: [usize; 3] = [20, 100, 500];
/// How long the check is still listed, as ok, after an issue, so that its end is told as such.
const LINGERS: TimeDelta = TimeDelta::minutes(70);
/// How far ahead another writer's clock may be.
const SKEW: TimeDelta = TimeDelta::minutes(1);
const MAX_WINDOW: TimeDelta = TimeDelta::days(366);

/// The `recent_errors` check: errors whose playbook gives them a severity are an issue until they
/// stop. Failures of an agent's tools and agent-health's own alerts never count.
///
/// It is listed only while there is such an issue, and for a while after.
#[derive(Clone, Debug)]
#[must_use]
pub struct RecentErrors {
    errors: ErrorStore,
    playbooks: Playbooks,
    window: TimeDelta,
    ignored: Vec<String>,
}

/// The errors of one kind, in order of time.
struct Series<'a> {
    diagnosis: Diagnosis<'a>,
    severity: Severity,
    times: Vec<DateTime<Utc>>,
}

impl RecentErrors {
    /// Watches this log.
    pub fn new(errors: ErrorStore, playbooks: Playbooks) -> Self {
        Self { errors, playbooks, window: TimeDelta::minutes(15), ignored: Vec::new() }
    }

    /// Sets for how long an error counts, up to a year. The default is 15 minutes.
    pub fn window(self, window: Duration) -> Self {
        Self { window: TimeDelta::from_std(window).unwrap_or(MAX_WINDOW).min(MAX_WINDOW), ..self }
    }

    /// Makes no issue of this kind of error, which is the name of its playbook.
    pub fn ignore(mut self, kind: impl Into<String>) -> Self {
        self.ignored.push(kind.into());
        self
    }

    /// The newest entries, back to `start` at least if the limit allows. A query by time would go
    /// through the whole log.
    fn read_back_to(&self, start: DateTime<Utc>) -> Result<Vec<ErrorEntry>, StoreError> {
        let mut entries = Vec::new();
        for limit in READS {
            entries = self.errors.read(&Query::new().limit(limit))?.entries;
            let oldest = entries.iter().rev().find_map(ErrorEntry::time);
            if entries.len() < limit || oldest.is_some_and(|time| time < start) {
                break;
            }
        }
        Ok(entries)
    }

    /// The outcome, with the section that it belongs in; `None` when there is nothing to tell.
    fn look(&self, now: DateTime<Utc>) -> Option<(Outcome, &'static str)> {
        let start = now - self.window - LINGERS;
        match self.read_back_to(start) {
            Ok(entries) => self.judge(self.series(&entries, start, now), now),
            Err(error) => {
                let message = format!("The error log cannot be read: {}", error_chain(&error));
                let fix = "Give the file back to this user, or move away what stands in its place";
                Some((Outcome::warning(message).fix(fix), "storage"))
            }
        }
    }

    fn series(
        &self,
        entries: &[ErrorEntry],
        start: DateTime<Utc>,
        now: DateTime<Utc>,
    ) -> Vec<Series<'_>> {
        let counted =
            entries.iter().filter(|entry| entry.source != LOG_SOURCE).filter_map(|entry| {
                let time = entry.time().filter(|time| (start..=now + SKEW).contains(time))?;
                let diagnosis = diagnose(entry, &self.playbooks)?;
                let is_wanted = !self.ignored.iter().any(|kind| kind == diagnosis.kind);
                Some((time, diagnosis, diagnosis.severity.filter(|_| is_wanted)?))
            });
        let mut by_kind = BTreeMap::new();
        for (time, diagnosis, severity) in counted {
            let new = Series { diagnosis, severity, times: Vec::new() };
            by_kind.entry(diagnosis.kind).or_insert(new).times.push(time);
        }
        by_kind.values_mut().for_each(|series| series.times.sort_unstable());
        by_kind.into_values().collect()
    }

    fn judge(
        &self,
        mut all: Vec<Series<'_>>,
        now: DateTime<Utc>,
    ) -> Option<(Outcome, &'static str)> {
        let was_issue = all.iter().any(|Series { diagnosis, times, .. }| {
            let mut runs = times.windows(diagnosis.after.max(1));
            runs.any(|run| run[run.len() - 1] - run[0] <= self.window)
        });
        all.retain_mut(|Series { diagnosis, times, .. }| {
            times.retain(|&time| now - time <= self.window);
            times.len() >= diagnosis.after.max(1)
        });
        // By severity and then by name: an order by time or count would reword the prompt.
        all.sort_by_key(|series| Reverse(series.severity));
        let Some(worst) = all.first() else {
            return was_issue.then(|| (Outcome::ok("The errors have stopped"), "backend"));
        };

        let causes: Vec<_> = all.iter().map(|series| series.diagnosis.cause).collect();
        // Not a map by kind: the value of a key named `bad_key` would be redacted.
        let counts =
            all.iter().map(|it| json!({"kind": it.diagnosis.kind, "count": it.times.len()}));
        let last_seen = all.iter().filter_map(|series| series.times.last()).max();
        let outcome =
            Outcome::new(worst.severity, format!("Seen in the log: {}", causes.join("; ")))
                .fix(worst.diagnosis.fix())
                .detail("playbook", worst.diagnosis.kind)
                .detail("counts", Vec::from_iter(counts))
                .detail("last_seen", last_seen.map(time::iso));
        let section = match worst.diagnosis.kind {
            "bad_key" | "no_credit" => "api_keys",
            "disk_full" => "storage",
            _ => "backend",
        };
        Some((if section == "storage" { outcome.root_cause() } else { outcome }, section))
    }
}

#[async_trait]
impl CheckSource for RecentErrors {
    fn category(&self) -> Category {
        Category::CONNECTIVITY
    }

    async fn checks(&self, cx: &Context) -> Vec<Arc<dyn Check>> {
        let (this, now) = (self.clone(), cx.now());
        let found = tokio::task::spawn_blocking(move || this.look(now)).await;
        let failed = |error| Some((Outcome::skipped(format!("The log was not read: {error}")), ""));
        let Some((outcome, section)) = found.unwrap_or_else(failed) else { return Vec::new() };
        let info = CheckInfo::new("recent_errors", "Recent Errors", self.category());
        vec![Arc::new(sync_check(info.section(section), move |_| outcome.clone()))]
    }
}
