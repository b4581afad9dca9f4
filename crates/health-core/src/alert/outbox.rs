//! What one channel has yet to deliver, and how its last try went. No I/O and no clock.

use std::{cmp::Reverse, time::Duration};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Alert, ChannelError, Reason, within};

const MAX_WAITING: usize = 500;
/// Longer than a try can take. After it, a sender that has not reported back is taken for stuck.
const CLAIM: Duration = Duration::from_secs(60);
/// The least time between tries of a failing channel, unless a round ends or there is news.
const RETRY: Duration = Duration::from_secs(60);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3_600);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Outbox {
    waiting: Vec<Waiting>,
    /// How many alerts there was no room for.
    dropped: usize,
    pub(super) tried: Option<DateTime<Utc>>,
    pub(super) delivered: Option<DateTime<Utc>>,
    pub(super) failure: Option<ChannelError>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Waiting {
    alert: Alert,
    claim: Option<Claim>,
}

/// Marks the alerts that a process is sending, so that no other sends them too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Claim {
    pub(super) pid: u32,
    /// Tells the tries of one process apart.
    pub(super) serial: u64,
    pub(super) time: DateTime<Utc>,
}

/// What one try is to deliver.
pub(super) struct Batch {
    pub(super) alerts: Vec<Alert>,
    pub(super) dropped: usize,
}

impl Outbox {
    pub(super) fn len(&self) -> usize {
        self.waiting.len()
    }

    /// Queues alerts. Of each check it keeps the latest failure and, if there is one, its end.
    pub(super) fn push(&mut self, alerts: &[Alert]) {
        for alert in alerts {
            let mut new = alert.clone();
            let closing = new.reason.is_closing();
            let outdated = |old: &mut Waiting| {
                old.alert.check_id == alert.check_id && (!closing || old.alert.reason.is_closing())
            };
            for Waiting { alert: old, .. } in self.waiting.extract_if(.., outdated) {
                if new.reason == Reason::Reminder && !old.reason.is_closing() {
                    new.reason = old.reason;
                }
                let told = [new.previous_severity, old.previous_severity, Some(old.severity)];
                new.previous_severity = told.into_iter().flatten().find(|&s| s != new.severity);
            }
            self.waiting.push(Waiting { alert: new, claim: None });
            if self.waiting.len() > MAX_WAITING {
                self.drop_least();
            }
        }
    }

    fn drop_least(&mut self) {
        let weight = |(index, Waiting { alert, .. }): &(usize, &Waiting)| {
            (!alert.reason.is_closing(), alert.severity, Reverse(*index))
        };
        if let Some((index, _)) = self.waiting.iter().enumerate().min_by_key(weight) {
            self.waiting.remove(index);
            self.dropped = self.dropped.saturating_add(1);
        }
    }

    /// Claims what is due. `eager` cuts short every wait but the one that the receiver asked for;
    /// with `resend`, a try is due that often even when nothing waits.
    pub(super) fn take(
        &mut self,
        claim: Claim,
        eager: bool,
        resend: Option<Duration>,
        is_alive: impl Fn(u32) -> bool,
    ) -> Option<Batch> {
        let now = claim.time;
        let tried_within = |span| self.tried.is_some_and(|tried| within(tried, span, now));
        if let Some(failure) = &self.failure {
            let asked = failure.retry_after.unwrap_or_default().min(MAX_RETRY_AFTER);
            if tried_within(if eager { asked } else { asked.max(RETRY) }) {
                return None;
            }
        }
        let resend_due = resend.is_some_and(|every| eager || !tried_within(every));
        let held = |other: Claim| within(other.time, CLAIM, now) && is_alive(other.pid);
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

    /// Records how the try under `claim` went.
    pub(super) fn settle(&mut self, claim: Claim, error: Option<ChannelError>, now: DateTime<Utc>) {
        let ours = |waiting: &Waiting| waiting.claim == Some(claim);
        if error.is_some() {
            self.waiting.iter_mut().filter(|waiting| ours(waiting)).for_each(|w| w.claim = None);
        } else {
            self.waiting.retain(|waiting| !ours(waiting));
            self.delivered = Some(now);
            if self.waiting.is_empty() {
                self.dropped = 0;
            }
        }
        self.tried = Some(now);
        self.failure = error;
    }
}
