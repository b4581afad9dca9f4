//! The stages that say which alerts are due, in their order. No I/O and no clock.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Alert, Incidents, Policy, Round, damp::Damper, mute::Suppressed};
use crate::Mute;

/// The state of each stage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Pipeline {
    pub(super) incidents: Incidents,
    #[serde(default)]
    damper: Damper,
    #[serde(default)]
    suppressed: Suppressed,
}

pub(super) enum Input {
    Round(Round),
    OneOff(Box<Alert>),
    /// Time has passed.
    Nothing,
}

impl Pipeline {
    /// Muting comes after damping, so that it also holds for the messages about flapping.
    pub(super) fn step(
        &mut self,
        input: &Input,
        policy: &Policy,
        mutes: &[Mute],
        now: DateTime<Utc>,
    ) -> Vec<Alert> {
        let was_open: BTreeSet<_> = open(&self.incidents, &self.damper).into_keys().collect();
        let (alerts, round) = match input {
            Input::Round(round) => {
                let decided = self.incidents.observe(policy, round, now);
                let is_muted =
                    |alert: &Alert| mutes.iter().any(|mute| mute.holds(&alert.check_id, now));
                let mut alerts = self.damper.filter(decided, is_muted, policy, now);
                if round.is_finished() {
                    alerts.extend(self.damper.settle(&self.incidents, now));
                }
                (alerts, Some(round))
            }
            Input::OneOff(alert) => (vec![Alert::clone(alert)], None),
            Input::Nothing => (Vec::new(), None),
        };
        let open = open(&self.incidents, &self.damper);
        let alerts = self.suppressed.filter(alerts, &was_open, &open, round, mutes, now);
        self.suppressed.retain(|key| open.contains_key(key) || self.incidents.is_failing(key));
        alerts
    }

    /// The last alert of each open incident that was not held back from its start.
    pub(super) fn firing(&self) -> Vec<Alert> {
        let open = open(&self.incidents, &self.damper).into_iter();
        let sent = open.filter(|(key, _)| !self.suppressed.is_unsent(key));
        sent.map(|(key, it)| Alert { is_muted: self.suppressed.is_muted(&key), ..it.clone() })
            .collect()
    }

    /// The keys of the open incidents that get no reminders.
    pub(super) fn quiet(&self) -> BTreeSet<String> {
        self.suppressed.keys().cloned().chain(self.damper.flapping().map(Alert::key)).collect()
    }

    /// The keys of the failures that a person has acknowledged.
    pub(super) fn acknowledged(&self) -> BTreeSet<String> {
        self.suppressed.acknowledged().clone()
    }

    /// Stops the reminders of the failing checks with this id, and returns how many there are.
    pub(super) fn acknowledge(&mut self, check_id: &str) -> usize {
        let flapping = self.damper.flapping().filter(|it| it.check_id == check_id).map(Alert::key);
        let keys: BTreeSet<_> = self.incidents.failing_keys(check_id).chain(flapping).collect();
        keys.iter().for_each(|key| self.suppressed.acknowledge(key.clone()));
        keys.len()
    }
}

fn open<'a>(incidents: &'a Incidents, damper: &'a Damper) -> BTreeMap<String, &'a Alert> {
    incidents.firing().chain(damper.flapping()).map(|alert| (alert.key(), alert)).collect()
}
