//! Runs checks, submits their results to a store and notifies subscribers of changes.

mod builder;
mod listing;
mod run;
mod shared;
mod task;

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use tokio::sync::{broadcast, watch};

pub use builder::EngineBuilder;
pub use shared::{Change, Progress};

use crate::{CheckInfo, Context, Environment, NewError, Report, ResultStore, Scope, support::lock};
use shared::{ActiveRun, Inner, Observer};

/// Runs checks, and keeps what they find in a [`ResultStore`]. Clones share one engine.
#[derive(Clone)]
pub struct Engine(Arc<Inner>);

impl Engine {
    /// Starts building an engine whose checks see `env`.
    pub fn builder(env: Environment) -> EngineBuilder {
        EngineBuilder::new(env)
    }

    /// Runs the checks in `scope` concurrently and returns their results.
    ///
    /// Results outside the scope stay in [`report`](Self::report). Callers that ask for the same
    /// scope at the same time share one run, which goes on even if they stop waiting. A run that
    /// is [cancelled](Self::cancel) returns an empty report with no `last_check`.
    pub async fn run(&self, scope: Scope) -> Arc<Report> {
        let mut run = self.start(scope);
        while let Some(Progress { report, is_last, .. }) = run.next().await {
            if is_last {
                return report;
            }
        }
        Arc::default()
    }

    /// Starts or joins a run, for a caller that acts on results before the slowest has arrived.
    pub fn start(&self, scope: Scope) -> Running {
        let mut state = lock(&self.0.state);
        state.active_runs.retain(|run| {
            !run.task.is_finished() && !run.progress.borrow().as_ref().is_some_and(|it| it.is_last)
        });
        if let Some(run) = state.active_runs.iter().find(|run| run.scope == scope) {
            return Running(run.progress.clone());
        }
        let (sender, progress) = watch::channel(None);
        let (engine, wanted) = (Arc::clone(&self.0), scope.clone());
        let task = tokio::spawn(async move { run::run(&engine, wanted, sender).await });
        state.active_runs.push(ActiveRun { scope, progress: progress.clone(), task });
        Running(progress)
    }

    /// Abandons the runs under way. Their checks are dropped, which ends any process they started.
    pub async fn cancel(&self) {
        let active_runs = std::mem::take(&mut lock(&self.0.state).active_runs);
        for run in active_runs {
            run.task.abort();
            let _ = run.task.await;
        }
    }

    /// Returns the store's cached report. Runs no checks and reads no files.
    pub fn report(&self) -> Arc<Report> {
        self.results().cached(self.0.context.now())
    }

    /// The store that results go to.
    pub fn results(&self) -> ResultStore {
        lock(&self.0.state).store.clone()
    }

    /// Switches to `store`. If it is empty, the current results are copied into it.
    #[doc(hidden)]
    pub fn move_to(&self, store: &ResultStore) {
        let store = store.set_up_like(&self.results());
        store.restore(&self.report());
        lock(&self.0.state).store = store;
    }

    /// Submits all later results under the daemon's name, with passes that expire after `ttl`.
    #[doc(hidden)]
    pub fn submit_as_daemon(&self, ttl: Duration) {
        lock(&self.0.state).observer =
            Observer { name: crate::DAEMON_OBSERVER.into(), ttl: Some(ttl) };
    }

    /// The checks that earlier runs have listed, whether or not they ran.
    #[doc(hidden)]
    pub fn listed(&self) -> Vec<CheckInfo> {
        lock(&self.0.state).listed.clone()
    }

    /// The names of the checks that are under way, for showing progress.
    pub fn pending(&self) -> Vec<String> {
        lock(&self.0.pending).clone()
    }

    /// Subscribes to changes in a check's status or in an issue's message.
    pub fn subscribe(&self) -> Changes {
        Changes(self.0.changes.subscribe())
    }

    /// The environment, clock and redactor that checks are given.
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// Logs an error and returns its id. This never fails its caller: without a sink, or when the
    /// sink fails or panics, the answer is `None`.
    pub fn record_error(&self, error: NewError) -> Option<String> {
        let sink = self.0.sink.as_ref()?;
        let recorded = catch_unwind(AssertUnwindSafe(|| sink.record(error))).ok()?;
        recorded.inspect_err(|error| tracing::warn!("an error could not be logged: {error}")).ok()
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").field("status", &self.report().status()).finish_non_exhaustive()
    }
}

/// A run under way. It goes on if this is dropped.
#[derive(Debug)]
pub struct Running(watch::Receiver<Option<Progress>>);

impl Running {
    /// Waits for more results: a critical one comes within a second of its check's end, and any
    /// other within three. `None` once the run has ended or is cancelled.
    pub async fn next(&mut self) -> Option<Progress> {
        self.0.changed().await.ok()?;
        self.0.borrow_and_update().clone()
    }
}

/// A subscription to an engine's changes.
#[derive(Debug)]
pub struct Changes(broadcast::Receiver<Change>);

impl Changes {
    /// The next change, or `None` once the engine is gone. A subscriber delays nobody: one that
    /// falls 256 changes behind misses the oldest.
    pub async fn next(&mut self) -> Option<Change> {
        loop {
            match self.0.recv().await {
                Err(broadcast::error::RecvError::Lagged(_)) => {}
                other => return other.ok(),
            }
        }
    }
}
