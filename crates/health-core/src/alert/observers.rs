//! Decides whether a check has recovered when observers disagree, such as a daemon and a cron job.

use std::{collections::BTreeMap, time::Duration};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Round, clock::within};

/// The least time for which a cron job's failure is remembered: one hour plus a margin.
const SHORTEST_HOLD: Duration = Duration::from_secs(75 * 60);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct FailingObservers {
    by_name: BTreeMap<String, Streak>,
    /// The observer that sees a pass while another saw failures both before and after it.
    disputed_by: Option<String>,
}

/// One observer's failures in a row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Streak {
    count: u32,
    last: DateTime<Utc>,
    /// How soon after `last` this observer is expected to run the check again.
    holds_for: Duration,
    is_daemon: bool,
    /// The observer that has seen the check pass since `last`, if any.
    passed_for: Option<String>,
}

fn name(round: &Round) -> String {
    format!("{} {}", round.observer, round.environment)
}

impl FailingObservers {
    pub(super) fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub(super) fn disputed_by(&self) -> Option<&str> {
        self.disputed_by.as_deref()
    }

    /// Records a failure, and returns how many this observer has seen in a row.
    pub(super) fn fail(&mut self, round: &Round, now: DateTime<Utc>) -> u32 {
        // Forget a streak if another observer has since passed and this one has stopped reporting.
        self.by_name.retain(|_, it| it.passed_for.is_none() || within(it.last, it.holds_for, now));
        let streak =
            self.by_name.entry(name(round)).or_insert(Streak { last: now, ..Streak::default() });
        let gap = (now - streak.last).to_std().unwrap_or_default();
        streak.holds_for = round.ttl.unwrap_or(SHORTEST_HOLD.max(gap * 3));
        (streak.count, streak.last) = (streak.count.saturating_add(1), now);
        streak.is_daemon = round.ttl.is_some();
        self.disputed_by = streak.passed_for.take().or(self.disputed_by.take());
        streak.count
    }

    /// Records a pass, and returns whether it ends the incident.
    ///
    /// It does if this observer also saw the failure. Otherwise its environment may simply differ,
    /// so observers that are known to still be running get to recheck first.
    pub(super) fn pass(&mut self, round: &Round, now: DateTime<Utc>) -> bool {
        let saw_it_fail = self.by_name.remove(&name(round)).is_some();
        self.by_name.retain(|_, streak| within(streak.last, streak.holds_for, now));
        if self.by_name.is_empty() {
            self.disputed_by = None;
            return true;
        }
        let who = round.observer.split(' ').next().unwrap_or_default();
        self.by_name.values_mut().for_each(|streak| streak.passed_for = Some(who.into()));
        let side_by_side = round.ttl.is_some() || self.by_name.values().any(|it| it.is_daemon);
        self.disputed_by.is_none() && (saw_it_fail || !side_by_side)
    }
}
