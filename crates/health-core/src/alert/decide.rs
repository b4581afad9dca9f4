//! Stage 1: decides which results make an alert.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::Duration,
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Alert, Reason, Round, clock::within, observers::FailingObservers, round::Extent};
use crate::{CheckResult, Severity, Status, Success};

/// How many alerts per `repeat` interval may skip the failure threshold by being confirmed.
const OCCURRENCES_PER_REPEAT: usize = 5;
/// An incident is closed if its check has neither passed nor failed for this long.
const STALE_AFTER: Duration = Duration::from_secs(86_400);
const MAX_PARTS: usize = 2_000;
/// The observer name for results from the store. Such a check is gone once the store drops it.
const STORE: &str = "";

/// When to alert. The default is on the second failure in a row, and then hourly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Policy {
    strikes: u32,
    repeat: Duration,
}

impl Default for Policy {
    fn default() -> Self {
        Self { strikes: 2, repeat: Duration::from_secs(3_600) }
    }
}

impl Policy {
    /// Sets how many failures in a row make an alert. Zero counts as one.
    pub fn strikes(self, strikes: u32) -> Self {
        Self { strikes, ..self }
    }

    /// Sets the interval between reminders while a check keeps failing.
    pub fn repeat(self, repeat: Duration) -> Self {
        Self { repeat, ..self }
    }

    /// The interval between reminders.
    pub(super) fn repeat_after(&self) -> Duration {
        self.repeat
    }
}

/// The checks that are failing or recently failed, and the last alert sent for each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Incidents {
    /// Indexed by [`CheckResult::key`].
    checks: BTreeMap<String, Incident>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Incident {
    /// Consecutive failures. At zero the incident is over, but is kept to detect outdated results.
    strikes: u32,
    since: DateTime<Utc>,
    /// The timestamp of the last result that counted. `judged` is when it was evaluated.
    stamp: DateTime<Utc>,
    judged: DateTime<Utc>,
    /// The observers that run this check.
    observers: BTreeSet<String>,
    /// The last alert. `event` is the `details.event` of the result that caused it.
    #[serde(rename = "told")]
    sent: Option<Alert>,
    event: Option<String>,
    occurrences: Vec<DateTime<Utc>>,
    /// The check's id, where the key is not the id alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    check_id: Option<String>,
    #[serde(default)]
    failing: FailingObservers,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    until_success: Option<Success>,
    /// The failing parts already alerted, each with its severity and when it was last seen failing.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    parts: BTreeMap<String, (Severity, DateTime<Utc>)>,
    #[serde(default, skip_serializing_if = "Duration::is_zero")]
    group_wait: Duration,
}

impl Incidents {
    /// Evaluates a round and returns the alerts that are due. They count as sent from then on.
    ///
    /// A result counts once, by its timestamp, which must come from the same clock as `now`.
    /// A skipped one is neither a failure nor a recovery.
    pub fn observe(&mut self, policy: &Policy, round: &Round, now: DateTime<Utc>) -> Vec<Alert> {
        self.checks.values_mut().for_each(|incident| incident.clamp_times(policy, now));
        let mut alerts = Vec::new();
        // A confirmed failure alerts at once, so its cause must too, or the cause would come later.
        let urgent = round.report.checks().iter().filter(|result| result.confirmed);
        let causes: HashSet<_> = urgent.filter_map(|result| result.caused_by.as_ref()).collect();
        let observer = match round.extent {
            Extent::Unfinished | Extent::Stored { .. } => STORE,
            Extent::Partial | Extent::Whole => &round.observer,
        };
        for result in round.report.checks() {
            let key = result.key();
            if result.is_issue() && !self.checks.contains_key(&key) {
                let check_id = result.project.as_ref().map(|_| result.check_id.clone());
                let new =
                    Incident { stamp: DateTime::<Utc>::MIN_UTC, check_id, ..Incident::default() };
                self.checks.insert(key.clone(), new);
            }
            if let Some(incident) = self.checks.get_mut(&key) {
                let confirmed = result.confirmed || causes.contains(&result.check_id);
                alerts.extend(incident.evaluate(policy, round, result, confirmed, now));
                if incident.strikes > 0 {
                    incident.observers.insert(observer.into());
                }
            }
        }
        if round.is_finished() {
            alerts.extend(self.close_unchecked(round, now));
        }
        alerts
    }

