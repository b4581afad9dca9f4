//! Follows the scheduled jobs between rounds, whichever process records their runs.

use std::time::Duration;

use health_core::{Category, Scope};
use tokio::time::{Instant, sleep};

use super::Daemon;

/// After each pass, the task sleeps this many times as long as the pass took, which bounds its load
/// for any number of jobs.
const REST: u32 = 25;
const LONGEST_REST: Duration = Duration::from_secs(30);

impl Daemon {
    /// Checks and alerts on the jobs that have run, or have passed a deadline, since the last pass.
    pub(super) async fn follow_jobs(self) {
        let (parts, began) = (self.parts(), Instant::now());
        let Some(jobs) = parts.jobs.clone() else { return };
        let cx = parts.engine.context().clone();
        let look = move || (jobs.changed(&cx), jobs.missed_while_asleep(&cx));
        let Ok((ids, missed)) = tokio::task::spawn_blocking(look).await else { return };
        if !ids.is_empty() {
            self.check(Scope::all().category(Category::JOB).ids(ids)).await;
        }
        let rest = began.elapsed().saturating_mul(REST).min(LONGEST_REST);
        if let Some(((about, outcome), alerter)) = missed.zip(parts.alerter.as_ref()) {
            alerter.raise(&about, outcome).await;
        }
        sleep(rest).await;
    }
}
