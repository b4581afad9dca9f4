//! Runs checks, and passes each result to the alerts as it arrives.

use std::{
    collections::HashSet,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use health_core::{
    Category, CheckResult, DAEMON_OBSERVER, Progress, Report, Scope, Status, Summary,
    alert::{Dispatch, Round},
    support::{
        http::{self, HttpFailure},
        lock,
    },
};
use tokio::{sync::oneshot, time::Instant};

use super::{Daemon, Topic};

const SECOND_TRY_AFTER: Duration = Duration::from_secs(2);
/// How long a team's alert waits for the provider checks that may explain it. This is long enough
/// for a provider to time out.
const CAUSE_WAIT: Duration = Duration::from_secs(6);
const PING_TIMEOUT: Duration = Duration::from_secs(10);

impl Daemon {
    /// Runs all checks and broadcasts the summary, whether it has changed or not.
    ///
    /// The round starts after this call, so it sees anything that was just fixed. Concurrent
    /// callers share one round, which continues even if they stop waiting.
    pub async fn check_all(&self) -> Summary {
        let _ = self.force_round().await;
        self.summary()
    }

    /// Starts what [`check_all`](Self::check_all) waits for.
    pub(crate) fn force_round(&self) -> oneshot::Receiver<()> {
        let (done, ended) = oneshot::channel();
        let (daemon, mut wanted) = (self.clone(), self.next_round());
        self.spawn(async move {
            if let Some(prepare) = daemon.parts().before_forced_round.clone() {
                prepare().await;
                wanted = daemon.next_round();
            }
            daemon.0.counts.round_forced.fetch_max(wanted, SeqCst);
            daemon.whole_round(wanted).await;
            let _ = done.send(());
        });
        ended
    }

    /// Runs some checks without waiting for a round in progress, then shows and alerts on the
    /// results. The run counts as unattended.
    pub async fn check(&self, scope: Scope) -> Arc<Report> {
        let before = self.report();
        let Some(mut run) = self.run_checks(scope, |_| {}).await else { return Arc::default() };
        let found = Arc::clone(&run.report);
        // Members often fail because of their provider, whose last result may predate the outage.
        if found.checks().iter().any(|result| is_new_team_failure(result, &before)) {
            let causes = self.run_checks(Scope::all().category(Category::CONNECTIVITY), |_| {});
            if let Ok(Some(causes)) = tokio::time::timeout(CAUSE_WAIT, causes).await {
                run.report = Arc::new(Report::clone(&found).with(causes.report.checks().to_vec()));
            }
        }
        // Skip the alert state when nothing is failing, since members may join and leave all day.
        if !found.issues().is_empty() || !before.has_same_issues(&self.report()) {
            self.spawn(self.clone().alert(run, HashSet::new()));
        }
        found
    }

    /// Runs these checks, and alerts on the results.
    pub(super) async fn recheck(self, ids: Vec<String>) {
        let alert =
            |run: &Progress| _ = self.spawn(self.clone().alert(run.clone(), HashSet::new()));
        self.run_checks(Scope::all().ids(ids), alert).await;
    }

    /// Makes an issue of the failures that were just logged, without waiting for a round.
    pub(super) async fn check_recent_errors(self) {
        let id = "recent_errors";
        let scope = Scope::all().category(Category::CONNECTIVITY).ids([id]);
        if let Some(run) = self.run_checks(scope, |_| {}).await {
            self.spawn(self.clone().alert(run, HashSet::from([id.to_owned()])));
        }
    }

    /// Calls `on_progress` whenever results have arrived. `None` if the run was cancelled.
    async fn run_checks(
        &self,
        scope: Scope,
        mut on_progress: impl FnMut(&Progress),
    ) -> Option<Progress> {
        let mut running = self.parts().engine.start(scope.unattended());
        loop {
            let progress = running.next().await?;
            lock(&self.0.view).note_verdicts(&progress.report);
            self.shown();
            on_progress(&progress);
            if progress.is_last {
                return Some(progress);
            }
        }
    }

    pub(super) async fn periodic_round(self) {
        if self.shown().last_check.is_none()
            && self.run_checks(Scope::startup(), |_| {}).await.is_some()
        {
            self.note_checked(false);
        }
        self.whole_round(self.next_round()).await;
        if let Some(url) = self.parts().ping_url.clone() {
            self.spawn(async move {
                if let Err(cause) = ping(&url).await {
                    tracing::warn!("the ping URL was not reached: {cause}");
                }
            });
        }
    }

    fn next_round(&self) -> u64 {
        self.0.counts.rounds_started.load(SeqCst) + 1
    }

    /// Returns once the round with this number, or a later one, has ended.
    async fn whole_round(&self, wanted: u64) {
        let counts = &self.0.counts;
        let _turn = self.0.turn.lock().await;
        // A round that a reload cancels is run again, on the new engine.
        while counts.rounds_ended.load(SeqCst) < wanted && !self.has_stopped() {
            let number = counts.rounds_started.fetch_add(1, SeqCst) + 1;
            self.announce(Topic::Checks);
            let (parts, began, mut seen) = (self.parts(), Instant::now(), HashSet::new());
            let alert = |run: &Progress| {
                let issues = run.report.issues().into_iter().map(|issue| issue.check_id.clone());
                let new = issues.filter(|id| seen.insert(id.clone())).collect();
                self.spawn(self.clone().alert(run.clone(), new));
            };
            if self.run_checks(Scope::all(), alert).await.is_some()
                && Arc::ptr_eq(&parts, &self.parts())
            {
                parts.engine.submit_as_daemon(parts.ttl(began.elapsed()));
                let ended_before = counts.rounds_ended.swap(number, SeqCst);
                self.note_checked(
                    (ended_before + 1..=number).contains(&counts.round_forced.load(SeqCst)),
                );
            }
        }
    }

    /// Of the checks in `may_retry`, those that have failed for the first time are run again soon.
    async fn alert(self, run: Progress, may_retry: HashSet<String>) {
        let mut suspects = self.observe(&run).await;
        suspects.retain(|id| may_retry.contains(id));
        if !suspects.is_empty() {
            tokio::time::sleep(SECOND_TRY_AFTER).await;
            self.start_recheck(suspects);
        }
    }

    pub(super) fn start_recheck(&self, ids: Vec<String>) {
        self.spawn(self.clone().recheck(ids));
    }

    /// Returns the checks that should be run again to confirm a failure.
    async fn observe(&self, run: &Progress) -> Vec<String> {
        let parts = self.parts();
        let round = Round::of_run(DAEMON_OBSERVER, run, self.report());
        let round = round.of_daemon(parts.ttl(Duration::ZERO));
        let dispatch = match (&parts.alert_step, &parts.alerter) {
            (Some(step), _) => step(round).await,
            (None, Some(alerter)) => alerter.observe(round).await,
            (None, None) => Dispatch::default(),
        };
        lock(&self.0.schedule).flush_after(dispatch.flush_after);
        dispatch.suspects
    }
}

/// Whether this is a team that has just become critical with no known cause.
fn is_new_team_failure(result: &CheckResult, before: &Report) -> bool {
    result.category == Category::TEAM
        && result.status == Status::Critical
        && result.caused_by.is_none()
        && before.get(&result.check_id).is_none_or(|was| was.status != Status::Critical)
}

async fn ping(url: &str) -> Result<(), HttpFailure> {
    let url = url.parse().map_err(|_| HttpFailure::Other("it is not a URL".into()))?;
    http::client(&url, PING_TIMEOUT)?.get(url).send().await?.error_for_status()?;
    Ok(())
}