    fn close_unchecked(&mut self, round: &Round, now: DateTime<Utc>) -> Vec<Alert> {
        let (present, lacking) = match &round.extent {
            Extent::Stored { report, .. } => (report.by_key(), vec![STORE, &round.observer]),
            Extent::Whole => (round.report.by_key(), vec![round.observer.as_str()]),
            Extent::Partial | Extent::Unfinished => Default::default(),
        };
        // Another process may have opened an incident since the store was read.
        let as_of = match &round.extent {
            Extent::Stored { report, .. } => report.last_check().unwrap_or_default(),
            _ => now,
        };
        let mut alerts = Vec::new();
        self.checks.retain(|key, incident| {
            if !present.contains_key(key) && incident.judged <= as_of {
                incident.observers.retain(|name| !lacking.contains(&name.as_str()));
            }
            let is_stale = !within(incident.judged, STALE_AFTER, now);
            if is_stale {
                alerts.extend(incident.close(Reason::Gone, "Not verified for a day", now));
            } else if incident.observers.is_empty() && incident.strikes > 0 {
                incident.failing = FailingObservers::default();
                alerts.extend(incident.close(Reason::Gone, "No longer checked", now));
            }
            !is_stale
        });
        alerts
    }

    /// The last alert of each incident that is still open.
    pub fn firing(&self) -> impl Iterator<Item = &Alert> {
        self.checks.values().filter_map(|incident| incident.sent.as_ref())
    }

    /// The ids of the checks that have failed once and are not alerted yet. Recheck these soon.
    pub fn suspects(&self) -> impl Iterator<Item = &str> {
        let suspects = self.checks.iter().filter(|(_, it)| it.strikes == 1 && it.sent.is_none());
        suspects.map(|(key, incident)| incident.check_id.as_ref().unwrap_or(key).as_str())
    }

    pub(super) fn is_failing(&self, key: &str) -> bool {
        self.checks.get(key).is_some_and(|incident| incident.strikes > 0)
    }

    /// The keys of the failing checks with this id.
    pub(super) fn failing_keys(&self, check_id: &str) -> impl Iterator<Item = String> {
        let failing = self.checks.iter().filter(|(_, incident)| incident.strikes > 0);
        let with_id =
            failing.filter(move |(key, it)| it.check_id.as_ref().unwrap_or(key) == check_id);
        with_id.map(|(key, _)| key.clone())
    }

    /// Copies the open incidents of `other` that are not already open here.
    pub(super) fn merge_open(&mut self, other: Self) {
        for (key, incident) in other.checks.into_iter().filter(|(_, it)| it.sent.is_some()) {
            if self.checks.get(&key).is_none_or(|own| own.sent.is_none()) {
                self.checks.insert(key, incident);
            }
        }
    }
}

impl Incident {
    /// Clamps timestamps to `now`, in case the clock was set back.
    fn clamp_times(&mut self, policy: &Policy, now: DateTime<Utc>) {
        self.since = self.since.min(now);
        self.judged = self.judged.min(now);
        self.occurrences.retain(|&time| within(time, policy.repeat, now));
        if let Some(sent) = &mut self.sent {
            sent.since = self.since;
            sent.timestamp = sent.timestamp.min(now);
        }
    }

