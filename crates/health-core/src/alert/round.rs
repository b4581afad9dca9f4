//! The pipeline's input: results, who got them, and what else is known to exist.

use std::{sync::Arc, time::Duration};

use crate::{CheckResult, Progress, Report, Status};

/// Results to judge, and who got them.
///
/// Several observers, such as a daemon and a cron job, can share one state. Each must keep its
/// name from run to run.
#[derive(Clone, Debug)]
pub struct Round {
    pub(super) observer: String,
    pub(super) report: Arc<Report>,
    pub(super) extent: Extent,
    /// Set by a daemon: how long its verdict holds.
    pub(super) ttl: Option<Duration>,
    /// Tells apart observers of one name that may see differently.
    pub(super) environment: String,
}

/// What a round says of the checks that it has no result for.
#[derive(Clone, Debug)]
pub(super) enum Extent {
    Partial,
    Whole,
    /// More results of the same run are to come.
    Unfinished,
    /// The store has these, and a check that it lacks is gone.
    Stored {
        report: Arc<Report>,
        is_whole: bool,
    },
}

impl Round {
    /// Every check that `observer` has. One that it had before and now lacks is gone, unless
    /// another observer has it too.
    pub fn whole(observer: impl Into<String>, report: impl Into<Arc<Report>>) -> Self {
        let round = Self::partial(observer, report);
        // A cancelled run has an empty report, which says nothing of what exists.
        let is_whole = round.report.last_check().is_some();
        if is_whole { Self { extent: Extent::Whole, ..round } } else { round }
    }

    /// Some of `observer`'s checks. The others are left as they are.
    pub fn partial(observer: impl Into<String>, report: impl Into<Arc<Report>>) -> Self {
        let (observer, report) = (observer.into(), report.into());
        Self { observer, report, extent: Extent::Partial, ttl: None, environment: String::new() }
    }

    /// What a run has found so far, beside all that its store now has.
    ///
    /// The store has the last word. A result that a newer one contradicts does not count, another
    /// observer's pass stands in for a skip, and a check that has left the store is gone.
    pub fn of_run(observer: impl Into<String>, run: &Progress, stored: Arc<Report>) -> Self {
        let by_key = stored.by_key();
        let counted = run.report.checks().iter().filter_map(|own: &CheckResult| {
            let kept = *by_key.get(&own.key())?;
            match own.status {
                _ if own.found_by.is_some() => None,
                Status::Skipped => Some(kept).filter(|kept| !kept.is_issue()).cloned(),
                status if kept.timestamp > own.timestamp && kept.status != status => None,
                _ => Some(CheckResult { caused_by: kept.caused_by.clone(), ..own.clone() }),
            }
        });
        let report = Report::new(counted.collect(), run.report.last_check().unwrap_or_default());
        let extent = if run.is_last {
            Extent::Stored { report: stored, is_whole: run.is_whole }
        } else {
            Extent::Unfinished
        };
        Self { extent, ..Self::partial(observer, report) }
    }

    /// Marks a round of a daemon, which looks again within `ttl` and calls
    /// [`flush`](super::Alerter::flush) when [asked to](super::Dispatch::flush_after). Alerts may
    /// then wait a moment for others of the same event.
    #[must_use]
    pub fn of_daemon(self, ttl: Duration) -> Self {
        Self { ttl: Some(ttl), ..self }
    }

    /// Says what the observer's sight depends on, such as its `PATH`. While one name fails in one
    /// environment and passes in another, the failure is not taken to be over.
    #[must_use]
    pub fn environment(self, environment: &str) -> Self {
        let digest = crate::support::digest::Digest::EMPTY.with(environment);
        Self { environment: digest.short(), ..self }
    }

    pub(super) fn is_finished(&self) -> bool {
        !matches!(self.extent, Extent::Unfinished)
    }

    /// Whether a channel that has failed is worth another try at once.
    pub(super) fn is_whole(&self) -> bool {
        match self.extent {
            Extent::Whole => true,
            Extent::Stored { is_whole, .. } => is_whole,
            Extent::Partial | Extent::Unfinished => false,
        }
    }
}
