//! Alerts that not every channel has yet. The leader's is in the ledger, and a host's on its disk.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use chrono::{DateTime, Utc};
use health_core::alert::{Alert, ChannelError, Reason};
use serde::{Deserialize, Serialize};

use super::has_passed;

const MAX_WAITING: usize = 500;
const LONGEST_WAIT: Duration = Duration::from_secs(3_600);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Outbox {
    waiting: Vec<Waiting>,
    /// The channels that failed: when, and how long they are left alone.
    resting: BTreeMap<String, (DateTime<Utc>, Duration)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Waiting {
    alert: Alert,
    delivered: BTreeSet<String>,
}

/// How one channel's try went.
pub(crate) type Attempt = (String, Result<(), ChannelError>);

impl Outbox {
    /// Queues an alert. A reminder of what has yet to be delivered adds nothing.
    pub(crate) fn push(&mut self, alert: Alert) {
        let is_same = |old: &Waiting| old.alert.check_id == alert.check_id;
        if alert.reason == Reason::Reminder && self.waiting.iter().any(is_same) {
            return;
        }
        if self.waiting.len() >= MAX_WAITING && !self.shed() {
            self.waiting.remove(0);
        }
        self.waiting.push(Waiting { alert, delivered: BTreeSet::new() });
    }

    /// Makes room by giving up the oldest alert that some channel has. Returns whether one had.
    pub(crate) fn shed(&mut self) -> bool {
        let told = self.waiting.iter().position(|old| !old.delivered.is_empty());
        told.map(|index| self.waiting.remove(index)).is_some()
    }

    /// What this channel is to be sent, or `None` while it is left alone.
    pub(crate) fn due(&self, channel: &str, now: DateTime<Utc>) -> Option<Vec<Alert>> {
        let rests = |&(since, span): &(_, _)| !has_passed(span, since, now);
        let lacking = self.waiting.iter().filter(|it| !it.delivered.contains(channel));
        (!self.resting.get(channel).is_some_and(rests))
            .then(|| lacking.map(|it| it.alert.clone()).collect())
    }

    /// Records tries of all that was due, and drops what each of `channels` has.
    pub(crate) fn settle(
        &mut self,
        attempts: &[Attempt],
        channels: &[&str],
        retry: Duration,
        now: DateTime<Utc>,
    ) {
        for (channel, result) in attempts {
            self.resting.remove(channel);
            if let Err(error) = result {
                let rest = error.retry_after.unwrap_or_default().min(LONGEST_WAIT).max(retry);
                self.resting.insert(channel.clone(), (now, rest));
            } else {
                self.waiting.iter_mut().for_each(|it| _ = it.delivered.insert(channel.clone()));
            }
        }
        let has_all = |it: &Waiting| channels.iter().all(|name| it.delivered.contains(*name));
        self.waiting.retain(|it| it.delivered.is_empty() || !has_all(it));
    }

    /// Whether an alert has reached nobody.
    pub(crate) fn has_untold(&self) -> bool {
        self.waiting.iter().any(|it| it.delivered.is_empty())
    }

    /// Forgets the alerts that have reached nobody.
    pub(crate) fn drop_untold(&mut self) {
        self.waiting.retain(|it| !it.delivered.is_empty());
    }

    pub(crate) fn alerts_mut(&mut self) -> impl Iterator<Item = &mut Alert> {
        self.waiting.iter_mut().map(|it| &mut it.alert)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::testing::failure;

    #[test]
    fn a_channel_that_failed_rests_and_then_gets_what_it_lacks() {
        let (mut outbox, start, second) =
            (Outbox::default(), DateTime::UNIX_EPOCH, Duration::from_secs(1));
        outbox.push(failure("llm", "Down"));
        let busy = Err(ChannelError::new("Too many requests").retry_after(second * 90));
        outbox.settle(&[("a".into(), Ok(())), ("b".into(), busy)], &["a", "b"], second * 10, start);
        assert!(!outbox.has_untold());
        assert_eq!(outbox.due("a", start), Some(Vec::new()));
        assert_eq!(outbox.due("b", start + second * 89), None);
        assert_eq!(outbox.due("b", start + second * 90).unwrap().len(), 1);

        outbox.push(failure("disk", "Full"));
        assert!(outbox.shed() && !outbox.shed() && outbox.has_untold());
    }
}
