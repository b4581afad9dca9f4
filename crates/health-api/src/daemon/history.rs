//! When each check changed its status, within bounds. No I/O and no clock.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet, VecDeque},
};

use chrono::{DateTime, TimeDelta, Utc};
use health_core::{CheckResult, Report, Status, support::time};
use serde::{Deserialize, Serialize};

const KEPT_FOR: TimeDelta = TimeDelta::days(8);
/// For each check, so that one that flaps pushes out only its own past.
const MAX_CHANGES: usize = 500;
const MAX_CHECKS: usize = 2_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct History {
    checks: BTreeMap<String, Track>,
    /// The last time at which somebody was watching.
    watched: DateTime<Utc>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Track {
    name: String,
    /// Oldest first. `None` begins a time in which the check was not watched.
    changes: VecDeque<(DateTime<Utc>, Option<Status>)>,
}

#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct Change {
    #[serde(serialize_with = "time::serialize")]
    timestamp: DateTime<Utc>,
    check_id: String,
    name: String,
    from: Option<Status>,
    to: Option<Status>,
}

impl History {
    /// Takes in every current result, and returns what changed.
    pub(super) fn observe<'a>(
        &mut self,
        results: impl Iterator<Item = &'a CheckResult>,
        now: DateTime<Utc>,
    ) -> Vec<Change> {
        let (mut changes, mut present) = (Vec::new(), HashSet::new());
        for result in results {
            present.insert(&result.check_id);
            let track = self.checks.entry(result.check_id.clone()).or_default();
            track.name.clone_from(&result.name);
            changes.extend(track.set(&result.check_id, Some(result.status), now));
        }
        for (id, track) in self.checks.iter_mut().filter(|(id, _)| !present.contains(id)) {
            changes.extend(track.set(id, None, now));
        }
        self.watched = now;
        self.trim(now);
        changes
    }

    /// Says that nothing was watched after `end`.
    pub(super) fn close(&mut self, end: DateTime<Utc>) {
        self.watched = end.max(self.watched);
        for (id, track) in &mut self.checks {
            track.set(id, None, self.watched);
        }
    }

    /// A history from the disk, whose writer may have been killed.
    pub(super) fn reopened(mut self) -> Self {
        self.close(self.watched);
        self
    }

    /// The newest changes, newest first.
    pub(crate) fn changes(&self, check_id: Option<&str>, limit: usize) -> Vec<Change> {
        let wanted = self.checks.iter().filter(|(id, _)| check_id.is_none_or(|it| it == *id));
        let mut places: Vec<_> = wanted
            .flat_map(|(id, track)| (0..track.changes.len()).rev().map(move |n| (id, track, n)))
            .collect();
        places.sort_by_key(|&(_, track, index)| Reverse(track.changes[index].0));
        places.into_iter().take(limit).map(|(id, track, index)| track.change(id, index)).collect()
    }

    fn trim(&mut self, now: DateTime<Utc>) {
        let horizon = now - KEPT_FOR;
        self.checks.retain(|_, track| {
            // The last change before the horizon tells the status at the horizon.
            while track.changes.get(1).is_some_and(|&(time, _)| time < horizon) {
                track.changes.pop_front();
            }
            track.last().is_some_and(|(time, status)| status.is_some() || time >= horizon)
        });
        if self.checks.len() > MAX_CHECKS {
            let mut tracks: Vec<_> = std::mem::take(&mut self.checks).into_iter().collect();
            tracks.sort_by_key(|(_, it)| Reverse(it.last().map(|(time, to)| (to.is_some(), time))));
            self.checks = tracks.into_iter().take(MAX_CHECKS).collect();
        }
    }
}

impl Track {
    fn last(&self) -> Option<(DateTime<Utc>, Option<Status>)> {
        self.changes.back().copied()
    }

    fn set(&mut self, id: &str, status: Option<Status>, now: DateTime<Utc>) -> Option<Change> {
        // After the clock was set back, the order matters more than the times.
        self.changes.iter_mut().rev().take_while(|it| it.0 > now).for_each(|it| it.0 = now);
        if self.last().and_then(|(_, status)| status) == status {
            return None;
        }
        if self.changes.len() >= MAX_CHANGES {
            self.changes.pop_front();
        }
        self.changes.push_back((now, status));
        Some(self.change(id, self.changes.len() - 1))
    }

