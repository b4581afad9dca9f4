//! Stage 2, flap detection: a check that keeps failing and passing sends only two alerts, one when
//! it starts flapping and one when it stops.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Alert, Incidents, Policy, Reason, clock::within};
use crate::support::time;

/// A check is flapping once it has this many failures within `WINDOW`.
const FAILURES: usize = 3;
const WINDOW: Duration = Duration::from_secs(3_600);
/// A check has stopped flapping once its status has stayed the same for this long.
const SETTLED_AFTER: Duration = Duration::from_secs(1_800);
const MAX_PARTS: usize = 1_000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Damper(BTreeMap<String, Track>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Track {
    /// When each recent incident was first alerted.
    failures: Vec<DateTime<Utc>>,
    /// The failing parts that those alerts have named.
    parts: BTreeSet<String>,
    flapping: Option<Flapping>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Flapping {
    /// The last alert that was let through. `latest` is the last one received, sent or not.
    sent: Alert,
    latest: Alert,
    changed: DateTime<Utc>,
}

impl Damper {
    pub(super) fn filter(
        &mut self,
        alerts: Vec<Alert>,
        is_muted: impl Fn(&Alert) -> bool,
        policy: &Policy,
        now: DateTime<Utc>,
    ) -> Vec<Alert> {
        self.0.retain(|_, track| {
            track.failures.retain(|&time| within(time, WINDOW, now));
            !track.failures.is_empty() || track.flapping.is_some()
        });
        let damp = |alert: Alert| match (self.0.get_mut(&alert.key()), alert.reason) {
            // Muted alerts reach nobody, so they do not count toward flapping.
            (track, _)
                if is_muted(&alert) && track.as_ref().is_none_or(|it| it.flapping.is_none()) =>
            {
                Some(alert)
            }
            (Some(track), _) => track.filter(alert, policy, now),
            (None, Reason::Failing) => {
                self.0.entry(alert.key()).or_default().filter(alert, policy, now)
            }
            (None, _) => Some(alert),
        };
        alerts.into_iter().filter_map(damp).collect()
    }

    /// Returns an alert with the final status of each check that has stopped flapping.
    pub(super) fn settle(&mut self, incidents: &Incidents, now: DateTime<Utc>) -> Vec<Alert> {
        let settled = self.0.iter_mut().filter_map(|(key, track)| {
            let Flapping { sent, latest, .. } = track.flapping.take_if(|it| {
                // A failure that is not alerted yet may mean that the check still flaps.
                let is_in_doubt = it.latest.reason.is_closing() && incidents.is_failing(key);
                !within(it.changed, SETTLED_AFTER, now) && !is_in_doubt
            })?;
            *track = Track::default();
            let (reason, how) = match latest.reason {
                reason if reason.is_closing() => (reason, "It has stopped flapping"),
                _ => (Reason::Failing, "It has stopped flapping, and keeps failing"),
            };
            let message = format!("{how}: {}", latest.message);
            Some(Alert { reason, message, since: sent.since, timestamp: now, ..latest })
        });
        settled.collect()
    }

    /// The last alert of each flapping check. Its incident stays open even while it passes.
    pub(super) fn flapping(&self) -> impl Iterator<Item = &Alert> {
        self.0.values().filter_map(|track| Some(&track.flapping.as_ref()?.sent))
    }
}

impl Track {
    fn filter(&mut self, alert: Alert, policy: &Policy, now: DateTime<Utc>) -> Option<Alert> {
        let names_new_part = alert.newly_failing.iter().any(|part| !self.parts.contains(part));
        self.parts.extend(alert.newly_failing.iter().take(MAX_PARTS - self.parts.len()).cloned());
        let Some(flapping) = &mut self.flapping else {
            // A failure of a different part, such as another team member, is not flapping.
            if alert.reason == Reason::Failing && (self.failures.is_empty() || !names_new_part) {
                self.failures.push(now);
            }
            if self.failures.len() < FAILURES {
                return Some(alert);
            }
            let sent = as_flapping(&alert, Reason::Failing, self.failures[0]);
            self.flapping = Some(Flapping { sent: sent.clone(), latest: alert, changed: now });
            return Some(sent);
        };
        if alert.reason == Reason::Failing || alert.reason.is_closing() {
            flapping.changed = now;
        }
        flapping.latest = alert.clone();
        let reason = match alert.reason {
            reason if reason.is_closing() => return None,
            _ if alert.severity > flapping.sent.severity => Reason::Escalated,
            _ if names_new_part => Reason::Recurred,
            // Remind only on a new failure. Otherwise the check may be about to settle.
            Reason::Failing
                if !within(flapping.sent.timestamp, policy.repeat_after().max(WINDOW), now) =>
            {
                Reason::Reminder
            }
            _ => return None,
        };
        flapping.sent = as_flapping(&alert, reason, flapping.sent.since);
        Some(flapping.sent.clone())
    }
}

fn as_flapping(alert: &Alert, reason: Reason, since: DateTime<Utc>) -> Alert {
    let message = format!(
        "It is flapping between failing and passing, so its alerts pause until it has been steady \
         for {}. Last failure: {}",
        time::span(SETTLED_AFTER),
        alert.message
    );
    Alert { reason, message, since, flapping: true, ..alert.clone() }
}
