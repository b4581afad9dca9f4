//! The alerter methods that health-fleet needs. They are not public API.

use std::{
    path::Path,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use chrono::{DateTime, Utc};
use tokio::task::spawn_blocking;

use super::{
    Alert, Alerter, Delivery, Incidents, Route, deliver,
    forward::Forwarded,
    outbox::{Claim, Timing},
    outboxes::Outboxes,
    shared::{firing_for, message},
};

#[doc(hidden)]
impl Alerter {
    /// While set, new incidents are [forwarded](Self::forwarded) to the fleet instead of sent.
    pub fn set_in_fleet(&self, in_fleet: bool) {
        self.0.in_fleet.store(in_fleet, Relaxed);
    }

    /// Imports the incidents that an earlier release tracked separately for the fleet. Blocks.
    pub fn adopt(&self, incidents: &Incidents) {
        self.0.ledger.update(&self.0.context.clock, |state, _, _| {
            state.pipeline.incidents.merge_open(incidents.clone());
            state.fleet.assume_sent(&incidents.firing().cloned().collect::<Vec<_>>());
            let mut local = state.pipeline.firing();
            local.retain(|alert| !state.fleet.has(alert));
            state.outboxes.migrate(&local);
        });
    }

    /// The file that [`forwarded`](Self::forwarded) reads.
    pub fn state_path(&self) -> &Path {
        self.0.ledger.path()
    }

    /// Whether the state in memory has changes that could not be saved.
    pub fn is_unsaved(&self) -> bool {
        self.0.ledger.unsaved().is_some()
    }

    /// Returns the alerts that are queued for the fleet. Blocks.
    pub fn forwarded(&self) -> Option<Forwarded> {
        let state = self.0.ledger.read().ok()??;
        let mut open = state.pipeline.firing();
        open.retain(|alert| state.fleet.has(alert));
        let mut quiet = state.pipeline.quiet();
        quiet.retain(|key| open.iter().any(|alert| alert.key() == *key));
        Some(Forwarded { alerts: state.fleet.alerts, open, quiet })
    }

    /// Removes these alerts from the queue, once the fleet has saved them. Blocks.
    pub fn forget_forwarded(&self, alerts: &[Alert]) {
        self.0.ledger.update(&self.0.context.clock, |state, _, _| {
            state.fleet.alerts.retain(|alert| !alerts.contains(alert));
        });
    }

    /// The interval between reminders.
    pub fn repeat_after(&self) -> Duration {
        self.0.policy.repeat_after()
    }

    /// The name and route of each channel whose settings are valid.
    pub fn ready_routes(&self) -> Vec<(&str, &Route)> {
        let ready = self.0.channels.iter().filter(|named| named.channel.ready().is_ok());
        ready.map(|named| (named.name.as_str(), &named.route)).collect()
    }

    /// Sends what is due in the fleet's outboxes. `time` is the current time by the fleet's clock.
    pub async fn send_from(
        &self,
        outboxes: &mut Outboxes,
        sender: &str,
        firing: &[Alert],
        retry: Duration,
        time: DateTime<Utc>,
    ) -> Vec<Delivery> {
        let (claim, began) = (Claim::sole(time), tokio::time::Instant::now());
        let mut tries = Vec::new();
        for to in self.0.channels.iter().filter(|named| named.channel.ready().is_ok()) {
            let firing = firing_for(outboxes.of(&to.name), firing);
            let resend = to.channel.resend().filter(|_| !firing.is_empty());
            let Some(batch) = outboxes.take(&to.name, claim, Timing { retry, resend }) else {
                continue;
            };
            let message = message(sender, batch, firing, self.0.context.now());
            let (inner, to) = (Arc::clone(&self.0), to.clone());
            tries.push(async move {
                // Permanent errors are stored on this host, where `alerts test` can clear them.
                let state = inner.ledger.read().ok().flatten().unwrap_or_default();
                if let Some(own) = state.outboxes.0.get(&to.name).filter(|it| to.is_stopped(it)) {
                    return Delivery { channel: to.name, error: own.failure.clone() };
                }
                let delivery = to.attempt(message, &inner.context.redactor).await;
                let is_news = state
                    .outboxes
                    .0
                    .get(&to.name)
                    .is_none_or(|it| it.stopped.is_some() || it.delivered.is_none());
                let error = delivery.error.clone();
                if error.as_ref().map_or(is_news, |error| error.is_final) {
                    let _ = spawn_blocking(move || inner.settle(&to, claim, error.as_ref())).await;
                }
                delivery
            });
        }
        let deliveries = deliver::all(tries).await;
        for Delivery { channel, error } in &deliveries {
            outboxes.settle(channel, claim, error.clone(), time + began.elapsed());
        }
        deliveries
    }
}
