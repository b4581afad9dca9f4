//! The builder for [`Engine`].

use std::sync::{Arc, Mutex};

use tokio::sync::broadcast;

use super::{
    Engine,
    shared::{Inner, Observer, State},
};
use crate::{
    Check, CheckSource, Clock, Context, Environment, ErrorSink, Redactor, Report, ResultStore,
    causes::Causes,
};

/// How many changes a subscriber may fall behind before it misses some.
const CHANGE_BACKLOG: usize = 256;

/// Builds an [`Engine`].
#[must_use]
pub struct EngineBuilder {
    context: Context,
    checks: Vec<Arc<dyn Check>>,
    sources: Vec<Arc<dyn CheckSource>>,
    sink: Option<Arc<dyn ErrorSink>>,
    causes: Causes,
    restored: Report,
    store: ResultStore,
    observer: String,
}

impl EngineBuilder {
    pub(super) fn new(env: Environment) -> Self {
        Self {
            context: Context::new(env),
            checks: Vec::new(),
            sources: Vec::new(),
            sink: None,
            causes: Causes::default(),
            restored: Report::default(),
            store: ResultStore::in_memory(),
            observer: "engine".into(),
        }
    }

    /// Adds a check.
    pub fn check(mut self, check: impl Check + 'static) -> Self {
        self.checks.push(Arc::new(check));
        self
    }

    /// Adds several checks.
    pub fn checks(mut self, checks: impl IntoIterator<Item = Arc<dyn Check>>) -> Self {
        self.checks.extend(checks);
        self
    }

    /// Adds a set of checks whose members change.
    pub fn source(mut self, source: impl CheckSource + 'static) -> Self {
        self.sources.push(Arc::new(source));
        self
    }

    /// Sets where [`Engine::record_error`] writes.
    pub fn error_sink(mut self, sink: impl ErrorSink + 'static) -> Self {
        self.sink = Some(Arc::new(sink));
        self
    }

    /// Replaces the system's clock.
    pub fn clock(mut self, clock: impl Clock + 'static) -> Self {
        self.context.clock = Arc::new(clock);
        self
    }

    /// Replaces the redactor, which by default knows the secrets of the environment.
    pub fn redactor(mut self, redactor: Redactor) -> Self {
        self.context.redactor = redactor;
        self
    }

    /// Sets the diagnoser that checks use to find causes, instead of the built-in playbooks.
    pub fn diagnoser(mut self, diagnoser: impl crate::Diagnoser + 'static) -> Self {
        self.context.diagnoser = Some(Arc::new(diagnoser));
        self
    }

    /// Declares that while the check `cause` is critical, a failure of `effect` is probably due to
    /// it. A trailing `*` matches any id with that prefix.
    pub fn cause(mut self, cause: impl Into<String>, effect: impl Into<String>) -> Self {
        self.causes.add(cause.into(), effect.into());
        self
    }

    /// Sets where results are kept, in place of memory. It is given the engine's clock.
    pub fn results(mut self, store: ResultStore) -> Self {
        self.store = store;
        self
    }

    /// Names this engine among those that share a store. A run removes only results that were
    /// submitted under its own name, so programs with different checks or variables need different
    /// names.
    pub fn observer(mut self, name: impl Into<String>) -> Self {
        self.observer = name.into();
        self
    }

    /// Starts from an earlier report, if the store is empty, so that a partial run keeps its other
    /// results.
    pub fn restore(mut self, report: Report) -> Self {
        self.restored = report;
        self
    }

    /// Builds the engine. This runs no checks.
    pub fn build(self) -> Engine {
        let store = self.store.clock(Arc::clone(&self.context.clock));
        store.restore(&self.restored);
        let observer = Observer::named(self.observer);
        Engine(Arc::new(Inner {
            context: self.context,
            checks: self.checks,
            sources: self.sources,
            sink: self.sink,
            changes: broadcast::Sender::new(CHANGE_BACKLOG),
            pending: Arc::default(),
            causes: self.causes,
            state: Mutex::new(State {
                store,
                observer,
                listed: Vec::new(),
                active_runs: Vec::new(),
            }),
        }))
    }
}
