//! A host's own alerts, from the moment they are due until somebody answers for them.
//!
//! Each rides in the host's reports until the leader has saved it. One that waits too long, for
//! whatever reason, the host sends itself; the rest of that incident is then its own to tell.

use std::{collections::BTreeSet, time::Duration};

use chrono::{DateTime, Utc};
use health_core::alert::{
    Alert, Incidents, Reason,
    fleet::{Forwarded, Outboxes, Routes},
};
use serde::{Deserialize, Serialize};

use super::legacy::SharedQueue;
use crate::{
    pace::Pace,
    report::{HostReport, Notice},
};

const MAX_OFFERS: usize = 500;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Handover {
    /// Only the first release decided here. What it left goes to the alerter.
    #[serde(rename = "incidents")]
    pub(crate) earlier_incidents: Incidents,
    /// As the alerter last gave them.
    #[serde(skip)]
    open: Vec<Alert>,
    #[serde(skip)]
    quiet: BTreeSet<String>,
    offers: Vec<Offer>,
    serial: u64,
    /// The open incidents that this host has told of by itself.
    alone: BTreeSet<String>,
    /// What it sends by itself.
    #[serde(default)]
    pub(crate) outboxes: Option<Outboxes>,
    outbox: SharedQueue,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Offer {
    serial: u64,
    notice: Notice,
    /// Part of an incident that this host tells of by itself.
    own: bool,
    /// After a restart, the wait begins again.
    #[serde(skip)]
    since: Duration,
}

impl Handover {
    /// Takes what the host's alert pipeline has for the fleet.
    pub(crate) fn take(&mut self, forwarded: Forwarded, now: Duration) {
        (self.open, self.quiet) = (forwarded.open, forwarded.quiet);
        forwarded.alerts.into_iter().for_each(|alert| self.offer(alert, now));
    }

    /// The outboxes for what this host sends by itself, with these alerts in them.
    pub(crate) fn outboxes_with(
        &mut self,
        alerts: &[Alert],
        routes: &Routes<'_>,
        time: DateTime<Utc>,
    ) -> (Outboxes, Vec<Alert>) {
        let is_own = |open: &&Alert| {
            self.alone.contains(&open.key()) || alerts.iter().any(|alert| alert.key() == open.key())
        };
        let firing: Vec<_> = self.open.iter().filter(is_own).cloned().collect();
        let mut outboxes =
            self.outboxes.clone().unwrap_or_else(|| self.outbox.migrate(routes, &firing, time));
        // The leader may have sent their start.
        outboxes.assume_sent(routes, alerts.iter().filter(|alert| alert.reason.is_closing()));
        outboxes.route(routes, alerts, &firing, time);
        (outboxes, firing)
    }

    pub(crate) fn offer(&mut self, alert: Alert, now: Duration) {
        let is_same = |old: &Offer| old.notice.alert.key() == alert.key();
        if alert.reason == Reason::Reminder && self.offers.iter().any(is_same) {
            return;
        }
        let own = match alert.reason {
            Reason::OneOff => false,
            reason if reason.is_closing() => self.alone.remove(&alert.key()),
            _ => self.alone.contains(&alert.key()),
        };
        if self.offers.len() >= MAX_OFFERS {
            self.offers.remove(0);
        }
        self.serial += 1;
        let notice = Notice { alert, revision: None, sent: false };
        self.offers.push(Offer { serial: self.serial, notice, own, since: now });
    }

    /// Fills in a report. Returns the serial of each of its notices.
    pub(crate) fn describe(&self, report: &mut HostReport) -> Vec<u64> {
        let listed = self.offers.iter().filter(|offer| !offer.own);
        report.notices = listed.clone().map(|offer| offer.notice.clone()).collect();
        report.open = self.open.iter().map(Alert::key).collect();
        report.alone = &self.alone | &self.quiet;
        listed.map(|offer| offer.serial).collect()
    }

    /// A report with these notices was stored.
    pub(crate) fn published(&mut self, serials: &[u64], revision: u64) {
        for offer in self.offers.iter_mut().filter(|offer| serials.contains(&offer.serial)) {
            offer.notice.revision.get_or_insert(revision);
        }
    }

    /// The bucket is a new one, in which the old revisions mean nothing.
    pub(crate) fn unpublish(&mut self) {
        self.offers.iter_mut().for_each(|offer| offer.notice.revision = None);
    }

    /// The leader has saved every notice up to this revision.
    pub(crate) fn taken(&mut self, revision: u64) {
        self.offers.retain(|offer| offer.notice.revision.is_none_or(|first| first > revision));
    }

    pub(crate) fn awaits_leader(&self) -> bool {
        self.offers.iter().any(|offer| offer.notice.revision.is_some())
    }

    /// The alerts that this host should now send itself, by serial. With `isolated`, no leader
    /// can hear it.
    pub(crate) fn overdue(&self, isolated: bool, pace: Pace, now: Duration) -> Vec<(u64, Alert)> {
        let is_due = |offer: &&Offer| isolated || offer.own || now >= offer.since + pace.patience();
        let due = self.offers.iter().filter(|offer| !offer.notice.sent).filter(is_due);
        due.map(|offer| (offer.serial, offer.notice.alert.clone())).collect()
    }

    /// A channel of this host has taken these. Until then they stay on offer, since the leader's
    /// channel may work when ours does not.
    pub(crate) fn sent(&mut self, alerts: &[(u64, Alert)]) {
        for (serial, alert) in alerts {
            let is_open = self.open.iter().any(|open| open.key() == alert.key());
            if is_open && !alert.reason.is_closing() {
                self.alone.insert(alert.key());
            }
            self.offers.retain_mut(|offer| {
                if offer.serial != *serial {
                    return true;
                }
                // The leader may have told of the failure, and need not tell of its end again.
                (offer.own, offer.notice.sent, offer.notice.revision) = (false, true, None);
                alert.reason.is_closing()
            });
        }
    }

    /// Hands what no channel of this host would take to the leader after all. An end stays here,
    /// as the leader knows of no incident that it could close.
    pub(crate) fn disown(&mut self) {
        self.offers
            .iter_mut()
            .for_each(|offer| offer.own &= offer.notice.alert.reason.is_closing());
    }
}
