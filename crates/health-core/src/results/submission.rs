//! The input of the result store: results, and what the run covered.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, Utc};

use crate::{Category, CheckInfo, CheckResult, Scope, causes::Causes, check::Files};

/// The name under which a daemon submits.
pub const DAEMON_OBSERVER: &str = "serve";

/// The name for a run that will not be repeated. Any run that lacks its checks removes its results.
pub const ANONYMOUS_OBSERVER: &str = "";

/// Results for a [`ResultStore`](super::ResultStore).
#[derive(Clone, Debug)]
#[must_use]
pub struct Submission {
    pub(crate) observer: String,
    /// `None` covers nothing but the results themselves.
    pub(crate) scope: Option<Arc<Coverage>>,
    pub(crate) results: Vec<CheckResult>,
    pub(crate) ttl: Option<Duration>,
    /// No more results of this run are to come.
    pub(crate) is_last: bool,
}

/// What a run looked at.
#[derive(Debug)]
pub(crate) struct Coverage {
    pub(crate) scope: Scope,
    pub(crate) began: DateTime<Utc>,
    /// Every check that the observer has, whether it ran or not.
    pub(crate) listed: Vec<CheckInfo>,
    /// The categories of sources that gave no list this time.
    pub(crate) unlisted: Vec<Category>,
    /// The keys of checks that the same engine listed before, and no longer does.
    pub(crate) withdrawn: Vec<String>,
    pub(crate) files: Files,
    pub(crate) causes: Causes,
}

impl Coverage {
    fn of(listed: Vec<CheckInfo>, scope: Scope, began: DateTime<Utc>) -> Self {
        let (unlisted, withdrawn, files, causes) = Default::default();
        Self { scope, began, listed, unlisted, withdrawn, files, causes }
    }
}

impl Submission {
    /// Results for all of `observer`'s checks in `scope`, from a run that started at `began`. Its
    /// earlier results in that scope that are now missing are removed. An observer must keep its
    /// name from run to run.
    pub fn whole(
        observer: impl Into<String>,
        scope: Scope,
        began: DateTime<Utc>,
        results: Vec<CheckResult>,
    ) -> Self {
        let coverage = Coverage::of(results.iter().map(CheckInfo::of).collect(), scope, began);
        Self { scope: Some(Arc::new(coverage)), ..Self::partial(observer, results) }
    }

    /// The result of one check that was run outside an engine.
    #[doc(hidden)]
    pub fn of_check(observer: impl Into<String>, info: CheckInfo, result: CheckResult) -> Self {
        let scope = Scope::all().ids([&info.id]);
        let coverage = Coverage::of(vec![info], scope, result.timestamp);
        Self { scope: Some(Arc::new(coverage)), ..Self::partial(observer, vec![result]) }
    }

    /// Some results, which say nothing of any other check.
    pub fn partial(observer: impl Into<String>, results: Vec<CheckResult>) -> Self {
        Self { observer: observer.into(), scope: None, results, ttl: None, is_last: true }
    }

    /// Says that the checks with these [keys](CheckResult::key) were removed at `time`. Their
    /// results go, whichever observers saved them.
    pub fn removal(keys: impl IntoIterator<Item = String>, time: DateTime<Utc>) -> Self {
        let mut coverage = Coverage::of(Vec::new(), Scope::all().ids([""; 0]), time);
        coverage.files.removed.extend(keys);
        Self { scope: Some(Arc::new(coverage)), ..Self::partial(ANONYMOUS_OBSERVER, Vec::new()) }
    }

    /// Sets how long the passes stay valid, instead of the store's TTL. A scheduled observer should
    /// give a few of its intervals, so that its results go stale if it stops.
    pub fn ttl(self, ttl: Duration) -> Self {
        Self { ttl: Some(ttl), ..self }
    }
}
