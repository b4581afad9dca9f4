//! Decides which alerts are due. No I/O and no clock.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
    time::Duration,
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Alert, Reason, within};
use crate::{CheckResult, Report, Severity, Status};

/// How many alerts a check may raise in one `repeat` on the strength of being confirmed.
const OCCURRENCES_PER_REPEAT: usize = 5;
/// An incident that nobody has judged for this long is closed.
const LAPSE: Duration = Duration::from_secs(86_400);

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

    /// Sets how long a lasting failure goes untold after an alert.
    pub fn repeat(self, repeat: Duration) -> Self {
        Self { repeat, ..self }
    }

    /// What [`repeat`](Self::repeat) has set.
    #[doc(hidden)]
    pub fn repeat_after(&self) -> Duration {
        self.repeat
    }
}

/// Results to judge, and who got them.
///
/// Several observers, such as a daemon and a cron job, can share one state. Each must keep its
/// name from run to run.
#[derive(Clone, Debug)]
pub struct Round {
    observer: String,
    report: Arc<Report>,
    whole: bool,
}

impl Round {
    /// Every check that `observer` has. One that it had before and now lacks is gone, unless
    /// another observer has it too.
    pub fn whole(observer: impl Into<String>, report: impl Into<Arc<Report>>) -> Self {
        let round = Self::partial(observer, report);
        // A cancelled run has an empty report, which says nothing of what exists.
        Self { whole: round.report.last_check().is_some(), ..round }
    }

    /// Some of `observer`'s checks. The others are left as they are.
    pub fn partial(observer: impl Into<String>, report: impl Into<Arc<Report>>) -> Self {
        Self { observer: observer.into(), report: report.into(), whole: false }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.whole
    }
}

/// What the rule remembers: the checks that fail or lately did, and what was told of each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Incidents {
    checks: BTreeMap<String, Incident>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Incident {
    /// Failures in a row. At zero the incident is over, and is kept to know old results by.
    strikes: u32,
    since: DateTime<Utc>,
    /// The stamp of the last result that counted, and when it did.
    stamp: DateTime<Utc>,
    judged: DateTime<Utc>,
    observers: BTreeSet<String>,
    /// The last alert, and the event that it told of.
    told: Option<Alert>,
    event: Option<String>,
    occurrences: Vec<DateTime<Utc>>,
}

impl Incidents {
    /// Takes in a round and returns the alerts that are due, which from now on count as told.
    ///
    /// A result counts once, by its timestamp, which must come from the same clock as `now`.
    /// A skipped one is neither a failure nor a recovery.
    pub fn observe(&mut self, policy: &Policy, round: &Round, now: DateTime<Utc>) -> Vec<Alert> {
        self.checks.values_mut().for_each(|incident| incident.follow_clock(policy, now));
        let mut alerts = Vec::new();
        // An effect that is alerted at first sight must not go out ahead of its cause.
        let urgent = round.report.checks().iter().filter(|result| result.confirmed);
        let causes: HashSet<_> = urgent.filter_map(|result| result.caused_by.as_ref()).collect();
        for result in round.report.checks() {
            if result.is_issue() && !self.checks.contains_key(&result.check_id) {
                let new = Incident { stamp: DateTime::<Utc>::MIN_UTC, ..Incident::default() };
                self.checks.insert(result.check_id.clone(), new);
            }
            if let Some(incident) = self.checks.get_mut(&result.check_id) {
                let confirmed = result.confirmed || causes.contains(&result.check_id);
                alerts.extend(incident.judge(policy, result, confirmed, now));
                if incident.strikes > 0 {
                    incident.observers.insert(round.observer.clone());
                }
            }
        }

        let present: HashSet<_> = round.report.checks().iter().map(|r| &r.check_id).collect();
        self.checks.retain(|id, incident| {
            if round.whole && !present.contains(id) {
                incident.observers.remove(&round.observer);
            }
            let lapsed = !within(incident.judged, LAPSE, now);
            if lapsed {
                alerts.extend(incident.close(Reason::Gone, "Not verified for a day", now));
            } else if incident.observers.is_empty() {
                alerts.extend(incident.close(Reason::Gone, "No longer checked", now));
            }
            !lapsed
        });
        alerts
    }

    /// The last alert of each incident that is still open.
    pub fn firing(&self) -> impl Iterator<Item = &Alert> {
        self.checks.values().filter_map(|incident| incident.told.as_ref())
    }

    /// The ids of the checks that have failed once and are not yet alerted: those worth a quick
    /// second try.
    pub fn suspects(&self) -> impl Iterator<Item = &str> {
        let suspect = |incident: &Incident| incident.strikes == 1 && incident.told.is_none();
        self.checks.iter().filter(move |(_, incident)| suspect(incident)).map(|(id, _)| id.as_str())
    }
}

impl Incident {
    /// Brings times that lie in the future, after the clock was set back, to the present.
    fn follow_clock(&mut self, policy: &Policy, now: DateTime<Utc>) {
        self.since = self.since.min(now);
        self.judged = self.judged.min(now);
        self.occurrences.retain(|&time| within(time, policy.repeat, now));
        if let Some(told) = &mut self.told {
            told.since = self.since;
            told.timestamp = told.timestamp.min(now);
        }
    }

    fn judge(
        &mut self,
        policy: &Policy,
        result: &CheckResult,
        confirmed: bool,
        now: DateTime<Utc>,
    ) -> Option<Alert> {
        let overtaken = result.timestamp < self.stamp && self.stamp <= now;
        if result.timestamp == self.stamp || overtaken || result.status == Status::Skipped {
            return None;
        }
        let Some(severity) = result.status.severity() else {
            // Later passes change nothing, so that a healthy system writes no state.
            if self.strikes > 0 {
                (self.stamp, self.judged) = (result.timestamp, now);
            }
            return self.close(Reason::Recovered, &result.message, now);
        };
        (self.stamp, self.judged) = (result.timestamp, now);
        if self.strikes == 0 {
            self.since = now;
        }
        self.strikes = self.strikes.saturating_add(1);

        let event = result.details.get("event").and_then(|event| event.as_str());
        let reason = self.reason(policy, severity, confirmed, event, now)?;
        if reason == Reason::Recurred || (reason == Reason::Failing && confirmed) {
            self.occurrences.push(now);
        }
        let before = self.told.as_ref().map(|told| told.severity);
        let alert = Alert {
            previous_severity: before.filter(|&before| before != severity),
            ..Alert::about(result, reason, self.since, now)
        };
        self.told = Some(alert.clone());
        self.event = event.map(Into::into);
        Some(alert)
    }

    fn reason(
        &self,
        policy: &Policy,
        severity: Severity,
        confirmed: bool,
        event: Option<&str>,
        now: DateTime<Utc>,
    ) -> Option<Reason> {
        let at_once = confirmed && self.occurrences.len() < OCCURRENCES_PER_REPEAT;
        let Some(told) = &self.told else {
            return (at_once || self.strikes >= policy.strikes).then_some(Reason::Failing);
        };
        if severity > told.severity {
            Some(Reason::Escalated)
        } else if at_once && event.is_some() && event != self.event.as_deref() {
            Some(Reason::Recurred)
        } else {
            (!within(told.timestamp, policy.repeat, now)).then_some(Reason::Reminder)
        }
    }

    fn close(&mut self, reason: Reason, message: &str, now: DateTime<Utc>) -> Option<Alert> {
        self.strikes = 0;
        self.event = None;
        self.observers.clear();
        Some(self.told.take()?.closed(reason, message, now))
    }
}
