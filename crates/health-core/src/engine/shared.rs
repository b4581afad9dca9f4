//! What an engine's handles and its runs share.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    sync::{broadcast, watch},
    task::JoinHandle,
};

use crate::{
    Category, Check, CheckInfo, CheckSource, Context, ErrorSink, Report, ResultStore, Scope,
    Transition, causes::Causes,
};

pub(super) struct Inner {
    pub(super) context: Context,
    pub(super) checks: Vec<Arc<dyn Check>>,
    pub(super) sources: Vec<Arc<dyn CheckSource>>,
    pub(super) causes: Causes,
    pub(super) sink: Option<Arc<dyn ErrorSink>>,
    pub(super) changes: broadcast::Sender<Change>,
    pub(super) pending: Arc<Mutex<Vec<String>>>,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    pub(super) store: ResultStore,
    pub(super) observer: Observer,
    /// Every check that the sources had when each was last asked.
    pub(super) listed: Vec<CheckInfo>,
    pub(super) active_runs: Vec<ActiveRun>,
}

/// The name under which results are submitted, and how long its passes stay valid.
#[derive(Clone)]
pub(super) struct Observer {
    pub(super) name: String,
    pub(super) ttl: Option<Duration>,
}

/// A run under way, which later callers with the same scope join.
pub(super) struct ActiveRun {
    pub(super) scope: Scope,
    pub(super) progress: watch::Receiver<Option<Progress>>,
    pub(super) task: JoinHandle<()>,
}

/// What a run takes from the engine's state as it begins.
pub(super) struct Start {
    pub(super) store: ResultStore,
    pub(super) observer: Observer,
    pub(super) withdrawn: Vec<String>,
}

/// How far a run has come.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Its results so far.
    pub report: Arc<Report>,
    /// Whether these are all.
    pub is_last: bool,
    /// Whether the run covers every check.
    pub(crate) is_whole: bool,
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

impl Observer {
    pub(super) fn named(name: String) -> Self {
        Self { name, ttl: None }
    }
}

impl State {
    /// Records the checks that a run has listed.
    pub(super) fn relist(&mut self, listed: &[CheckInfo], unlisted: &[Category]) -> Start {
        let keys: HashSet<_> = listed.iter().map(CheckInfo::key).collect();
        self.listed.retain(|info| !keys.contains(&info.key()));
        let withdrawn = self.listed.extract_if(.., |info| !unlisted.contains(&info.category));
        let withdrawn = withdrawn.map(|info| info.key()).collect();
        self.listed.extend_from_slice(listed);
        Start { store: self.store.clone(), observer: self.observer.clone(), withdrawn }
    }
}

impl Inner {
    /// Notifies subscribers if anything changed.
    pub(super) fn notify_subscribers(
        &self,
        before: &Report,
        after: Arc<Report>,
        transitions: Vec<Transition>,
    ) {
        if !transitions.is_empty()
            || before.last_check().is_none()
            || !before.has_same_issues(&after)
        {
            let _ = self.changes.send(Change { report: after, transitions });
        }
    }
}
