//! The `recent_errors` check, which finds failures in the error log that no probe can see.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use chrono::{DateTime, TimeDelta, Utc};
use health_core::{
    Category, Check, CheckInfo, CheckSource, Context, Fix, Listing, Outcome, Severity,
    alert::LOG_SOURCE,
    async_trait,
    support::{text::error_chain, time},
    sync_check,
};
use health_playbooks::{Diagnosis, Playbooks};
use health_store::{ErrorEntry, ErrorStore, Query, StoreError};
use serde_json::json;

use crate::{diagnose, explain};

/// Increasing numbers of entries to read. The next is tried only if all so far were recent.
const READS: [usize; 3] = [20, 100, 500];
/// How long the check stays listed as ok after an issue, so that the recovery gets sent.
const LISTED_AFTER_ISSUE: TimeDelta = TimeDelta::minutes(70);
/// How far ahead another writer's clock may be.
const SKEW: TimeDelta = TimeDelta::minutes(1);
const MAX_WINDOW: TimeDelta = TimeDelta::days(366);
const NAMES_IN_MESSAGE: usize = 3;
const MAX_NAME_BYTES: usize = 64;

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
    errors: Vec<(DateTime<Utc>, &'a ErrorEntry)>,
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

    /// Ignores this kind of error, given as the name of its playbook.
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

    /// Returns the outcome and its section, or `None` if the check should not be listed.
    fn look(&self, now: DateTime<Utc>) -> Option<(Outcome, &'static str)> {
        let start = now - self.window - LISTED_AFTER_ISSUE;
        match self.read_back_to(start) {
            Ok(entries) => self.judge(self.series(&entries, start, now), now),
            Err(error) => {
                let message = format!("The error log cannot be read: {}", error_chain(&error));
                let fix = "Give the file back to this user, or move away what stands in its place";
                Some((Outcome::warning(message).fix(fix), "storage"))
            }
        }
    }

    fn series<'a>(
        &'a self,
        entries: &'a [ErrorEntry],
        start: DateTime<Utc>,
        now: DateTime<Utc>,
    ) -> Vec<Series<'a>> {
        // A job's failure, and a crash that a supervisor waits out or gives up on, have checks of
        // their own.
        let counts = |entry: &&ErrorEntry| {
            let is_supervised = entry.source.starts_with("run:")
                && ["waited_out", "gave_up"].iter().any(|key| entry.context.contains_key(*key));
            entry.source != LOG_SOURCE && !entry.source.starts_with("job:") && !is_supervised
        };
        let counted = entries.iter().filter(counts).filter_map(|entry| {
            let time = entry.time().filter(|time| (start..=now + SKEW).contains(time))?;
            let diagnosis = diagnose(entry, &self.playbooks)?;
            let is_wanted = !self.ignored.iter().any(|kind| kind == diagnosis.kind);
            Some(((time, entry), diagnosis, diagnosis.severity.filter(|_| is_wanted)?))
        });
        let mut by_kind = BTreeMap::new();
        for (error, diagnosis, severity) in counted {
            let new = Series { diagnosis, severity, errors: Vec::new() };
            by_kind.entry(diagnosis.kind).or_insert(new).errors.push(error);
        }
        by_kind.values_mut().for_each(|series| series.errors.sort_by_key(|(time, _)| *time));
        by_kind.into_values().collect()
    }

    fn judge(
        &self,
        mut all: Vec<Series<'_>>,
        now: DateTime<Utc>,
    ) -> Option<(Outcome, &'static str)> {
        all.retain(|Series { diagnosis, errors, .. }| {
            let mut runs = errors.windows(diagnosis.after.max(1));
            runs.any(|run| run[run.len() - 1].0 - run[0].0 <= self.window)
        });
        let is_proof = all.iter().all(|series| series.diagnosis.until_success.is_none());
        let was_issue = !all.is_empty();
        all.retain_mut(|Series { diagnosis, errors, .. }| {
            errors.retain(|&(time, _)| now - time <= self.window);
            errors.len() >= diagnosis.after.max(1)
        });
        // By severity and then by name: an order by time or count would reword the prompt.
        all.sort_by_key(|series| Reverse(series.severity));
        if all.is_empty() {
            // The log shows no successes, so this never claims to have seen one.
            let caveat =
                if is_proof { "" } else { ", which does not show that requests work again" };
            let outcome = Outcome::ok(format!("The errors have stopped{caveat}"));
            return was_issue.then_some((outcome, "backend"));
        }
        self.issue(&all)
    }

    /// `all` has the worst first.
    fn issue(&self, all: &[Series<'_>]) -> Option<(Outcome, &'static str)> {
        let latest = |series: &Series<'_>| explain(series.errors.last()?.1, &self.playbooks);
        let known: Vec<_> = all.iter().filter_map(latest).collect();
        let causes: Vec<_> = known.iter().map(|known| known.cause.as_str()).collect();
        let worst = all.first()?;
        // Not a map by kind: the value of a key named `bad_key` would be redacted.
        let counts =
            all.iter().map(|it| json!({"kind": it.diagnosis.kind, "count": it.errors.len()}));
        let last_seen = all.iter().filter_map(|series| Some(series.errors.last()?.0)).max();
        let whose = members_of(all).and_then(|it| names(&it)).map(|names| format!(" of {names}"));
        let message =
            format!("Seen in the log{}: {}", whose.unwrap_or_default(), causes.join("; "));
        let kinds = Vec::from_iter(all.iter().map(|it| it.diagnosis.kind)).join(" ");
        let mut outcome = Outcome::new(worst.severity, message)
            .diagnosis(known.first()?.clone())
            .detail("playbook", worst.diagnosis.kind)
            .detail("counts", Vec::from_iter(counts))
            .detail("last_seen", last_seen.map(|time| time::iso(&time)));
        if all.len() > 1 {
            // A further cause is worth a new alert, and a new row in the history.
            let others = Fix::manual("See the fixes of the other causes.");
            let hint = known.first()?.clone().fix(others.command("agent-health errors --group"));
            outcome = outcome
                .fix(hint.fix_hint())
                .detail("kind", &*kinds)
                .detail("event", kinds)
                .confirmed();
        }
        if let Some(success) = all.iter().filter_map(|it| it.diagnosis.until_success).max() {
            outcome = outcome.until_success(success);
        }
        let section = match worst.diagnosis.kind {
            // A full disk affects every member, and no other failure explains it.
            "disk_full" => return Some((outcome.root_cause(), "storage")),
            "bad_key" | "missing_key" | "login_expired" | "no_credit" => "api_keys",
            _ => "backend",
        };
        let most_severe = all.iter().filter(|series| series.severity == worst.severity);
        Some((outcome.members(members_of(most_severe).unwrap_or_default()), section))
    }
}

