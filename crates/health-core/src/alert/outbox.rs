//! One channel's queue of undelivered alerts, and the outcome of its last attempt. Does no I/O.

use std::{cmp::Reverse, time::Duration};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Alert, ChannelError, Reason, clock::within, group::Group, route::Routed};

const MAX_WAITING: usize = 500;
/// Longer than any attempt can take. After this, another process may send the claimed alerts.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3_600);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Outbox {
    pub(super) waiting: Vec<Waiting>,
    /// How many alerts were dropped because the queue was full.
    dropped: usize,
    pub(super) tried: Option<DateTime<Utc>>,
    pub(super) delivered: Option<DateTime<Utc>>,
    pub(super) failure: Option<ChannelError>,
    /// `None` in an outbox saved before routes existed, when every channel got every alert.
    #[serde(default)]
    pub(super) routed: Option<Routed>,
    /// Set while every waiting alert is being grouped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    group: Option<Group>,
    /// The fingerprint of the channel's settings at the time of a permanent error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) stopped: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Waiting {
    pub(super) alert: Alert,
    claim: Option<Claim>,
    /// Another channel has delivered it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) reached_someone: bool,
}

/// Marks the alerts that a process is sending, so that no other sends them too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Claim {
    pub(super) pid: u32,
    /// Distinguishes the attempts of one process.
    pub(super) serial: u64,
    pub(super) time: DateTime<Utc>,
}

/// When a channel is to be tried.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Timing {
    /// The minimum time between attempts on a failing channel. `Retry-After` can lengthen it.
    pub(super) retry: Duration,
    /// Send at this interval even when the queue is empty.
    pub(super) resend: Option<Duration>,
}

/// The alerts that one attempt delivers.
#[derive(Debug)]
pub(super) struct Batch {
    /// The new alerts.
    pub(super) alerts: Vec<Alert>,
    pub(super) dropped: usize,
}

impl Claim {
    /// A claim for outboxes that only one process sends from.
    pub(super) fn sole(time: DateTime<Utc>) -> Self {
        Self { time, ..Self::default() }
    }
}

impl Outbox {
    /// The outbox of a new channel.
    pub(super) fn unrouted() -> Self {
        Self { routed: Some(Routed::default()), ..Self::default() }
    }

    /// Queues an alert. For each check, only the latest failure and its recovery are kept.
    pub(super) fn push(&mut self, mut new: Alert, now: DateTime<Utc>) {
        let is_all_grouped =
            self.group.is_some() || self.waiting.iter().all(|it| it.claim.is_some());
        self.group = (is_all_grouped && !new.group_wait.is_zero())
            .then(|| Group::join(self.group, new.group_wait, now));

        let (key, closing) = (new.key(), new.reason.is_closing());
        let outdated = |old: &mut Waiting| {
            old.alert.key() == key && (!closing || old.alert.reason.is_closing())
        };
        let mut was_sent = None;
        for Waiting { alert: old, claim, .. } in self.waiting.extract_if(.., outdated) {
            // The oldest queued alert shows whether the channel already knows of the failure.
            was_sent.get_or_insert(claim.is_some() || old.reason != Reason::Failing);
            if new.reason == Reason::Reminder && !old.reason.is_closing() {
                new.reason = old.reason;
            }
            let sent = [new.previous_severity, old.previous_severity, Some(old.severity)];
            new.previous_severity = sent.into_iter().flatten().find(|&s| s != new.severity);
            if claim.is_none() {
                new.add_newly_failing(&old.newly_failing);
            }
        }
        match (was_sent, new.reason) {
            (Some(true), Reason::Failing) if !new.flapping => new.reason = Reason::Recurred,
            (Some(false), Reason::Escalated | Reason::Recurred) => new.reason = Reason::Failing,
            _ => {}
        }
        self.waiting.push(Waiting { alert: new, claim: None, reached_someone: false });
        if self.waiting.len() > MAX_WAITING {
            self.drop_least_important();
        }
    }

    fn drop_least_important(&mut self) {
        let weight = |(index, Waiting { alert, .. }): &(usize, &Waiting)| {
            (!alert.reason.is_closing(), alert.severity, Reverse(*index))
        };
        if let Some((index, _)) = self.waiting.iter().enumerate().min_by_key(weight) {
            self.waiting.remove(index);
            self.dropped = self.dropped.saturating_add(1);
        }
    }

    /// How much longer the waiting alerts are being grouped.
    pub(super) fn grouping_for(&self, now: DateTime<Utc>) -> Option<Duration> {
        self.group?.left(now)
    }

    /// Claims what is due.
    pub(super) fn take(
        &mut self,
        claim: Claim,
        timing: Timing,
        is_alive: impl Fn(u32) -> bool,
    ) -> Option<Batch> {
        let now = claim.time;
        let tried_within = |span| self.tried.is_some_and(|tried| within(tried, span, now));
        if let Some(failure) = &self.failure {
            let asked = failure.retry_after.unwrap_or_default().min(MAX_RETRY_AFTER);
            if tried_within(asked.max(timing.retry)) {
                return None;
            }
        }
        if self.grouping_for(now).is_some() {
            return None;
        }
        self.group = None;
        let resend_due = timing.resend.is_some_and(|every| !tried_within(every));
        let held = |other: Claim| within(other.time, CLAIM_TIMEOUT, now) && is_alive(other.pid);
        let mut alerts = Vec::new();
        for waiting in self.waiting.iter_mut().filter(|waiting| !waiting.claim.is_some_and(held)) {
            waiting.claim = Some(claim);
            alerts.push(waiting.alert.clone());
        }
        (resend_due || !alerts.is_empty()).then(|| {
            self.tried = Some(now);
            Batch { alerts, dropped: self.dropped }
        })
    }

    /// Records the outcome of the attempt under `claim`, and returns the alerts that it delivered.
    pub(super) fn settle(
        &mut self,
        claim: Claim,
        error: Option<ChannelError>,
        now: DateTime<Utc>,
    ) -> Vec<Alert> {
        let ours = |waiting: &Waiting| waiting.claim == Some(claim);
        let mut delivered = Vec::new();
        if error.is_some() {
            self.waiting.iter_mut().filter(|waiting| ours(waiting)).for_each(|w| w.claim = None);
        } else {
            delivered.extend(self.waiting.extract_if(.., |it| ours(it)).map(|it| it.alert));
            self.delivered = Some(now);
            if self.waiting.is_empty() {
                self.dropped = 0;
            }
        }
        self.tried = Some(now);
        self.failure = error;
        delivered
    }
}
