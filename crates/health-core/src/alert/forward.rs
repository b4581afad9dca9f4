//! The alerts that a host in a fleet hands to the fleet, in place of its own channels.
//!
//! A cron job may share the daemon's home, and sends by itself. So an incident stays with whoever
//! sent its first alert, and neither repeats the other.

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
/// An alert that the daemon has not picked up in this time shows that it is gone.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FleetQueue {
    routed: Routed,
    pub(super) alerts: Vec<Alert>,
}

/// What the pipeline has for the fleet.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Forwarded {
    /// The alerts that it has yet to take, oldest first.
    pub alerts: Vec<Alert>,
    /// The last alert of each incident that is the fleet's.
    pub open: Vec<Alert>,
    /// The keys of those that get no reminders: muted, acknowledged or flapping.
    pub quiet: BTreeSet<String>,
}

impl FleetQueue {
    pub(super) fn has(&self, alert: &Alert) -> bool {
        self.routed.0.contains_key(&alert.key())
    }

    /// Takes it that the fleet has these already.
    pub(super) fn assume_sent(&mut self, alerts: &[Alert]) {
        self.routed.0.extend(alerts.iter().map(|alert| (alert.key(), alert.severity)));
    }

    /// Takes the fleet's share out of `alerts` and `firing`. `local` has the incidents that this
    /// host's own channels were given.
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

    /// With the daemon gone, moves its incidents to this host's channels. Returns what it left.
    pub(super) fn take_back(
        &mut self,
        outboxes: &mut Outboxes,
        routes: &Routes<'_>,
        firing: &[Alert],
        now: DateTime<Utc>,
    ) -> Vec<Alert> {
        if self.alerts.first().is_none_or(|oldest| within(oldest.timestamp, PATIENCE, now)) {
            return Vec::new();
        }
        let ends = self.alerts.iter().filter(|alert| alert.reason.is_closing());
        outboxes.assume_sent(routes, firing.iter().filter(|alert| self.has(alert)).chain(ends));
        std::mem::take(self).alerts
    }
}
