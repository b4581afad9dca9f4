//! The saved report has several writers. A run must not undo what the daemon has found.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use chrono::{DateTime, TimeDelta, Utc};
use health_core::{Category, CheckResult, Report, support::lock};

/// Results that only the process which hears the beats can renew.
const DAEMONS_OWN: [Category; 2] = [Category::TEAM, Category::FLEET];
/// How long those are kept when nobody renews them.
const KEPT_FOR: TimeDelta = TimeDelta::minutes(15);

/// Knows the daemon's kind of checks that this process ran itself, and so may also drop.
#[derive(Clone, Debug, Default)]
pub(crate) struct SharedReport(Arc<Mutex<HashMap<String, DateTime<Utc>>>>);

impl SharedReport {
    pub(crate) fn note_own(&self, ran: &Report, now: DateTime<Utc>) {
        let mut own = lock(&self.0);
        own.retain(|_, &mut time| is_fresh(time, now));
        let results = ran.checks().iter().filter(|result| DAEMONS_OWN.contains(&result.category));
        own.extend(results.map(|result| (result.check_id.clone(), now)));
    }

    /// `ours`, with what is newer in `saved` and what only a daemon knows.
    pub(crate) fn merge(&self, ours: &Report, saved: &Report, now: DateTime<Utc>) -> Report {
        let Some(last_check) = ours.last_check().or(saved.last_check()) else {
            return Report::default();
        };
        let by_id: HashMap<_, _> = saved.checks().iter().map(|it| (&it.check_id, it)).collect();
        let newest = ours.checks().iter().map(|result| match by_id.get(&result.check_id) {
            Some(&other) if result.timestamp < other.timestamp && other.timestamp <= now => other,
            _ => result,
        });
        let own = lock(&self.0);
        let known: HashSet<_> = ours.checks().iter().map(|result| &result.check_id).collect();
        let is_daemons = |result: &&CheckResult| {
            DAEMONS_OWN.contains(&result.category)
                && is_fresh(result.timestamp, now)
                && !known.contains(&result.check_id)
                && !own.contains_key(&result.check_id)
        };
        let results = newest.chain(saved.checks().iter().filter(is_daemons));
        Report::new(results.cloned().collect(), last_check)
    }
}

fn is_fresh(time: DateTime<Utc>, now: DateTime<Utc>) -> bool {
    (now - time).abs() <= KEPT_FOR
}
