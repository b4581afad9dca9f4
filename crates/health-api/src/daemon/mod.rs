//! The running state behind the API: what is shown, what is saved and what is due.

mod builder;
mod disk;
mod driver;
mod jobs;
mod moment;
mod news;
mod rounds;
mod traces;
mod view;

use std::{
    collections::HashMap,
    convert::Infallible,
    fmt,
    sync::{Arc, Mutex, atomic::AtomicU64},
    time::Duration,
};

use chrono::{DateTime, Utc};
use health_core::{Engine, Report, ResultStore, Summary, support::lock};
use serde_json::value::RawValue;
use tokio::{sync::watch, task::JoinSet};

pub use builder::DaemonBuilder;
pub(crate) use builder::Parts;
use disk::Disk;
use driver::Schedule;
use moment::Moment;
use news::News;
pub(crate) use news::Topic;
use traces::Traces;
use view::View;

use crate::quotas::Quotas;

const LAST_SAVE_TIMEOUT: Duration = Duration::from_secs(10);

/// Keeps an engine's results fresh, and serves them. Clones share one daemon.
#[derive(Clone)]
pub struct Daemon(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    parts: Mutex<Arc<Parts>>,
    view: Mutex<View>,
    schedule: Mutex<Schedule>,
    tasks: Mutex<JoinSet<()>>,
    /// Held through each round of all checks.
    turn: tokio::sync::Mutex<()>,
    pub(crate) disk: Disk,
    /// By key: whether an issue had an edit to try, and the time of the result that this holds for.
    pub(crate) editable: Mutex<HashMap<String, (DateTime<Utc>, bool)>>,
    pub(crate) fleet: Mutex<Option<Arc<RawValue>>>,
    pub(crate) news: watch::Sender<News>,
    pub(crate) quotas: Quotas,
    pub(crate) counts: Counts,
    pub(crate) traces: Traces,
}

#[derive(Default)]
pub(crate) struct Counts {
    pub(crate) beats: AtomicU64,
    /// How often traces have changed what is shown of a member.
    trace_reports: AtomicU64,
    pub(crate) rounds_started: AtomicU64,
    pub(crate) rounds_ended: AtomicU64,
    /// The number of the last round that somebody asked for.
    round_forced: AtomicU64,
}

impl Daemon {
    /// Starts building a daemon around an engine.
    pub fn builder(engine: Engine) -> DaemonBuilder {
        DaemonBuilder::new(engine)
    }

    fn new(DaemonBuilder { parts, state_dir }: DaemonBuilder) -> Self {
        if let Some(dir) =
            state_dir.as_ref().filter(|dir| parts.engine.results().dir() != Some(dir))
        {
            parts.engine.move_to(&ResultStore::in_dir(dir));
        }
        parts.engine.submit_as_daemon(parts.ttl(Duration::ZERO));
        let disk = Disk::new(state_dir);
        if let Some(teams) = &parts.teams {
            teams.restore(disk.load_teams());
        }
        Self(Arc::new(Shared {
            view: Mutex::new(View::new(parts.engine.context().now())),
            traces: Traces::new(parts.teams.as_ref()),
            parts: Mutex::new(Arc::new(parts)),
            schedule: Mutex::default(),
            tasks: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
            disk,
            editable: Mutex::default(),
            fleet: Mutex::default(),
            news: watch::Sender::default(),
            quotas: Quotas::default(),
            counts: Counts::default(),
        }))
    }

    /// Calls [`tick`](Self::tick) for ever.
    pub async fn run(self) -> Infallible {
        loop {
            tokio::time::sleep(self.tick()).await;
        }
    }

    /// The results as the daemon shows them: none passes for fresher than it is. Runs nothing.
    pub fn report(&self) -> Arc<Report> {
        self.shown().report
    }

    /// The overall status and the issues. Runs nothing.
    pub fn summary(&self) -> Summary {
        self.shown().summary()
    }

    /// Waits until the status or the issues are no longer those of `known`.
    pub async fn changed(&self, known: &Report) -> Arc<Report> {
        let mut news = self.0.news.subscribe();
        loop {
            let report = self.report();
            let is_same = known.has_same_issues(&report)
                && (known.verified() == 0) == (report.verified() == 0);
            if !is_same || news.changed().await.is_err() {
                return report;
            }
        }
    }

    /// Sets the body of `GET /api/fleet`, and pushes it to the WebSocket's subscribers.
    #[doc(hidden)]
    pub fn set_fleet(&self, fleet: &impl serde::Serialize) -> serde_json::Result<()> {
        *lock(&self.0.fleet) = Some(serde_json::value::to_raw_value(fleet)?.into());
        self.announce(Topic::Fleet);
        Ok(())
    }

    /// Swaps in new parts, and has the next tick start a round. Members, history and connections
    /// stay, but a new token ends the WebSockets that came in without it.
    pub async fn reload(&self, new: DaemonBuilder) {
        let old = self.parts();
        if let (Some(from), Some(to)) = (&old.teams, &new.parts.teams) {
            to.restore(from.snapshot());
        }
        new.parts.engine.move_to(&old.engine.results());
        new.parts.engine.submit_as_daemon(new.parts.ttl(Duration::ZERO));
        *lock(&self.0.parts) = Arc::new(new.parts);
        lock(&self.0.schedule).start_over();
        old.engine.cancel().await;
        self.announce(Topic::Checks);
    }

    /// Ends all work, probes included, closes the WebSockets and saves the state.
    pub async fn stop(&self) {
        self.0.news.send_modify(|news| news.stopped = true);
        let mut tasks = std::mem::take(&mut *lock(&self.0.tasks));
        tasks.shutdown().await;
        self.parts().engine.cancel().await;
        let daemon = self.clone();
        let saved = tokio::task::spawn_blocking(move || daemon.save_last());
        if tokio::time::timeout(LAST_SAVE_TIMEOUT, saved).await.is_err() {
            tracing::warn!("the disk does not answer, so the state was not saved");
        }
    }

    pub(crate) fn parts(&self) -> Arc<Parts> {
        Arc::clone(&lock(&self.0.parts))
    }

    pub(crate) fn announce(&self, topic: Topic) {
        self.0.news.send_modify(|news| news.add(topic));
    }

    fn now(&self) -> Moment {
        Moment::now(self.parts().engine.context())
    }

    fn has_stopped(&self) -> bool {
        self.0.news.borrow().stopped
    }

    /// Runs `work` to its end, or until [`stop`](Self::stop).
    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> tokio::task::AbortHandle {
        let mut tasks = lock(&self.0.tasks);
        while tasks.try_join_next().is_some() {}
        let task = tasks.spawn(work);
        if self.has_stopped() {
            task.abort();
        }
        task
    }
}

impl fmt::Debug for Daemon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Daemon").field("state_dir", &self.0.disk.dir()).finish_non_exhaustive()
    }
}
