//! The observers that see one check fail, and whether another's pass overrules them.

use std::{collections::BTreeMap, time::Duration};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Round, clock::within};

/// How long a timer's failure holds against another's pass: an hourly job's gap, and a margin.
const SHORTEST_HOLD: Duration = Duration::from_secs(75 * 60);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct FailingObservers {
    by_name: BTreeMap<String, Streak>,
    /// Who passes the check, once a failure has been seen on both sides of that pass.
    disputed_by: Option<String>,
}

/// One observer's failures in a row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Streak {
    count: u32,
    last: DateTime<Utc>,
    /// How long after `last` the observer is expected to have looked again.
    holds_for: Duration,
    is_daemon: bool,
    /// Who has seen the check pass since.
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

    /// Notes a failure, and returns how many this observer has seen in a row.
    pub(super) fn fail(&mut self, round: &Round, now: DateTime<Utc>) -> u32 {
        // One that was overruled, and has not been heard from since, starts again.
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

    /// Notes a pass, and returns whether it ends the failure.
    ///
    /// It does if this observer saw the failure too. Otherwise it may simply see differently, and
    /// those who are known to run beside it get to look again first.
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
