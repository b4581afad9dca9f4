//! The saved report has several writers. A run must not undo what it has not looked at.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use chrono::{DateTime, TimeDelta, Utc};
use health_core::{Category, CheckInfo, CheckResult, Report, Scope, support::lock};

/// Results that only the process which hears the beats can renew.
const DAEMONS_OWN: [Category; 2] = [Category::TEAM, Category::FLEET];
/// How long another process's results are kept when nobody renews them.
const KEPT_FOR: TimeDelta = TimeDelta::minutes(15);

/// Knows the checks that this process ran itself, and so may also drop.
#[derive(Clone, Debug, Default)]
pub(crate) struct SharedReport(Arc<Mutex<HashMap<String, DateTime<Utc>>>>);

impl SharedReport {
    pub(crate) fn note_own(&self, ran: &Report, now: DateTime<Utc>) {
        let mut own = lock(&self.0);
        own.retain(|_, &mut time| is_fresh(time, now));
        own.extend(ran.checks().iter().map(|result| (result.check_id.clone(), now)));
    }

    /// `ours`, with what is newer in `saved` and what only others know. Of the latter, a run drops
    /// what lay in the scope that it `ran`, unless only a daemon can know it.
    pub(crate) fn merge(
        &self,
        ours: &Report,
        saved: &Report,
        ran: Option<&Scope>,
        now: DateTime<Utc>,
    ) -> Report {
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
        let stays = |result: &&CheckResult| {
            (is_daemons(result) || !ran.is_some_and(|scope| lies_in(scope, result)))
                && is_fresh(result.timestamp, now)
                && !known.contains(&result.check_id)
                && !own.contains_key(&result.check_id)
        };
        let results = newest.chain(saved.checks().iter().filter(stays));
        Report::new(results.cloned().collect(), last_check)
    }
}

pub(crate) fn is_daemons(result: &CheckResult) -> bool {
    DAEMONS_OWN.contains(&result.category)
}

/// A result does not say whether its check runs at startup, so that is judged by its kind.
pub(crate) fn lies_in(scope: &Scope, result: &CheckResult) -> bool {
    let info = CheckInfo::new(&result.check_id, &result.name, result.category.clone());
    let is_probe = match result.check_id.as_str() {
        "recent_errors" => false,
        id => result.category == Category::CONNECTIVITY || id.starts_with("mcp:"),
    };
    scope.takes(&if is_probe || is_daemons(result) { info.connectivity() } else { info })
}

fn is_fresh(time: DateTime<Utc>, now: DateTime<Utc>) -> bool {
    (now - time).abs() <= KEPT_FOR
}
