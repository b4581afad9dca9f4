//! The transitions of each check, within bounds. No I/O and no clock.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, VecDeque},
};

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::Transition;
use crate::{Status, support::text::truncate};

const KEPT_FOR: TimeDelta = TimeDelta::days(8);
/// For each check, so that one that flaps pushes out only its own past.
const MAX_CHANGES: usize = 500;
const MAX_CHECKS: usize = 2_000;
const MESSAGE_CHARS: usize = 300;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct History {
    /// By key.
    checks: BTreeMap<String, Track>,
    /// The time of the last change.
    watched: DateTime<Utc>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Track {
    name: String,
    /// The id and the project, where the key is not the id alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    of_project: Option<(String, String)>,
    /// Oldest first.
    changes: VecDeque<Step>,
}

/// A time, the status from then on, and a failure's message. No status means not watched.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Step(
    DateTime<Utc>,
    Option<Status>,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<String>,
);

impl History {
    pub(super) fn record(&mut self, transitions: &[Transition], now: DateTime<Utc>) {
        for transition in transitions {
            self.checks.entry(transition.key()).or_default().add(transition, now);
        }
        self.watched = now;
        self.trim(now);
    }

    /// Ends the status of each check for which `is_known` is false. Such a result disappeared
    /// without a transition, for example because the report file was deleted.
    pub(super) fn close_others(&mut self, is_known: impl Fn(&str) -> bool) {
        for (_, track) in self.checks.iter_mut().filter(|(key, _)| !is_known(key)) {
            if let Some(&Step(time, Some(_), _)) = track.changes.back() {
                track.changes.push_back(Step(time.max(self.watched), None, None));
            }
        }
    }

    /// The changes of one check id or of all, newest first.
    pub(super) fn transitions(&self, check_id: Option<&str>, limit: usize) -> Vec<Transition> {
        let is_wanted =
            |(key, track): &(&String, &Track)| check_id.is_none_or(|id| id == track.id(key));
        let mut places: Vec<_> = (self.checks.iter().filter(is_wanted))
            .flat_map(|(key, track)| (0..track.changes.len()).rev().map(move |n| (key, track, n)))
            .collect();
        places.sort_by_key(|&(_, track, index)| Reverse(track.changes[index].0));
        places.into_iter().take(limit).map(|(key, track, n)| track.transition(key, n)).collect()
    }

    fn trim(&mut self, now: DateTime<Utc>) {
        let horizon = now - KEPT_FOR;
        self.checks.retain(|_, track| {
            // Keep the last change before the cutoff, since it gives the status at the cutoff.
            while track.changes.get(1).is_some_and(|step| step.0 < horizon) {
                track.changes.pop_front();
            }
            track.changes.back().is_some_and(|step| step.1.is_some() || step.0 >= horizon)
        });
        if self.checks.len() > MAX_CHECKS {
            let mut tracks: Vec<_> = std::mem::take(&mut self.checks).into_iter().collect();
            tracks.sort_by_key(|(_, it)| Reverse(it.changes.back().map(|s| (s.1.is_some(), s.0))));
            self.checks = tracks.into_iter().take(MAX_CHECKS).collect();
        }
    }
}

impl Track {
    fn id<'a>(&'a self, key: &'a str) -> &'a str {
        self.of_project.as_ref().map_or(key, |(id, _)| id)
    }

    fn add(&mut self, transition: &Transition, now: DateTime<Utc>) {
        let Transition { timestamp, check_id, project, name, from, to, message } = transition;
        self.name.clone_from(name);
        self.of_project = project.clone().map(|project| (check_id.clone(), project));
        // After the clock was set back, the order matters more than the times.
        self.changes.iter_mut().rev().take_while(|it| it.0 > now).for_each(|it| it.0 = now);
        let last = self.changes.back();
        let message = message.as_deref().map(|it| truncate(it, MESSAGE_CHARS).into_owned());
        let has_new_cause = from == to && last.is_some_and(|step| step.2 != message);
        if last.and_then(|step| step.1) == *to && !has_new_cause {
            return;
        }
        let time = last.map_or(*timestamp, |step| step.0.max(*timestamp));
        if self.changes.len() >= MAX_CHANGES {
            self.changes.pop_front();
        }
        self.changes.push_back(Step(time, *to, message));
    }

    fn transition(&self, key: &str, index: usize) -> Transition {
        let Step(timestamp, to, message) = self.changes[index].clone();
        Transition {
            timestamp,
            check_id: self.id(key).into(),
            project: self.of_project.as_ref().map(|(_, project)| project.clone()),
            name: self.name.clone(),
            from: index.checked_sub(1).and_then(|before| self.changes[before].1),
            to,
            message,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn hour(n: i64) -> DateTime<Utc> {
        DateTime::UNIX_EPOCH + TimeDelta::hours(n)
    }

    fn change(id: &str, to: Option<Status>, timestamp: DateTime<Utc>) -> Transition {
        let (check_id, name) = (id.into(), id.into());
        Transition { timestamp, check_id, project: None, name, from: None, to, message: None }
    }

    fn set(history: &mut History, id: &str, to: Option<Status>, time: i64) {
        history.record(&[change(id, to, hour(time))], hour(time));
    }

    #[test]
    fn a_flapping_check_pushes_out_only_its_own_past() {
        let mut history = History::default();
        set(&mut history, "calm", Some(Status::Ok), 0);
        for turn in 0..2 * MAX_CHANGES {
            set(&mut history, "flaps", Some([Status::Ok, Status::Warning][turn % 2]), 0);
        }
        assert_eq!(history.transitions(Some("flaps"), usize::MAX).len(), MAX_CHANGES);
        assert_eq!(history.transitions(Some("calm"), usize::MAX).len(), 1);
    }

    #[test]
    fn old_changes_go_but_the_status_at_the_horizon_stays() {
        let mut history = History::default();
        set(&mut history, "gone", Some(Status::Ok), 0);
        set(&mut history, "gone", None, 1);
        for (time, status) in [(1, Status::Critical), (2, Status::Ok), (300, Status::Ok)] {
            set(&mut history, "a", Some(status), time);
        }
        let kept = history.transitions(None, 9);
        assert_eq!(kept.iter().map(|it| it.timestamp).collect::<Vec<_>>(), [hour(2)]);
    }

    #[test]
    fn past_the_limit_checks_that_are_gone_make_room() {
        let mut history = History::default();
        let many = (0..MAX_CHECKS).map(|n| change(&n.to_string(), Some(Status::Ok), hour(0)));
        history.record(&many.collect::<Vec<_>>(), hour(0));
        history.close_others(|key| key != "7");
        set(&mut history, "new", Some(Status::Ok), 1);
        assert_eq!(history.checks.len(), MAX_CHECKS);
        assert!(history.checks.contains_key("new") && !history.checks.contains_key("7"));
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
                set(&mut history, "a", statuses[pick], time);
                let last = history.transitions(None, 1).pop();
                prop_assert_eq!(last.and_then(|it| it.to), statuses[pick]);
            }
            for pair in history.transitions(None, usize::MAX).windows(2) {
                prop_assert_eq!(pair[0].from, pair[1].to);
                prop_assert_ne!(pair[0].from, pair[0].to);
            }
        }
    }
}
