//! The input of the alert pipeline.

use std::{sync::Arc, time::Duration};

use crate::{CheckResult, Progress, Report, Status};

/// The results of one run of checks, with the name of the observer that ran them.
///
/// Several observers, such as a daemon and a cron job, can share one state. Each must keep its
/// name from run to run.
#[derive(Clone, Debug)]
pub struct Round {
    pub(super) observer: String,
    pub(super) report: Arc<Report>,
    pub(super) extent: Extent,
    /// How long these results stay valid. Only a daemon sets it.
    pub(super) ttl: Option<Duration>,
    /// A hash that distinguishes observers with the same name but different environments.
    pub(super) environment: String,
}

/// Whether checks that are missing from a round should be treated as removed.
#[derive(Clone, Debug)]
pub(super) enum Extent {
    Partial,
    Whole,
    /// More results of the same run are to come.
    Unfinished,
    /// The store's full report. A check that is missing from it was removed.
    Stored {
        report: Arc<Report>,
        is_whole: bool,
    },
}

impl Round {
    /// A round with results for all of `observer`'s checks. A check that is missing counts as
    /// removed, unless another observer also runs it.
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

    /// A round with a run's results so far, compared against the `stored` report.
    ///
    /// The store takes precedence: a result that a newer one contradicts is ignored, another
    /// observer's pass replaces a skip, and a check that is missing from the store was removed.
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

    /// Marks the round as coming from a daemon, which rechecks within `ttl` and calls
    /// [`flush`](super::Alerter::flush) when [asked to](super::Dispatch::flush_after). This allows
    /// alerts to wait briefly so that they can be grouped.
    #[must_use]
    pub fn of_daemon(self, ttl: Duration) -> Self {
        Self { ttl: Some(ttl), ..self }
    }

    /// Sets what the observer's results depend on, such as its `PATH`. A pass in one environment
    /// then does not end a failure that is still seen in another.
    #[must_use]
    pub fn environment(self, environment: &str) -> Self {
        let digest = crate::support::digest::Digest::EMPTY.with(environment);
        Self { environment: digest.short(), ..self }
    }

    pub(super) fn is_finished(&self) -> bool {
        !matches!(self.extent, Extent::Unfinished)
    }

    /// Whether the round covered all checks. Failed channels are retried at once after such a
    /// round.
    pub(super) fn is_whole(&self) -> bool {
        match self.extent {
            Extent::Whole => true,
            Extent::Stored { is_whole, .. } => is_whole,
            Extent::Partial | Extent::Unfinished => false,
        }
    }
}
