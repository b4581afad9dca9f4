//! The outbox of each channel. A host keeps its own on disk, and a fleet's leader in the bucket.

use std::collections::{BTreeMap, HashSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{
    Alert, ChannelError, Reason, Route,
    outbox::{Batch, Claim, Outbox, Timing},
    route::Routed,
};

/// Channels by name, with what each wants.
pub type Routes<'a> = [(&'a str, &'a Route)];

/// Alerts on their way to the channels. No I/O and no clock.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outboxes(pub(super) BTreeMap<String, Outbox>);

impl Outboxes {
    pub(super) fn of(&mut self, channel: &str) -> &mut Outbox {
        self.0.entry(channel.into()).or_insert_with(Outbox::unrouted)
    }

    /// Queues each channel's share of `alerts`. `firing` is all that is open after them.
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

    /// Takes it that the channels have these alerts from another sender, so that they get the ends.
    /// One that was routed from here is left as it is.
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

    /// Gives each outbox from before routes the alerts that were open then.
    pub(super) fn migrate(&mut self, firing: &[Alert]) {
        let all = || Routed(firing.iter().map(|alert| (alert.key(), alert.severity)).collect());
        self.0.values_mut().for_each(|outbox| _ = outbox.routed.get_or_insert_with(all));
    }

    /// Queues an alert for one channel, whatever its route.
    pub fn push(&mut self, channel: &str, alert: Alert, now: DateTime<Utc>) {
        self.of(channel).push(alert, now);
    }

    /// The open incidents that some channel was given.
    pub(super) fn routed_keys(&self) -> HashSet<String> {
        self.0
            .values()
            .flat_map(|it| &it.routed)
            .flat_map(|routed| routed.0.keys().cloned())
            .collect()
    }

    /// Hands the outboxes to a sender whose channels have other names. Each of its new channels
    /// goes on where those that it lacks left off.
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

    /// Claims what is due for a channel, for the only process that sends from here.
    pub fn take(&mut self, channel: &str, claim: Claim, timing: Timing) -> Option<Batch> {
        self.of(channel).take(claim, timing, |_| false)
    }

    /// Records how a channel's try under `claim` went.
    pub fn settle(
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

    /// Whether a channel has failed to deliver an alert that has reached nobody.
    pub fn has_undelivered(&self) -> bool {
        let failing = self.0.values().filter(|outbox| outbox.failure.is_some());
        failing.flat_map(|outbox| &outbox.waiting).any(|it| !it.reached_someone)
    }

    /// Takes back the alerts that have reached nobody.
    pub fn withdraw_undelivered(&mut self) {
        for Outbox { waiting, routed, .. } in self.0.values_mut() {
            for withdrawn in waiting.extract_if(.., |it| !it.reached_someone) {
                if withdrawn.alert.reason == Reason::Failing {
                    routed.get_or_insert_default().0.remove(&withdrawn.alert.key());
                }
            }
        }
    }

    /// Makes room by giving up one alert that some channel has delivered. Returns whether it could.
    pub fn shed(&mut self) -> bool {
        let shed = |outbox: &mut Outbox| {
            let oldest = outbox.waiting.iter().position(|it| it.reached_someone);
            oldest.map(|index| outbox.waiting.remove(index)).is_some()
        };
        self.0.values_mut().any(shed)
    }

    /// Lets `clean` at each waiting alert, whose text may have come from another host.
    pub fn clean(&mut self, mut clean: impl FnMut(&mut Alert)) {
        self.0.values_mut().flat_map(|it| &mut it.waiting).for_each(|it| clean(&mut it.alert));
    }
}
