//! The one place that starts periodic work.

use std::{iter, sync::atomic::Ordering::Relaxed, time::Duration};

use health_core::{Category, Scope, support::lock};
use health_monitor::{Event, Events, TeamEvent};
use tokio::{
    task::AbortHandle,
    time::{Instant, sleep},
};

use super::{Daemon, Moment, Topic, view};

const SAVE_PERIOD: Duration = Duration::from_secs(1);
const FOLLOW_PERIOD: Duration = Duration::from_secs(1);
const CHORE_PERIOD: Duration = Duration::from_secs(30);
const SHORTEST_WAIT: Duration = Duration::from_millis(20);
/// During a burst of team events, the team checks run at most once in this time.
const TEAM_CHECK_GAP: Duration = Duration::from_millis(200);
const JOBS_PERIOD: Duration = Duration::from_secs(1);
/// While the error log grows, it is checked at most once in this time.
const ERRORS_CHECK_GAP: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Schedule {
    round: Job,
    follow_jobs: Job,
    save: Job,
    judge_teams: Job,
    follow_supervisors: Job,
    follow_traces: Job,
    follow_errors: Job,
    chores: Job,
    listeners: Vec<AbortHandle>,
    beats_seen: u64,
    /// When the alerts that are being grouped are due.
    flush_at: Option<Instant>,
}

#[derive(Default)]
struct Job {
    started: Option<Moment>,
    task: Option<AbortHandle>,
}

impl Job {
    /// Starts the task if it is due and not running. Returns the time until the next poll.
    fn poll(
        &mut self,
        period: Duration,
        now: Moment,
        start: impl FnOnce() -> Option<AbortHandle>,
    ) -> Duration {
        let left = self.started.map_or(Duration::ZERO, |at| period.saturating_sub(now.since(at)));
        if !left.is_zero() {
            return left;
        }
        if self.task.as_ref().is_none_or(AbortHandle::is_finished) {
            *self = Self { started: Some(now), task: start() };
        }
        period
    }
}

impl Schedule {
    pub(super) fn flush_after(&mut self, wait: Option<Duration>) {
        let due = wait.and_then(|wait| Instant::now().checked_add(wait));
        self.flush_at = self.flush_at.into_iter().chain(due).min();
    }

    /// Aborts the tasks that use the old parts.
    pub(super) fn start_over(&mut self) {
        let round = std::mem::take(&mut self.round).task;
        self.listeners.drain(..).chain(round).for_each(|task| task.abort());
    }
}

impl Daemon {
    /// Starts whatever is due without waiting for it, and returns the time until the next tick,
    /// which is at most a second. It must be called inside a tokio runtime.
    pub fn tick(&self) -> Duration {
        if self.has_stopped() {
            return SAVE_PERIOD;
        }
        let mut schedule = lock(&self.0.schedule);
        let (parts, now) = (self.parts(), self.now());
        if schedule.listeners.is_empty() {
            let mut changes = parts.engine.subscribe();
            let daemon = self.clone();
            schedule.listeners.push(self.spawn(async move {
                while let Some(change) = changes.next().await {
                    change.transitions.iter().for_each(view::log);
                    daemon.shown();
                }
            }));
            let events = parts.teams.iter().map(|teams| teams.subscribe());
            schedule.listeners.extend(events.map(|it| self.spawn(self.clone().follow_teams(it))));
        }

        let round = || Some(self.spawn(self.clone().periodic_round()));
        let mut wait = schedule.round.poll(parts.interval, now, round);
        if let Some(teams) = parts.teams.as_ref().filter(|teams| teams.is_host_driven()) {
            let judge = || {
                teams.tick();
                None
            };
            wait = wait.min(schedule.judge_teams.poll(teams.config().check_interval(), now, judge));
        }
        let follow = || Some(self.spawn(self.clone().follow_supervisors()));
        wait = wait.min(schedule.follow_supervisors.poll(FOLLOW_PERIOD, now, follow));
        if self.0.traces.are_in_use() {
            let follow = || Some(self.spawn(self.clone().follow_traces()));
            wait = wait.min(schedule.follow_traces.poll(FOLLOW_PERIOD, now, follow));
        }
        let follow = || Some(self.spawn(self.clone().follow_errors()));
        schedule.follow_errors.poll(FOLLOW_PERIOD, now, follow);
        schedule.chores.poll(CHORE_PERIOD, now, || Some(self.spawn(self.clone().chores())));
        if schedule.flush_at.take_if(|due| *due <= Instant::now()).is_some() {
            self.spawn(self.clone().flush_alerts());
        }
        wait = schedule.flush_at.iter().fold(wait, |wait, due| wait.min(*due - Instant::now()));

        let beats = self.0.counts.beats.load(Relaxed) + self.0.counts.trace_reports.load(Relaxed);
        if std::mem::replace(&mut schedule.beats_seen, beats) != beats {
            self.announce(Topic::Teams);
        }
        if parts.jobs.is_some() {
            let follow = || Some(self.spawn(self.clone().follow_jobs()));
            wait = wait.min(schedule.follow_jobs.poll(JOBS_PERIOD, now, follow));
        }
        let save = || Some(self.spawn(self.clone().save_soon()));
        wait.min(schedule.save.poll(SAVE_PERIOD, now, save)).max(SHORTEST_WAIT)
    }

    async fn save_soon(self) {
        let daemon = self.clone();
        let _ = tokio::task::spawn_blocking(move || daemon.save()).await;
        self.shown();
        let ids = lock(&self.0.view).take_rechecks();
        if !ids.is_empty() {
            self.start_recheck(ids);
        }
    }

    async fn chores(self) {
        let parts = self.parts();
        // Activities and restart budgets change without an event.
        if parts.teams.as_ref().is_some_and(|teams| !teams.monitors().is_empty()) {
            self.0.disk.teams_changed();
        }
        self.flush_alerts().await;
    }

    async fn flush_alerts(self) {
        let parts = self.parts();
        let Some(alerter) = &parts.alerter else { return };
        let dispatch = alerter.flush().await;
        lock(&self.0.schedule).flush_after(dispatch.flush_after);
        // A channel's result is that of its last delivery, and the next round may be far off.
        if !dispatch.deliveries.is_empty() {
            parts.engine.run(Scope::all().category(Category::new("alerts")).unattended()).await;
        }
    }

    async fn follow_supervisors(self) {
        let Some((teams, registry)) = self.parts().teams.clone().zip(self.0.disk.registry()) else {
            return;
        };
        if tokio::task::spawn_blocking(move || teams.follow(&registry)).await.unwrap_or(false) {
            // In its own task, because the check may wait for a provider, and reading records must
            // go on.
            self.spawn(self.clone().check_teams());
        }
    }

    async fn follow_errors(self) {
        if self.0.disk.take_new_errors() {
            self.check_recent_errors().await;
            sleep(ERRORS_CHECK_GAP).await;
        }
    }

    async fn check_teams(self) {
        self.0.disk.teams_changed();
        self.announce(Topic::Teams);
        self.check(Scope::all().category(Category::TEAM)).await;
    }

    async fn follow_teams(self, mut events: Events<TeamEvent>) {
        while let Some(first) = events.recv().await {
            for TeamEvent { event, .. } in
                iter::once(first).chain(iter::from_fn(|| events.try_recv()))
            {
                if let Event::Paused { seconds, .. } = event {
                    tracing::info!(
                        "teams went unwatched for {seconds:.0}s, so members get a grace period"
                    );
                }
            }
            self.clone().check_teams().await;
            sleep(TEAM_CHECK_GAP).await;
        }
    }
}
