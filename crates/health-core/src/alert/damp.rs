//! Stage 2: replaces the alerts of a check that keeps failing and passing with two messages, one
//! when that begins and one when it has settled.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Alert, Incidents, Policy, Reason, clock::within};
use crate::support::time;

/// A check is flapping from this many failures in the window on.
const FAILURES: usize = 3;
const WINDOW: Duration = Duration::from_secs(3_600);
/// It has settled once its status has stayed the same for this long.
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
    /// The last alert that went on, and the last that came in.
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
            // Nobody has heard of these, so they are no reason to pause the next.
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

    /// One alert for each check that has stopped flapping, which says how.
    pub(super) fn settle(&mut self, incidents: &Incidents, now: DateTime<Utc>) -> Vec<Alert> {
        let settled = self.0.iter_mut().filter_map(|(key, track)| {
            let Flapping { sent, latest, .. } = track.flapping.take_if(|it| {
                // A first strike may be the start of the next failure.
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

    /// The last alert of each check that is flapping. It is open whatever its status is now.
    pub(super) fn flapping(&self) -> impl Iterator<Item = &Alert> {
        self.0.values().filter_map(|track| Some(&track.flapping.as_ref()?.sent))
    }
}

impl Track {
    fn filter(&mut self, alert: Alert, policy: &Policy, now: DateTime<Utc>) -> Option<Alert> {
        let names_new_part = alert.newly_failing.iter().any(|part| !self.parts.contains(part));
        self.parts.extend(alert.newly_failing.iter().take(MAX_PARTS - self.parts.len()).cloned());
        let Some(flapping) = &mut self.flapping else {
            // Another member's death is another failure, and not the same one again.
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
            // A reminder would come just before the word that it has settled.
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
