//! What the daemon shows: the engine's results, with nothing passing for fresher than it is.

use std::{collections::HashMap, sync::Arc};

use chrono::{DateTime, Utc};
use health_core::{
    Category, CheckInfo, CheckResult, Outcome, Report, Status, Summary,
    support::{lock, state, time},
};

use super::{Daemon, Moment, Parts, Topic};

pub(super) const STALE: &str = "checks_fresh";
const NOT_YET: &str = "Not checked yet since the daemon started";

pub(super) struct View {
    shown: Shown,
    /// The stamps of the results that this daemon has not found itself, until a whole round.
    inherited: HashMap<String, DateTime<Utc>>,
    /// The end of the last whole round; before the first, the daemon's start.
    verified: Moment,
    has_whole_round: bool,
    is_stale: bool,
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

/// Why the view is made anew.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Startup,
    /// One that was forced is broadcast even if nothing has changed.
    WholeRound {
        forced: bool,
    },
    Other,
}

impl View {
    pub(super) fn new(parts: &Parts) -> Self {
        let (report, now) = (parts.engine.report(), Moment::now(parts.engine.context()));
        let mut view = Self {
            shown: Shown::default(),
            inherited: report.checks().iter().map(|r| (r.check_id.clone(), r.timestamp)).collect(),
            verified: now,
            has_whole_round: false,
            is_stale: false,
        };
        view.compose(parts, None, now);
        view
    }

    pub(super) fn has_whole_round(&self) -> bool {
        self.has_whole_round
    }

    fn is_inherited(&self, result: &CheckResult) -> bool {
        self.inherited.get(&result.check_id) == Some(&result.timestamp)
    }

    fn is_overdue(&self, parts: &Parts, now: Moment) -> bool {
        now.since(self.verified) > parts.stale_after()
    }

    fn compose(&mut self, parts: &Parts, unsaved: Option<String>, now: Moment) {
        let report = parts.engine.report();
        let is_ours =
            |result: &CheckResult| [STALE, state::UNSAVED].contains(&result.check_id.as_str());
        let mut results: Vec<_> = report.checks().iter().filter(|r| !is_ours(r)).cloned().collect();
        // An old failure stands until it is disproved. An old pass proves nothing.
        for old in results.iter_mut().filter(|r| r.status == Status::Ok && self.is_inherited(r)) {
            old.status = Status::Skipped;
            old.message = NOT_YET.into();
        }
        // Nor may a first round that is slow look like one with nothing left to find.
        for info in parts.engine.unchecked() {
            let mut result = Outcome::skipped(NOT_YET).into_result(&info, parts.engine.context());
            result.timestamp = self.verified.wall;
            self.inherited.insert(result.check_id.clone(), result.timestamp);
            results.push(result);
        }

        let mut add = |info: CheckInfo, outcome: Outcome| {
            results.push(outcome.into_result(&info, parts.engine.context()));
        };
        self.is_stale = self.is_overdue(parts, now);
        if self.is_stale {
            let outcome = Outcome::warning("The checks are overdue, so these results may be old")
                .fix("Run the checks; if they do not finish, restart the daemon")
                .detail("since", time::iso(&self.verified.wall));
            add(CheckInfo::new(STALE, "Checks Fresh", Category::new("daemon")), outcome);
        }
        if let Some(cause) = unsaved {
            let (info, outcome) =
                state::unsaved(&format!("The daemon's state is not saved: {cause}"));
            add(info, outcome);
        }
        let age = self.shown.last_check.or(report.last_check());
        self.shown.report = Arc::new(age.map(|age| Report::new(results, age)).unwrap_or_default());
    }
}

impl Daemon {
    /// Staleness is judged on reading, since its cause may be that nobody calls the tick.
    pub(crate) fn shown(&self) -> Shown {
        let (parts, now) = (self.parts(), self.now());
        let view = lock(&self.0.view);
        if view.is_stale == view.is_overdue(&parts, now) {
            return view.shown.clone();
        }
        drop(view);
        self.publish(Cause::Other)
    }

    /// Takes in the engine's latest results, and tells the log, the history and the WebSockets.
    pub(super) fn publish(&self, cause: Cause) -> Shown {
        let (parts, now) = (self.parts(), self.now());
        let mut view = lock(&self.0.view);
        let before = view.shown.clone();
        let is_whole = matches!(cause, Cause::WholeRound { .. });
        if is_whole {
            (view.verified, view.has_whole_round) = (now, true);
            view.inherited.clear();
        }
        if is_whole || (cause == Cause::Startup && !view.has_whole_round) {
            view.shown.last_check = Some(now.wall);
        }
        view.compose(&parts, self.0.disk.failure(), now);
        let after = view.shown.clone();

        let mut history = lock(&self.0.history);
        if view.is_stale {
            history.close(view.verified.wall);
        } else {
            let own = after.report.checks().iter().filter(|result| !view.is_inherited(result));
            history.observe(own, now.wall).iter().for_each(|change| change.log(&after.report));
        }
        drop((history, view));

        let (was, is) = (before.report.status(), after.report.status());
        if was != is {
            tracing::info!("the system is now {is}, and was {was}");
        }
        let is_first = before.last_check.is_none() && after.last_check.is_some();
        let is_forced = cause == Cause::WholeRound { forced: true };
        if is_first || is_forced || !same_issues(&before.report, &after.report) {
            self.announce(Topic::Summary);
        }
        self.announce(Topic::Checks);
        self.0.disk.report_changed();
        after
    }
}

pub(super) fn same_issues(a: &Report, b: &Report) -> bool {
    fn facts(issue: &CheckResult) -> (&str, Status, &str, &str) {
        (&issue.check_id, issue.status, issue.steady_message(), &issue.fix_hint)
    }
    a.issues().into_iter().map(facts).eq(b.issues().into_iter().map(facts))
}