    fn evaluate(
        &mut self,
        policy: &Policy,
        round: &Round,
        result: &CheckResult,
        confirmed: bool,
        now: DateTime<Utc>,
    ) -> Option<Alert> {
        let overtaken = result.timestamp < self.stamp && self.stamp <= now;
        let is_inconclusive = result.status == Status::Skipped && !result.clears_failure;
        if result.timestamp == self.stamp || overtaken || is_inconclusive {
            return None;
        }
        if result.category.is_recorded() || result.hints.is_recorded {
            self.failing = FailingObservers::default();
        }
        let Some(severity) = result.status.severity() else { return self.pass(round, result, now) };
        (self.stamp, self.judged) = (result.timestamp, now);
        let in_a_row = self.failing.fail(round, now);
        if self.strikes == 0 && in_a_row == 1 {
            self.since = now;
        }
        self.strikes = self.strikes.saturating_add(1).max(in_a_row);
        (self.until_success, self.group_wait) = (result.until_success, result.hints.group_wait);

        let event = result.details.get("event").and_then(|event| event.as_str());
        let new_parts = self.new_parts(result, policy, now);
        let has_recurred = event.is_some() && event != self.event.as_deref();
        let reason =
            self.reason(policy, severity, confirmed, has_recurred, !new_parts.is_empty(), now)?;
        if (reason == Reason::Recurred && has_recurred) || (reason == Reason::Failing && confirmed)
        {
            self.occurrences.push(now);
        }
        let before = self.sent.as_ref().map(|sent| sent.severity);
        let mut alert = Alert {
            previous_severity: before.filter(|&before| before != severity),
            ..Alert::about(result, reason, self.since, now)
        };
        if let Some(other) = self.failing.disputed_by() {
            let note =
                format!("It passes for `{other}`, so compare the PATH and variables of the two");
            alert.fix_hint = format!("{note}. {}", alert.fix_hint).trim_end().into();
        }
        self.sent = Some(Alert { group_wait: Duration::ZERO, ..alert.clone() });
        self.event = event.map(Into::into);
        alert
            .add_newly_failing(&new_parts.iter().map(|(part, _)| part.clone()).collect::<Vec<_>>());
        if self.parts.len() > MAX_PARTS {
            self.parts.retain(|_, (_, seen)| *seen == now);
        }
        self.parts.extend(new_parts.into_iter().map(|(part, severity)| (part, (severity, now))));
        Some(alert)
    }

    fn pass(&mut self, round: &Round, result: &CheckResult, now: DateTime<Utc>) -> Option<Alert> {
        // Later passes change nothing, so that a healthy system writes no state.
        if self.strikes == 0 && self.failing.is_empty() {
            return None;
        }
        if !self.failing.pass(round, now) {
            return None;
        }
        if self.strikes > 0 {
            (self.stamp, self.judged) = (result.timestamp, now);
        }
        let has_recovered = result.shows_recovery(self.until_success) && !result.clears_failure;
        self.close(
            if has_recovered { Reason::Recovered } else { Reason::Gone },
            &result.message,
            now,
        )
    }

    /// Returns the failing parts not yet alerted at this severity. A flapping part is reported
    /// again only after it has been healthy for a whole `repeat` interval.
    fn new_parts(
        &mut self,
        result: &CheckResult,
        policy: &Policy,
        now: DateTime<Utc>,
    ) -> Vec<(String, Severity)> {
        let mut new = Vec::new();
        for (part, severity) in &result.hints.parts {
            match self.parts.get_mut(part).filter(|(named_as, _)| named_as >= &*severity) {
                Some((_, seen)) => *seen = now,
                None => new.push((part.clone(), *severity)),
            }
        }
        self.parts.retain(|_, (_, seen)| *seen == now || within(*seen, policy.repeat, now));
        new
    }

    fn reason(
        &self,
        policy: &Policy,
        severity: Severity,
        confirmed: bool,
        has_recurred: bool,
        has_new_parts: bool,
        now: DateTime<Utc>,
    ) -> Option<Reason> {
        let has_budget = self.occurrences.len() < OCCURRENCES_PER_REPEAT;
        let Some(sent) = &self.sent else {
            let is_due = (confirmed && has_budget) || self.strikes >= policy.strikes;
            return is_due.then_some(Reason::Failing);
        };
        if severity > sent.severity {
            Some(Reason::Escalated)
        } else if (has_recurred && confirmed && has_budget) || has_new_parts {
            Some(Reason::Recurred)
        } else {
            (!within(sent.timestamp, policy.repeat, now)).then_some(Reason::Reminder)
        }
    }

    fn close(&mut self, reason: Reason, message: &str, now: DateTime<Utc>) -> Option<Alert> {
        (self.strikes, self.event) = (0, None);
        self.observers.clear();
        self.parts.clear();
        Some(Alert {
            group_wait: self.group_wait,
            ..self.sent.take()?.closed(reason, message, now)
        })
    }
}
