//! The queue of alerts that a fleet member forwards to the leader instead of sending itself.
//!
//! A cron job may share the daemon's home folder, and it sends alerts directly. To avoid
//! duplicates, all alerts of an incident take the same path as its first one.

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{
    Alert, Route,
    clock::within,
    outboxes::{Outboxes, Routes},
    route::Routed,
};

const MAX_QUEUED: usize = 500;
/// If the daemon has not collected an alert within this time, assume that it has stopped.
const PICKUP_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FleetQueue {
    routed: Routed,
    pub(super) alerts: Vec<Alert>,
}

/// The alerts and open incidents that this host has for the fleet.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Forwarded {
    /// The alerts that the fleet has not saved yet, oldest first.
    pub alerts: Vec<Alert>,
    /// The last alert of each open incident that the fleet handles.
    pub open: Vec<Alert>,
    /// The keys of the open incidents that get no reminders: muted, acknowledged or flapping.
    pub quiet: BTreeSet<String>,
}

impl FleetQueue {
    pub(super) fn has(&self, alert: &Alert) -> bool {
        self.routed.0.contains_key(&alert.key())
    }

    /// Records these alerts as already forwarded.
    pub(super) fn assume_sent(&mut self, alerts: &[Alert]) {
        self.routed.0.extend(alerts.iter().map(|alert| (alert.key(), alert.severity)));
    }

    /// Moves what the fleet handles out of `alerts` and `firing`. `local` has the keys of the
    /// incidents that were already sent to this host's own channels.
    pub(super) fn divert(
        &mut self,
        alerts: &mut Vec<Alert>,
        firing: &mut Vec<Alert>,
        local: &HashSet<String>,
        is_member: bool,
    ) {
        let is_fleets =
            |alert: &mut Alert| self.has(alert) || (is_member && !local.contains(&alert.key()));
        let alerts: Vec<_> = alerts.extract_if(.., is_fleets).collect();
        let firing: Vec<_> = firing.extract_if(.., is_fleets).collect();
        self.alerts.extend(self.routed.select(&Route::default(), &alerts, &firing));
        self.alerts.drain(..self.alerts.len().saturating_sub(MAX_QUEUED));
    }

    /// If the daemon has stopped, moves its incidents to this host's channels and returns the
    /// alerts that it never collected.
    pub(super) fn take_back(
        &mut self,
        outboxes: &mut Outboxes,
        routes: &Routes<'_>,
        firing: &[Alert],
        now: DateTime<Utc>,
    ) -> Vec<Alert> {
        if self.alerts.first().is_none_or(|oldest| within(oldest.timestamp, PICKUP_TIMEOUT, now)) {
            return Vec::new();
        }
        let ends = self.alerts.iter().filter(|alert| alert.reason.is_closing());
        outboxes.assume_sent(routes, firing.iter().filter(|alert| self.has(alert)).chain(ends));
        std::mem::take(self).alerts
    }
}
