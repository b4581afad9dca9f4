//! Passes what the traces show on to the teams and the error log.

use std::{
    collections::VecDeque,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use health_core::{NewError, support::lock};
use health_monitor::TeamManager;
use health_traces::{Batch, MemberName, Receipt, Tracker, TrackerConfig};

use super::{Daemon, Parts, Topic};
use crate::refusal::Refusal;

/// With so many entries waiting for the error log, no export is taken in.
const MAX_UNWRITTEN: usize = 10_000;

/// It outlasts a reload, so that open traces do too.
pub(crate) struct Traces {
    /// It is held while the log is written, so only threads that may block take it.
    state: Mutex<State>,
    is_in_use: AtomicBool,
}

struct State {
    tracker: Tracker,
    unwritten: VecDeque<NewError>,
}

impl Traces {
    /// Goes on from what the restored teams know.
    pub(super) fn new(teams: Option<&TeamManager>) -> Self {
        let mut tracker = Tracker::new(TrackerConfig::default());
        for (team, id, summary) in teams.into_iter().flat_map(TeamManager::trace_summaries) {
            tracker.resume(MemberName::new(&team, &id), &summary);
        }
        let is_in_use = AtomicBool::new(!tracker.is_empty());
        let state = Mutex::new(State { tracker, unwritten: VecDeque::new() });
        Self { state, is_in_use }
    }

    /// Whether a tick has anything to do.
    pub(super) fn are_in_use(&self) -> bool {
        self.is_in_use.load(Relaxed)
    }

    /// It blocks.
    pub(crate) fn forget(&self, team: &str, id: &str) {
        lock(&self.state).tracker.forget(&MemberName::new(team, id));
    }
}

impl Daemon {
    /// Takes in one export. If that succeeds, the failures that it ends are in the log. It blocks.
    pub(crate) fn ingest_traces(&self, batch: Batch) -> Result<Receipt, Refusal> {
        let parts = self.parts();
        let teams = parts.teams.as_ref().ok_or_else(|| Refusal::lacks("teams"))?;
        let mut state = lock(&self.0.traces.state);
        self.0.traces.is_in_use.store(true, Relaxed);
        if state.unwritten.len() >= MAX_UNWRITTEN {
            self.write_errors(&mut state, &parts)?;
        }
        state.tracker.set_config(config(&parts, teams));
        let mut receipt = state.tracker.ingest(batch, parts.engine.context().now());
        if let Some(refusal) = self.report_members(&mut state, teams) {
            receipt.reason = refusal;
        }
        // The sender tries again, and its spans then count as seen.
        self.write_errors(&mut state, &parts).map(|()| receipt)
    }

    /// Lets time pass for the open traces.
    pub(super) async fn follow_traces(self) {
        let _ = tokio::task::spawn_blocking(move || self.tick_traces()).await;
    }

    fn tick_traces(&self) {
        let parts = self.parts();
        let mut state = lock(&self.0.traces.state);
        if let Some(teams) = parts.teams.as_ref().filter(|_| !state.tracker.is_empty()) {
            state.tracker.set_config(config(&parts, teams));
            state.tracker.tick(parts.engine.context().now());
            self.report_members(&mut state, teams);
        }
        // What cannot be written yet is kept for the next tick.
        let is_written = self.write_errors(&mut state, &parts).is_ok();
        self.0.traces.is_in_use.store(!is_written || !state.tracker.is_empty(), Relaxed);
    }

    /// Returns why a member could not join its team, if one could not.
    fn report_members(&self, state: &mut State, teams: &TeamManager) -> Option<String> {
        let mut refusal = None;
        for (member, summary) in state.tracker.take_summaries() {
            match teams.report_traces(&member.team, &member.id, &summary) {
                Ok(()) => self.0.counts.trace_reports.fetch_add(1, Relaxed),
                Err(error) => {
                    state.tracker.forget(&member);
                    refusal = Some(error.to_string());
                    continue;
                }
            };
        }
        refusal
    }

    fn write_errors(&self, state: &mut State, parts: &Parts) -> Result<(), Refusal> {
        let found = state.tracker.take_errors();
        let Some(log) = &parts.errors else { return Ok(()) };
        state.unwritten.extend(found);
        while let Some(error) = state.unwritten.front() {
            log.record(error.clone()).map_err(|cause| {
                Refusal::unavailable(format!("the error log cannot be written: {cause}"))
            })?;
            state.unwritten.pop_front();
            self.announce(Topic::Errors);
        }
        state.unwritten.shrink_to_fit();
        Ok(())
    }
}

fn config(parts: &Parts, teams: &TeamManager) -> TrackerConfig {
    let config = TrackerConfig::new(teams.config().clone());
    parts.tokens_per_hour.into_iter().fold(config, TrackerConfig::tokens_per_hour)
}