/// The members that logged these errors, if each error names one.
fn members_of<'a>(all: impl IntoIterator<Item = &'a Series<'a>>) -> Option<BTreeSet<&'a str>> {
    all.into_iter().flat_map(|series| &series.errors).map(|(_, entry)| member_of(entry)).collect()
}

/// `None` unless each is one plain word, since any writer of the log could put advice in a name.
fn names(members: &BTreeSet<&str>) -> Option<String> {
    let is_word = |id: &&str| {
        (1..=MAX_NAME_BYTES).contains(&id.len())
            && id.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
    };
    let named: Vec<_> = members.iter().copied().take(NAMES_IN_MESSAGE).collect();
    let rest = if members.len() > NAMES_IN_MESSAGE { " and others" } else { "" };
    named.iter().all(is_word).then(|| named.join(", ") + rest)
}

/// The member of a team that logged it, if it says.
fn member_of(entry: &ErrorEntry) -> Option<&str> {
    let named = ["member_id", "member"].iter().find_map(|key| entry.context.get(*key)?.as_str());
    named.or_else(|| entry.source.strip_prefix("run:"))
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
        let info = info.section(section).defined_in(self.errors.path());
        vec![Arc::new(sync_check(info, move |_| outcome.clone()))]
    }

    /// Naming the log lets one observer's look end the issue for all, as after it is cleared.
    async fn list(&self, cx: &Context) -> Listing {
        Listing::new(self.checks(cx).await).read([self.errors.path()])
    }
}
