//! What the daemon shows: the store's results, and the checks that have none yet.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use chrono::{DateTime, Utc};
use health_core::{
    CheckResult, Outcome, Report, Status, Summary, Transition, support::lock, unsaved_state,
};

use super::{Daemon, Topic};

const NOT_YET: &str = "Not checked yet since the daemon started";

#[derive(Default)]
pub(super) struct View {
    shown: Shown,
    /// What `shown` was made from.
    stored: Arc<Report>,
    started: DateTime<Utc>,
    /// By key: this daemon's last verdict, and the time up to which it needs no second look.
    verdicts: HashMap<String, (Status, DateTime<Utc>)>,
    /// The ids of the checks to run again without waiting for a round.
    rechecks: HashSet<String>,
}

#[derive(Clone, Default)]
pub(crate) struct Shown {
    pub(crate) report: Arc<Report>,
    /// The end of the last whole round or of the startup checks. A narrow run does not move it.
    pub(crate) last_check: Option<DateTime<Utc>>,
}

impl Shown {
    pub(crate) fn summary(&self) -> Summary {
        let mut summary = self.report.summary();
        summary.last_check = self.last_check;
        summary
    }
}

impl View {
    pub(super) fn new(started: DateTime<Utc>) -> Self {
        Self { started, ..Self::default() }
    }

    /// Notes what one of the daemon's own runs has found.
    pub(super) fn note_verdicts(&mut self, found: &Report) {
        let verdicts = found
            .checks()
            .iter()
            .filter(|it| it.status != Status::Skipped && it.found_by.is_none());
        for result in verdicts {
            // The store may have shown it first, when it still looked like another observer's.
            self.rechecks.remove(&result.check_id);
            self.verdicts.insert(result.key(), (result.status, result.timestamp));
        }
    }

    pub(super) fn take_rechecks(&mut self) -> Vec<String> {
        self.rechecks.drain().collect()
    }

    /// An alert follows the daemon's own look. So it looks again where another observer has come to
    /// differ, and where a failure's mute has ended.
    fn plan_rechecks(&mut self, stored: &Report) {
        let muted = self.stored.checks().iter().filter(|result| result.muted);
        let muted: Vec<_> = muted.map(CheckResult::key).collect();
        let mut kept = HashMap::new();
        for result in stored.checks() {
            let key = result.key();
            let Some((status, looked)) = self.verdicts.remove(&key) else { continue };
            let differs =
                result.timestamp > looked && ![status, Status::Skipped].contains(&result.status);
            if differs || (result.is_issue() && !result.muted && muted.contains(&key)) {
                self.rechecks.insert(result.check_id.clone());
            }
            kept.insert(key, (status, if differs { result.timestamp } else { looked }));
        }
        self.verdicts = kept;
    }
}

impl Daemon {
    /// Takes in what the store has now, and announces what has changed. Age is judged here, on
    /// reading, since its cause may be that nobody calls the tick.
    pub(crate) fn shown(&self) -> Shown {
        let parts = self.parts();
        let mut view = lock(&self.0.view);
        let stored = parts.engine.report();
        if Arc::ptr_eq(&stored, &view.stored) {
            return view.shown.clone();
        }
        view.plan_rechecks(&stored);

        // A first round that is slow must not look like one with nothing left to find.
        let known: HashSet<_> = stored.checks().iter().map(CheckResult::key).collect();
        let unchecked =
            parts.engine.listed().into_iter().filter(|info| !known.contains(&info.key()));
        let unsaved = (self.0.disk.failure())
            .map(|cause| unsaved_state(&format!("The daemon's state is not saved: {cause}")))
            .filter(|(info, _)| !known.contains(&info.key()));
        let added = unchecked.map(|info| (info, Outcome::skipped(NOT_YET))).chain(unsaved);
        let added = added.map(|(info, outcome)| {
            let mut result = outcome.into_result(&info, parts.engine.context());
            result.timestamp = view.started;
            result
        });
        let results = stored.checks().iter().cloned().chain(added).collect();
        let report = stored.last_check().map(|time| Report::new(results, time)).unwrap_or_default();

        let before = std::mem::replace(&mut view.shown.report, Arc::new(report));
        view.stored = stored;
        let after = view.shown.clone();
        drop(view);

        let (was, is) = (before.status(), after.report.status());
        if was != is {
            tracing::info!("the system is now {is}, and was {was}");
        }
        if !before.has_same_issues(&after.report)
            || (after.last_check.is_some()
                && (before.verified() == 0) != (after.report.verified() == 0))
        {
            self.announce(Topic::Summary);
        }
        if before != after.report {
            self.announce(Topic::Checks);
        }
        after
    }

    /// Whether the daemon's own runs judge this check. They leave out a server that is `manual`.
    pub(crate) fn judges(&self, result: &CheckResult) -> bool {
        lock(&self.0.view).verdicts.contains_key(&result.key())
    }

    /// Notes that the startup checks or a whole round have ended.
    pub(super) fn note_checked(&self, always_broadcast: bool) {
        let before = lock(&self.0.view).shown.last_check.replace(self.now().wall);
        if before.is_none() || always_broadcast {
            self.announce(Topic::Summary);
        }
        self.announce(Topic::Checks);
    }
}

/// Logs a failure or a recovery.
pub(super) fn log(transition: &Transition) {
    let (key, was_issue) = (transition.key(), transition.from.and_then(Status::severity).is_some());
    match (transition.to, &transition.message) {
        (Some(status), Some(message)) if status.severity().is_some() => {
            tracing::warn!("{key} is {status}: {message}")
        }
        (Some(status), _) if was_issue => tracing::info!("{key} is {status}"),
        (None, _) if was_issue => tracing::info!("{key} is no longer checked"),
        _ => {}
    }
}
