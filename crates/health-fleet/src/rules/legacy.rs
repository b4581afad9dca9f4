//! Migration from the first release, which had one queue for all channels instead of an outbox
//! each.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use chrono::{DateTime, Utc};
use health_core::alert::{
    Alert,
    fleet::{Outboxes, Routes},
};
use serde::{Deserialize, Serialize};

/// The old queue. It is still written, empty, so that a host on the old release can be the leader.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SharedQueue {
    waiting: Vec<Waiting>,
    resting: BTreeMap<String, (DateTime<Utc>, Duration)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Waiting {
    alert: Alert,
    delivered: BTreeSet<String>,
}

impl SharedQueue {
    /// Moves each channel's undelivered alerts to its outbox. `firing` has the open incidents.
    pub(crate) fn migrate(
        &mut self,
        routes: &Routes<'_>,
        firing: &[Alert],
        now: DateTime<Utc>,
    ) -> Outboxes {
        let mut outboxes = Outboxes::default();
        outboxes.assume_sent(routes, firing);
        for Waiting { alert, delivered } in std::mem::take(self).waiting {
            let lacking = routes.iter().filter(|(name, _)| !delivered.contains(*name));
            lacking.for_each(|(name, _)| outboxes.push(name, alert.clone(), now));
        }
        outboxes
    }

    pub(crate) fn alerts_mut(&mut self) -> impl Iterator<Item = &mut Alert> {
        self.waiting.iter_mut().map(|it| &mut it.alert)
    }
}
