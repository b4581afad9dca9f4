//! Tracks a host's alerts until the leader has saved them or the host has sent them itself.
//!
//! Each alert is included in the host's reports until the leader saves it. If that takes too long,
//! the host sends it through its own channels, along with all later alerts of that incident.

use std::{collections::BTreeSet, time::Duration};

use chrono::{DateTime, Utc};
use health_core::alert::{
    Alert, Incidents, Reason,
    fleet::{Forwarded, Outboxes, Routes},
};
use serde::{Deserialize, Serialize};

use super::legacy::SharedQueue;
use crate::{
    report::{HostReport, Notice},
    timings::Timings,
};

const MAX_OFFERS: usize = 500;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Handover {
    /// Incidents saved by the first release. They are moved to the alerter on startup.
    #[serde(rename = "incidents")]
    pub(crate) earlier_incidents: Incidents,
    /// The open incidents, as the alerter last reported them.
    #[serde(skip)]
    open: Vec<Alert>,
    #[serde(skip)]
    quiet: BTreeSet<String>,
    offers: Vec<Offer>,
    serial: u64,
    /// The keys of the open incidents that this host alerts on through its own channels.
    #[serde(rename = "alone")]
    local_incidents: BTreeSet<String>,
    /// The queues of this host's own channels.
    #[serde(default)]
    pub(crate) outboxes: Option<Outboxes>,
    outbox: SharedQueue,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Offer {
    serial: u64,
    notice: Notice,
    /// The alert belongs to an incident that this host alerts on through its own channels.
    #[serde(rename = "own")]
    is_local: bool,
    /// When the wait for a leader began. It is not saved, so a restart begins the wait again.
    #[serde(skip)]
    since: Duration,
}

impl Handover {
    /// Adds the alerts that the host's alerter has forwarded.
    pub(crate) fn take(&mut self, forwarded: Forwarded, now: Duration) {
        (self.open, self.quiet) = (forwarded.open, forwarded.quiet);
        forwarded.alerts.into_iter().for_each(|alert| self.offer(alert, now));
    }

    /// Returns a copy of the local outboxes with `alerts` queued, and the local open incidents.
    pub(crate) fn outboxes_with(
        &mut self,
        alerts: &[Alert],
        routes: &Routes<'_>,
        time: DateTime<Utc>,
    ) -> (Outboxes, Vec<Alert>) {
        let is_own = |open: &&Alert| {
            self.local_incidents.contains(&open.key())
                || alerts.iter().any(|alert| alert.key() == open.key())
        };
        let firing: Vec<_> = self.open.iter().filter(is_own).cloned().collect();
        let mut outboxes =
            self.outboxes.clone().unwrap_or_else(|| self.outbox.migrate(routes, &firing, time));
        // The leader may have sent the failures that these alerts close.
        outboxes.assume_sent(routes, alerts.iter().filter(|alert| alert.reason.is_closing()));
        outboxes.route(routes, alerts, &firing, time);
        (outboxes, firing)
    }

    pub(crate) fn offer(&mut self, alert: Alert, now: Duration) {
        let is_same = |old: &Offer| old.notice.alert.key() == alert.key();
        if alert.reason == Reason::Reminder && self.offers.iter().any(is_same) {
            return;
        }
        let is_local = match alert.reason {
            Reason::OneOff => false,
            reason if reason.is_closing() => self.local_incidents.remove(&alert.key()),
            _ => self.local_incidents.contains(&alert.key()),
        };
        if self.offers.len() >= MAX_OFFERS {
            self.offers.remove(0);
        }
        self.serial += 1;
        let notice = Notice { alert, revision: None, sent: false };
        self.offers.push(Offer { serial: self.serial, notice, is_local, since: now });
    }

    /// Adds the notices and open incidents to a report. Returns the serial number of each notice.
    pub(crate) fn describe(&self, report: &mut HostReport) -> Vec<u64> {
        let listed = self.offers.iter().filter(|offer| !offer.is_local);
        report.notices = listed.clone().map(|offer| offer.notice.clone()).collect();
        report.open = self.open.iter().map(Alert::key).collect();
        report.no_reminders = &self.local_incidents | &self.quiet;
        listed.map(|offer| offer.serial).collect()
    }

    /// Records that a report with these notices was stored at `revision`.
    pub(crate) fn published(&mut self, serials: &[u64], revision: u64) {
        for offer in self.offers.iter_mut().filter(|offer| serials.contains(&offer.serial)) {
            offer.notice.revision.get_or_insert(revision);
        }
    }

    /// Forgets the notices' revisions, because the bucket was recreated.
    pub(crate) fn unpublish(&mut self) {
        self.offers.iter_mut().for_each(|offer| offer.notice.revision = None);
    }

    /// Drops the notices up to this revision, which the leader has saved.
    pub(crate) fn taken(&mut self, revision: u64) {
        self.offers.retain(|offer| offer.notice.revision.is_none_or(|first| first > revision));
    }

    pub(crate) fn awaits_leader(&self) -> bool {
        self.offers.iter().any(|offer| offer.notice.revision.is_some())
    }

    /// Returns the alerts that this host should now send itself, with their serial numbers.
    /// `isolated` means that no leader can read this host's reports.
    pub(crate) fn overdue(
        &self,
        isolated: bool,
        timings: Timings,
        now: Duration,
    ) -> Vec<(u64, Alert)> {
        let is_due = |offer: &&Offer| {
            isolated || offer.is_local || now >= offer.since + timings.leader_timeout()
        };
        let due = self.offers.iter().filter(|offer| !offer.notice.sent).filter(is_due);
        due.map(|offer| (offer.serial, offer.notice.alert.clone())).collect()
    }

    /// Records that a local channel delivered these alerts. Until then the leader can still accept
    /// them, since its channels may work when ours do not.
    pub(crate) fn sent(&mut self, alerts: &[(u64, Alert)]) {
        for (serial, alert) in alerts {
            let is_open = self.open.iter().any(|open| open.key() == alert.key());
            if is_open && !alert.reason.is_closing() {
                self.local_incidents.insert(alert.key());
            }
            self.offers.retain_mut(|offer| {
                if offer.serial != *serial {
                    return true;
                }
                // Keep a recovery marked as sent, so that the leader closes the incident without
                // resending it.
                (offer.is_local, offer.notice.sent, offer.notice.revision) = (false, true, None);
                alert.reason.is_closing()
            });
        }
    }

    /// Offers the leader the alerts that no local channel could deliver. Recoveries stay local,
    /// because the leader has no matching incident to close.
    pub(crate) fn return_to_leader(&mut self) {
        self.offers
            .iter_mut()
            .for_each(|offer| offer.is_local &= offer.notice.alert.reason.is_closing());
    }
}