    fn change(&self, id: &str, index: usize) -> Change {
        let (timestamp, to) = self.changes[index];
        let from = index.checked_sub(1).and_then(|before| self.changes[before].1);
        Change { timestamp, check_id: id.into(), name: self.name.clone(), from, to }
    }
}

impl Change {
    /// Logs a failure or a recovery.
    pub(super) fn log(&self, report: &Report) {
        let was_issue = self.from.and_then(Status::severity).is_some();
        let id = &self.check_id;
        match report.get(id) {
            Some(it) if it.is_issue() => tracing::warn!("{id} is {}: {}", it.status, it.message),
            Some(it) if was_issue => tracing::info!("{id} is {}: {}", it.status, it.message),
            None if was_issue => tracing::info!("{id} is no longer checked"),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use health_core::{Category, CheckInfo, Context, Environment, Outcome};
    use proptest::prelude::*;

    use super::*;

    fn results(statuses: impl IntoIterator<Item = (String, Status)>) -> Vec<CheckResult> {
        let cx = Context::new(Environment::new("/"));
        let result = |(id, status): (String, _)| {
            Outcome::new(status, "").into_result(&CheckInfo::new(&id, &id, Category::MCP), &cx)
        };
        statuses.into_iter().map(result).collect()
    }

    fn hour(n: i64) -> DateTime<Utc> {
        DateTime::UNIX_EPOCH + TimeDelta::hours(n)
    }

    #[test]
    fn a_flapping_check_pushes_out_only_its_own_past() {
        let mut history = History::default();
        for turn in 0..2 * MAX_CHANGES {
            let flapping = [Status::Ok, Status::Warning][turn % 2];
            let now = results([("calm".into(), Status::Ok), ("flaps".into(), flapping)]);
            history.observe(now.iter(), hour(0));
        }
        assert_eq!(history.changes(Some("flaps"), usize::MAX).len(), MAX_CHANGES);
        assert_eq!(history.changes(Some("calm"), usize::MAX).len(), 1);
    }

    #[test]
    fn old_changes_go_but_the_status_at_the_horizon_stays() {
        let mut history = History::default();
        history.observe(results([("gone".into(), Status::Ok)]).iter(), hour(0));
        for (time, status) in [(1, Status::Critical), (2, Status::Ok), (300, Status::Ok)] {
            history.observe(results([("a".into(), status)]).iter(), hour(time));
        }
        let kept = history.changes(None, 9);
        assert_eq!(kept.iter().map(|it| it.timestamp).collect::<Vec<_>>(), [hour(2)]);
    }

    #[test]
    fn past_the_limit_checks_that_are_gone_make_room() {
        let mut history = History::default();
        let many = results((0..MAX_CHECKS).map(|n| (n.to_string(), Status::Ok)));
        history.observe(many.iter(), hour(0));
        history.observe(results([("new".into(), Status::Ok)]).iter(), hour(1));
        assert_eq!(history.checks.len(), MAX_CHECKS);
        assert!(history.checks.contains_key("new"));
    }

    proptest! {
        #![proptest_config(health_testkit::seeded(64))]

        #[test]
        fn changes_form_a_chain_whatever_the_clock_does(
            steps in prop::collection::vec((0..400i64, 0..4usize), 1..40),
        ) {
            let mut history = History::default();
            let statuses = [None, Some(Status::Ok), Some(Status::Warning), Some(Status::Critical)];
            for &(time, pick) in &steps {
                history.observe(results(statuses[pick].map(|it| ("a".into(), it))).iter(), hour(time));
                prop_assert_eq!(history.changes(None, 1).pop().and_then(|it| it.to), statuses[pick]);
            }
            for pair in history.changes(None, usize::MAX).windows(2) {
                prop_assert_eq!(pair[0].from, pair[1].to);
                prop_assert_ne!(pair[0].from, pair[0].to);
            }
        }
    }
}
