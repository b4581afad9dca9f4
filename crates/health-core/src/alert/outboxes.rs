//! The outboxes of all channels. A host stores its own on disk, and a fleet stores its in NATS.

use std::collections::{BTreeMap, HashSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{
    Alert, ChannelError, Reason, Route,
    outbox::{Batch, Claim, Outbox, Timing},
    route::Routed,
};

/// The name and route of each channel.
pub type Routes<'a> = [(&'a str, &'a Route)];

/// The queued alerts of every channel. Does no I/O.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outboxes(pub(super) BTreeMap<String, Outbox>);

impl Outboxes {
    pub(super) fn of(&mut self, channel: &str) -> &mut Outbox {
        self.0.entry(channel.into()).or_insert_with(Outbox::unrouted)
    }

    /// Queues `alerts` for the channels whose routes match. `firing` has all open incidents.
    pub fn route(
        &mut self,
        routes: &Routes<'_>,
        alerts: &[Alert],
        firing: &[Alert],
        now: DateTime<Utc>,
    ) {
        for (name, route) in routes {
            let outbox = self.of(name);
            let selected = outbox.routed.get_or_insert_default().select(route, alerts, firing);
            selected.into_iter().for_each(|alert| outbox.push(alert, now));
        }
    }

    /// Records that another sender delivered these alerts, so that the channels get the recoveries
    /// from here. Alerts that were already routed here are skipped.
    pub fn assume_sent<'a>(
        &mut self,
        routes: &Routes<'_>,
        alerts: impl IntoIterator<Item = &'a Alert>,
    ) {
        let known = self.routed_keys();
        for alert in alerts.into_iter().filter(|alert| !known.contains(&alert.key())) {
            for (name, _) in routes.iter().filter(|(_, route)| route.wants(alert)) {
                self.of(name).routed.get_or_insert_default().0.insert(alert.key(), alert.severity);
            }
        }
    }

    /// Upgrades outboxes saved before routes existed, by marking all open alerts as routed to them.
    pub(super) fn migrate(&mut self, firing: &[Alert]) {
        let all = || Routed(firing.iter().map(|alert| (alert.key(), alert.severity)).collect());
        self.0.values_mut().for_each(|outbox| _ = outbox.routed.get_or_insert_with(all));
    }

    /// Queues an alert for one channel, whatever its route.
    pub fn push(&mut self, channel: &str, alert: Alert, now: DateTime<Utc>) {
        self.of(channel).push(alert, now);
    }

    /// The keys of the open incidents that were routed to at least one channel.
    pub(super) fn routed_keys(&self) -> HashSet<String> {
        self.0
            .values()
            .flat_map(|it| &it.routed)
            .flat_map(|routed| routed.0.keys().cloned())
            .collect()
    }

    /// Moves the outboxes to a sender with different channels. Alerts queued for channels that the
    /// new sender lacks are queued for its own channels instead.
    pub fn take_over(&mut self, routes: &Routes<'_>, now: DateTime<Utc>) {
        let is_foreign = |name: &String, _: &mut Outbox| routes.iter().all(|(own, _)| own != name);
        let foreign: Vec<_> = self.0.extract_if(.., is_foreign).map(|(_, outbox)| outbox).collect();
        for (name, route) in routes {
            let is_new = !self.0.contains_key(*name);
            let outbox = self.of(name);
            for old in &foreign {
                let missed =
                    old.waiting.iter().filter(|it| !it.reached_someone && route.wants(&it.alert));
                missed.for_each(|it| outbox.push(it.alert.clone(), now));
                let routed = old.routed.iter().filter(|_| is_new).flat_map(|it| it.0.clone());
                outbox.routed.get_or_insert_default().0.extend(routed);
            }
        }
    }

    /// Claims the alerts due for a channel. The caller must be the only process that sends them.
    pub(super) fn take(&mut self, channel: &str, claim: Claim, timing: Timing) -> Option<Batch> {
        self.of(channel).take(claim, timing, |_| false)
    }

    /// Records the outcome of a channel's attempt under `claim`.
    pub(super) fn settle(
        &mut self,
        channel: &str,
        claim: Claim,
        error: Option<ChannelError>,
        now: DateTime<Utc>,
    ) {
        let identity = |alert: &Alert| (alert.key(), alert.timestamp, alert.reason.is_closing());
        let delivered: HashSet<_> =
            self.of(channel).settle(claim, error, now).iter().map(identity).collect();
        for waiting in self.0.values_mut().flat_map(|outbox| &mut outbox.waiting) {
            waiting.reached_someone |= delivered.contains(&identity(&waiting.alert));
        }
    }

    /// Whether a failing channel holds an alert that no other channel has delivered.
    pub fn has_undelivered(&self) -> bool {
        let failing = self.0.values().filter(|outbox| outbox.failure.is_some());
        failing.flat_map(|outbox| &outbox.waiting).any(|it| !it.reached_someone)
    }

    /// Removes the queued alerts that no channel has delivered.
    pub fn withdraw_undelivered(&mut self) {
        for Outbox { waiting, routed, .. } in self.0.values_mut() {
            for withdrawn in waiting.extract_if(.., |it| !it.reached_someone) {
                if withdrawn.alert.reason == Reason::Failing {
                    routed.get_or_insert_default().0.remove(&withdrawn.alert.key());
                }
            }
        }
    }

    /// Frees space by dropping one alert that another channel has delivered. Returns whether it
    /// did.
    pub fn drop_one_delivered(&mut self) -> bool {
        let drop_one_delivered = |outbox: &mut Outbox| {
            let oldest = outbox.waiting.iter().position(|it| it.reached_someone);
            oldest.map(|index| outbox.waiting.remove(index)).is_some()
        };
        self.0.values_mut().any(drop_one_delivered)
    }

    /// Calls `clean` on each queued alert, since its text may have come from another host.
    pub fn clean(&mut self, mut clean: impl FnMut(&mut Alert)) {
        self.0.values_mut().flat_map(|it| &mut it.waiting).for_each(|it| clean(&mut it.alert));
    }
}
