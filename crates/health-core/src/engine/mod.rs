//! Runs checks, keeps their latest results and tells subscribers what changed.

mod board;
mod builder;
mod causes;
mod run;
mod scope;

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
};

use tokio::{
    sync::{broadcast, watch},
    task::JoinHandle,
};

pub use builder::EngineBuilder;
pub use scope::Scope;

use crate::{
    Check, CheckInfo, CheckSource, Context, Environment, ErrorSink, NewError, Report, Status,
    support::lock,
};
use board::Board;

/// Runs checks and remembers what they found. Clones share one engine.
#[derive(Clone)]
pub struct Engine(Arc<Inner>);

struct Inner {
    context: Context,
    checks: Vec<Arc<dyn Check>>,
    sources: Vec<Arc<dyn CheckSource>>,
    sink: Option<Arc<dyn ErrorSink>>,
    changes: broadcast::Sender<Change>,
    pending: Arc<Mutex<Vec<String>>>,
    state: Mutex<State>,
}

struct State {
    board: Board,
    runs_started: u64,
    flights: Vec<Flight>,
}

impl State {
    fn new(board: Board) -> Self {
        Self { board, runs_started: 0, flights: Vec::new() }
    }
}

/// A run under way, which later callers with the same scope join.
struct Flight {
    scope: Scope,
    done: watch::Receiver<Option<Arc<Report>>>,
    task: JoinHandle<()>,
}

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
        let mut done = self.join_or_start(scope);
        let report = done.wait_for(Option::is_some).await.ok().and_then(|report| report.clone());
        report.unwrap_or_default()
    }

    fn join_or_start(&self, scope: Scope) -> watch::Receiver<Option<Arc<Report>>> {
        let mut state = lock(&self.0.state);
        state.flights.retain(|flight| flight.done.borrow().is_none() && !flight.task.is_finished());
        if let Some(flight) = state.flights.iter().find(|flight| flight.scope == scope) {
            return flight.done.clone();
        }
        state.runs_started += 1;
        let (number, engine, wanted) = (state.runs_started, Arc::clone(&self.0), scope.clone());
        let (sender, done) = watch::channel(None);
        let task = tokio::spawn(async move {
            let findings = run::run(&engine, &wanted, number).await;
            // Sent under the lock, so that subscribers hear changes in the order they were made.
            let mut state = lock(&engine.state);
            let (own, change) = state.board.apply(findings);
            if let Some(change) = change {
                let _ = engine.changes.send(change);
            }
            sender.send_replace(Some(Arc::new(own)));
        });
        state.flights.push(Flight { scope, done: done.clone(), task });
        done
    }

    /// Abandons the runs under way. Their checks are dropped, which ends any process they started.
    pub async fn cancel(&self) {
        let flights = std::mem::take(&mut lock(&self.0.state).flights);
        for flight in flights {
            flight.task.abort();
            let _ = flight.task.await;
        }
    }

    /// The latest result of every check. Runs nothing.
    pub fn report(&self) -> Arc<Report> {
        lock(&self.0.state).board.report()
    }

    /// The checks that a run has come across, and none has run yet.
    #[doc(hidden)]
    pub fn unchecked(&self) -> Vec<CheckInfo> {
        lock(&self.0.state).board.unchecked.clone()
    }

    /// The names of the checks that are under way, for showing progress.
    pub fn pending(&self) -> Vec<String> {
        lock(&self.0.pending).clone()
    }

    /// Hears of each change from now on: to a check's status, or to what an issue says.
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

/// A run changed the report.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// The whole report after the change.
    pub report: Arc<Report>,
    /// The checks whose status changed. Empty when only an issue's wording did.
    pub transitions: Vec<Transition>,
}

/// One check's change of status.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transition {
    /// The check.
    pub check_id: String,
    /// Its status before; `None` for a new check.
    pub from: Option<Status>,
    /// Its status now; `None` for one that is gone.
    pub to: Option<Status>,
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
