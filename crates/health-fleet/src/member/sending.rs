//! Sends an outbox to this host's channels.

use std::{collections::HashMap, sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use futures_util::future::join_all;
use health_core::alert::{Alert, Channel, Message, attempt};

use super::shared::{Shared, Step};
use crate::rules::outbox::{Attempt, Outbox};

/// Sends under one name, and remembers when each channel last heard from it.
pub(super) struct Sender {
    from: String,
    tried: HashMap<String, Duration>,
}

/// The channels that are set up well enough to try.
pub(super) fn channels(shared: &Shared) -> impl Iterator<Item = (&str, &Arc<dyn Channel>)> {
    shared.alerter.channels().filter(|(_, channel)| channel.ready().is_ok())
}

impl Sender {
    pub(super) fn new(from: String) -> Self {
        Self { from, tried: HashMap::new() }
    }

    /// Tries every channel that has something due, all at once. `time` is the outbox's clock.
    pub(super) async fn send(
        &mut self,
        shared: &Shared,
        outbox: &mut Outbox,
        firing: &[Alert],
        time: DateTime<Utc>,
    ) -> Vec<Attempt> {
        let (now, mut tries) = (shared.now(), Vec::new());
        for (name, channel) in channels(shared) {
            let Some(alerts) = outbox.due(name, time) else { continue };
            let forgets = |every| self.tried.get(name).is_none_or(|&at| now >= at + every);
            if alerts.is_empty() && (firing.is_empty() || !channel.resend().is_some_and(forgets)) {
                continue;
            }
            self.tried.insert(name.into(), now);
            let message = Message::new(&self.from, alerts, shared.engine.context().now());
            let sent = attempt(Arc::clone(channel), message.with_firing(firing.to_vec()));
            tries.push(async { (name.to_owned(), sent.await) });
        }
        let attempts = join_all(tries).await;
        let names: Vec<_> = channels(shared).map(|(name, _)| name).collect();
        let ended = time + shared.now().saturating_sub(now);
        outbox.settle(&attempts, &names, shared.pace.0, ended);
        attempts
    }
}

/// Makes a finding of how these tries went, if there were any.
pub(super) fn note(shared: &Shared, attempts: &[Attempt]) {
    let failure = attempts.iter().find_map(|(name, result)| {
        Some(result.as_ref().err()?.to_outcome(&format!("An alert was not delivered to {name}")))
    });
    if !attempts.is_empty() {
        shared.note_alerting(Step::Sending, failure);
    }
}
