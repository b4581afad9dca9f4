//! Stage 3: holds back what a person has muted, and the reminders of what one has acknowledged.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Alert, Reason, Round};
use crate::Mute;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Suppressed {
    /// The open incidents that have been under a mute, and whether each was alerted before that.
    muted: BTreeMap<String, bool>,
    acknowledged: BTreeSet<String>,
}

impl Suppressed {
    pub(super) fn acknowledge(&mut self, key: String) {
        self.acknowledged.insert(key);
    }

    pub(super) fn acknowledged(&self) -> &BTreeSet<String> {
        &self.acknowledged
    }

    pub(super) fn is_muted(&self, key: &str) -> bool {
        self.muted.contains_key(key)
    }

    /// Whether the incident is open and nobody has been alerted.
    pub(super) fn is_unsent(&self, key: &str) -> bool {
        self.muted.get(key) == Some(&false)
    }

    /// The incidents that get no reminders.
    pub(super) fn keys(&self) -> impl Iterator<Item = &String> {
        self.muted.keys().chain(&self.acknowledged)
    }

    pub(super) fn retain(&mut self, is_open: impl Fn(&str) -> bool) {
        self.muted.retain(|key, _| is_open(key));
        self.acknowledged.retain(|key| is_open(key));
    }

    /// `was_open` has the keys of the incidents that were open before `alerts`, and `open` the last
    /// alert of each that is open after them.
    pub(super) fn filter(
        &mut self,
        mut alerts: Vec<Alert>,
        was_open: &BTreeSet<String>,
        open: &BTreeMap<String, &Alert>,
        round: Option<&Round>,
        mutes: &[Mute],
        now: DateTime<Utc>,
    ) -> Vec<Alert> {
        let is_muted = |id: &str| mutes.iter().any(|mute| mute.holds(id, now));
        alerts.retain_mut(|alert| {
            let key = alert.key();
            if alert.reason == Reason::OneOff {
                return !is_muted(&alert.check_id);
            }
            if alert.reason.is_closing() || alert.reason == Reason::Escalated {
                self.acknowledged.remove(&key);
            }
            // If the failure was alerted, send its recovery even under a mute.
            if alert.reason.is_closing() {
                return self.muted.remove(&key) != Some(false);
            }
            if is_muted(&alert.check_id) {
                let was_sent = was_open.contains(&key);
                self.muted.entry(key).or_insert(was_sent);
                return false;
            }
            if self.muted.remove(&key) == Some(false) {
                (alert.reason, alert.previous_severity) = (Reason::Failing, None);
            }
            alert.reason != Reason::Reminder || !self.acknowledged.contains(&key)
        });
        for (key, _) in open.iter().filter(|(_, alert)| is_muted(&alert.check_id)) {
            self.muted.entry(key.clone()).or_insert(true);
        }

        // After a mute, only a new look shows that the check still fails.
        let results = round.iter().flat_map(|round| round.report.checks());
        for result in results.filter(|it| it.is_issue() && !is_muted(&it.check_id)) {
            let key = result.key();
            let Some((&last, was_sent)) = open.get(&key).zip(self.muted.remove(&key)) else {
                continue;
            };
            let reason = if was_sent { Reason::Reminder } else { Reason::Failing };
            let alert = match last.flapping {
                true => Alert { reason, timestamp: now, ..last.clone() },
                false => Alert::about(result, reason, last.since, now),
            };
            alerts.extend((!was_sent || !self.acknowledged.contains(&key)).then_some(alert));
        }
        alerts
    }
}
