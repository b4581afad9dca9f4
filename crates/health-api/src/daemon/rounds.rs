//! Runs checks, and passes the results on: to the view, the disk, the alerts and the outside watch.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use health_core::{
    Category, CheckResult, Report, Scope, Status, Summary,
    alert::Round,
    support::{
        http::{self, HttpFailure},
        lock,
    },
};
use tokio::sync::oneshot;

use super::{
    Daemon, Topic,
    view::{Cause, STALE, same_issues},
};

/// The daemon's name in the alert state, which it may share with a cron job.
const OBSERVER: &str = "serve";
const SECOND_TRY_AFTER: Duration = Duration::from_secs(2);
/// How long a team's alert may wait for its cause: enough for a provider to time out.
const CAUSE_WAIT: Duration = Duration::from_secs(6);
const PING_TIMEOUT: Duration = Duration::from_secs(10);

impl Daemon {
    /// Runs all checks and broadcasts the summary, whether it has changed or not.
    ///
    /// The round begins after this call, so it sees what was just mended. Callers that wait at the
    /// same time share one, which goes on even if they stop waiting.
    pub async fn check_all(&self) -> Summary {
        let _ = self.force_round().await;
        self.summary()
    }

    /// Starts what [`check_all`](Self::check_all) waits for.
    pub(crate) fn force_round(&self) -> oneshot::Receiver<()> {
        let (done, ended) = oneshot::channel();
        let (daemon, wanted) = (self.clone(), self.next_round());
        self.0.counts.round_forced.fetch_max(wanted, SeqCst);
        self.spawn(async move {
            daemon.whole_round(wanted).await;
            let _ = done.send(());
        });
        ended
    }

    /// Runs some checks, without waiting for a round that is under way, and shows and alerts what
    /// they find. The run is unattended.
    pub async fn check(&self, scope: Scope) -> Arc<Report> {
        let before = self.report();
        let found = self.parts().engine.run(scope.unattended()).await;
        let after = self.publish(Cause::Other).report;
        // Members often die of their provider, which the last round may still have found well.
        if found.checks().iter().any(|result| is_unexplained_fall(result, &before)) {
            let causes = Scope::all().category(Category::CONNECTIVITY).unattended();
            let _ = tokio::time::timeout(CAUSE_WAIT, self.parts().engine.run(causes)).await;
            self.publish(Cause::Other);
        }
        // Members that join and leave all day are no reason to go through the alert state.
        if !found.issues().is_empty() || !same_issues(&before, &after) {
            self.spawn(self.clone().alert(Arc::clone(&found), false));
        }
        found
    }

    pub(super) async fn periodic_round(self) {
        if self.shown().last_check.is_none() {
            let found = self.parts().engine.run(Scope::startup().unattended()).await;
            if found.last_check().is_some() {
                self.publish(Cause::Startup);
                self.spawn(self.clone().save_soon());
            }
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
            // After a sleep, this ends the history where the watching did.
            self.shown();
            self.announce(Topic::Checks);
            let parts = self.parts();
            let found = parts.engine.run(Scope::all().unattended()).await;
            if parts.teams.is_some() {
                // A slow round knows the teams as they were at its start, and some may have left.
                parts.engine.run(Scope::all().category(Category::TEAM)).await;
            }
            if found.last_check().is_some() && Arc::ptr_eq(&parts, &self.parts()) {
                let ended_before = counts.rounds_ended.swap(number, SeqCst);
                let forced =
                    (ended_before + 1..=number).contains(&counts.round_forced.load(SeqCst));
                self.publish(Cause::WholeRound { forced });
                self.spawn(self.clone().alert(found, true));
                // A caller may read the saved report next, but a hung disk must not stop the checks.
                let _ =
                    tokio::time::timeout(Duration::from_secs(1), self.clone().save_soon()).await;
            }
        }
    }

    async fn alert(self, found: Arc<Report>, try_again: bool) {
        let mut suspects = self.observe(Arc::clone(&found)).await;
        suspects.retain(|id| try_again && found.get(id).is_some_and(|result| result.is_issue()));
        if !suspects.is_empty() {
            tokio::time::sleep(SECOND_TRY_AFTER).await;
            let found = self.parts().engine.run(Scope::all().unattended().ids(suspects)).await;
            self.publish(Cause::Other);
            self.observe(found).await;
        }
    }

    /// Returns the checks that are worth a second try.
    async fn observe(&self, found: Arc<Report>) -> Vec<String> {
        // The rule counts a result once, so it can be given them all, and sees which are gone.
        let round = if lock(&self.0.view).has_whole_round() {
            let shown = self.report();
            // Waking from sleep makes the results old for a moment, which is nothing to alert.
            let results = shown.checks().iter().filter(|result| result.check_id != STALE);
            Round::whole(OBSERVER, Report::new(results.cloned().collect(), self.now().wall))
        } else {
            Round::partial(OBSERVER, found)
        };
        let parts = self.parts();
        match (&parts.alert_step, &parts.alerter) {
            (Some(step), _) => step(round).await.suspects,
            (None, Some(alerter)) => alerter.observe(round).await.suspects,
            (None, None) => Vec::new(),
        }
    }
}

/// Whether this is a team that has just turned critical, of no known cause.
fn is_unexplained_fall(result: &CheckResult, before: &Report) -> bool {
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
