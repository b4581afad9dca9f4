//! The state that a member's tasks share.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use health_core::{
    Engine, Outcome, Redactor, Report, StateError,
    alert::{Alerter, Delivery, Dispatch, Incidents, Round, fleet::Forwarded},
    support::{
        host_name, lock,
        state::{Stamp, StateFile},
    },
};
use tokio::{sync::Notify, task::spawn_blocking, time::Instant};

use crate::{
    FleetConfig, FleetView,
    bus::Bus,
    findings::{Findings, FleetCheck},
    names,
    rules::{handover::Handover, lease::Lease, name_claim::NameClaim, roster::Roster},
    timings::Timings,
};

type Source = Box<dyn Fn() -> Arc<Report> + Send + Sync>;
type Watcher = Box<dyn Fn(&FleetView) + Send + Sync>;

pub(super) struct Shared {
    pub(super) config: Arc<FleetConfig>,
    pub(super) timings: Timings,
    pub(super) instance: String,
    pub(super) fallback_name: String,
    pub(super) engine: Engine,
    pub(super) alerter: Alerter,
    pub(super) findings: Findings,
    pub(super) state_dir: PathBuf,
    pub(super) link: Mutex<Link>,
    pub(super) name: Mutex<NameClaim>,
    pub(super) roster: Mutex<Roster>,
    pub(super) election: Mutex<Election>,
    pub(super) handover: Mutex<Handover>,
    /// Locked from a change to the handover until it is saved. The flag means that a save failed.
    handover_file: Mutex<(StateFile<Handover>, bool)>,
    /// The version of the alerter's state file that was last read. Locked while collecting alerts.
    alerts_seen: tokio::sync::Mutex<Option<Stamp>>,
    pub(super) source: Mutex<Option<Source>>,
    pub(super) watchers: Mutex<Vec<Watcher>>,
    pub(super) report_now: Notify,
    pub(super) check_now: Notify,
    /// For each [`Step`], the time and outcome of its last failure, unless it has since succeeded.
    alerting_failures: Mutex<[Option<(Duration, Outcome)>; 2]>,
    started: Instant,
}

/// The steps at which alerting can fail. They are tracked separately.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Saving,
    Sending,
}

/// Whether this host's reports reach the server.
pub(super) enum Link {
    Up(Bus),
    Down { since: Duration },
}

/// This host's view of the leader election.
pub(super) struct Election {
    pub(super) lease: Lease,
    /// The term, and the revision up to which notices are saved. The next lease write publishes it.
    pub(super) taken: (u64, u64),
    /// The last known leader, and when its lease expires.
    pub(super) leader: Option<(String, Duration)>,
}

fn handover_file(state_dir: &Path) -> StateFile<Handover> {
    StateFile::new(state_dir.join("fleet-alerts.json"), 1).synced()
}

impl Shared {
    pub(super) fn new(
        findings: &Findings,
        engine: &Engine,
        alerter: &Alerter,
        state_dir: &Path,
    ) -> Self {
        let config = Arc::clone(&findings.config);
        let fallback_name =
            names::fallback_name(&config.host, &[&host_name(), &state_dir.to_string_lossy()]);
        let file = handover_file(state_dir);
        // Starting with empty state can only duplicate an alert, not lose one.
        let saved = file.load().inspect_err(|error| tracing::warn!("{error}; starting afresh"));
        let mut handover = saved.ok().flatten().unwrap_or_default();
        let earlier = std::mem::take(&mut handover.earlier_incidents);
        let is_migrated = earlier != Incidents::default();
        if is_migrated {
            alerter.adopt(&earlier);
        }
        // Load the open incidents now, or the first report would list none.
        let forwarded = alerter.forwarded().unwrap_or_default();
        handover.take(Forwarded { alerts: Vec::new(), ..forwarded }, Duration::ZERO);
        findings.set(FleetCheck::Connection, Outcome::skipped("Connecting"), false);
        Self {
            timings: config.timings,
            // The prefix is stable, so in a name clash the same daemon yields after every restart.
            instance: format!(
                "{}{:016x}",
                &fallback_name[fallback_name.len() - 4..],
                fastrand::u64(..)
            ),
            fallback_name,
            engine: engine.clone(),
            alerter: alerter.clone(),
            findings: findings.clone(),
            state_dir: state_dir.into(),
            link: Mutex::new(Link::Down { since: Duration::ZERO }),
            name: Mutex::default(),
            roster: Mutex::new(Roster::new(&config)),
            election: Mutex::new(Election {
                lease: Lease::new(config.timings),
                taken: (0, 0),
                leader: None,
            }),
            handover: Mutex::new(handover),
            handover_file: Mutex::new((file, is_migrated)),
            alerts_seen: Default::default(),
            source: Mutex::default(),
            watchers: Mutex::default(),
            report_now: Notify::new(),
            check_now: Notify::new(),
            alerting_failures: Mutex::default(),
            started: Instant::now(),
            config,
        }
    }

    pub(super) fn now(&self) -> Duration {
        self.started.elapsed()
    }

    /// The name that this host's reports go under.
    pub(super) fn reporting_name(&self) -> &str {
        if lock(&self.name).uses_fallback { &self.fallback_name } else { &self.config.host }
    }

    pub(super) async fn sleep_tick(&self) {
        tokio::time::sleep(self.timings.tick()).await;
    }

    pub(super) fn redactor(&self) -> &Redactor {
        self.engine.context().redactor()
    }

    pub(super) fn report(&self) -> Arc<Report> {
        lock(&self.source).as_ref().map_or_else(|| self.engine.report(), |source| source())
    }

    /// The connection, if the last report was published.
    pub(super) fn bus(&self) -> Option<Bus> {
        match &*lock(&self.link) {
            Link::Up(bus) => Some(bus.clone()),
            Link::Down { .. } => None,
        }
    }

    /// Whether the connection has been down for longer than a restart or an election takes.
    pub(super) fn is_cut_off(&self) -> bool {
        matches!(*lock(&self.link), Link::Down { since } if self.now() >= since + self.timings.silence_timeout())
    }

    pub(super) fn leader(&self) -> Option<String> {
        let leader = lock(&self.election).leader.clone();
        leader.filter(|(_, until)| self.now() < *until).map(|(host, _)| host)
    }

    /// Sets a check's outcome to `problem`, or else to a pass with `ok_message`.
    pub(super) fn set_outcome(
        &self,
        check: FleetCheck,
        problem: Option<Outcome>,
        ok_message: &str,
    ) {
        let is_good = problem.is_none();
        if self.findings.set(check, problem.unwrap_or_else(|| Outcome::ok(ok_message)), is_good) {
            self.check_now.notify_one();
        }
    }

    /// Records the failure of an alerting step, or clears it.
    pub(super) fn note_alerting(&self, step: Step, problem: Option<Outcome>) {
        lock(&self.alerting_failures)[step as usize] = problem.map(|problem| (self.now(), problem));
        self.update_alerting_check();
    }

    /// Updates `fleet_alerts`. Old failures expire, since a former leader may never retry the step.
    pub(super) fn update_alerting_check(&self) {
        let alerting_failures = lock(&self.alerting_failures);
        let mut recent = alerting_failures
            .iter()
            .flatten()
            .filter(|(at, _)| self.now() < *at + self.timings.group_interval());
        let problem = recent.next().map(|(_, problem)| problem.clone());
        self.set_outcome(FleetCheck::Alerts, problem, "No alert is held up here");
    }

    pub(super) async fn observe(self: &Arc<Self>, round: Round) -> Dispatch {
        let dispatch = self.alerter.observe(round).await;
        self.pick_up_alerts().await;
        dispatch
    }

    /// Moves forwarded alerts, from this process or a cron job, to the handover. They are saved
    /// there before they are removed from the alerter's queue.
    pub(super) async fn pick_up_alerts(self: &Arc<Self>) {
        let mut seen = self.alerts_seen.lock().await;
        let stamp = Stamp::of(self.alerter.state_path());
        // Skip the read if the file is unchanged, unless the alerter is working from memory.
        if seen.replace(stamp) == Some(stamp)
            && stamp != Stamp::default()
            && !self.alerter.is_unsaved()
        {
            return;
        }
        let (alerter, now) = (self.alerter.clone(), self.now());
        let Ok(Some(forwarded)) = spawn_blocking(move || alerter.forwarded()).await else { return };
        let (alerter, taken) = (self.alerter.clone(), forwarded.alerts.clone());
        if self.update_handover(move |handover| handover.take(forwarded, now)).await {
            self.report_now.notify_one();
        }
        if !taken.is_empty() {
            let _ = spawn_blocking(move || alerter.forget_forwarded(&taken)).await;
        }
    }

    /// Records the outcome of these deliveries for the `fleet_alerts` check.
    pub(super) fn note_deliveries(&self, deliveries: &[Delivery]) {
        let failure = deliveries.iter().find_map(|Delivery { channel, error, .. }| {
            Some(error.as_ref()?.to_outcome(&format!("An alert was not delivered to {channel}")))
        });
        if !deliveries.is_empty() {
            self.note_alerting(Step::Sending, failure);
        }
    }

    /// Applies `change` to the handover and saves it. Returns whether anything changed.
    pub(super) async fn update_handover(
        self: &Arc<Self>,
        change: impl FnOnce(&mut Handover) + Send + 'static,
    ) -> bool {
        let shared = Arc::clone(self);
        let changed = spawn_blocking(move || {
            let (file, is_behind) = &mut *lock(&shared.handover_file);
            let mut state = lock(&shared.handover).clone();
            change(&mut state);
            let has_changed = *lock(&shared.handover) != state;
            if has_changed || *is_behind {
                let unsaved = file.save(&state).err();
                *is_behind = unsaved.is_some();
                *lock(&shared.handover) = state;
                shared.set_outcome(
                    FleetCheck::State,
                    unsaved.as_ref().map(not_saved),
                    "Fleet state is saved",
                );
            }
            has_changed
        });
        changed.await.unwrap_or_default()
    }
}

pub(super) fn not_saved(error: &StateError) -> Outcome {
    Outcome::warning(format!("A restart would repeat work: {error}"))
        .fix("Free some disk space, or make the folder writable")
}

#[cfg(test)]
#[test]
fn what_a_release_stored_opens_whole() {
    let dir = health_testkit::stored_sample("v1/state");
    health_testkit::assert_opens_whole("v1/state/fleet-alerts.json", |_| {
        handover_file(&dir).load().unwrap()
    });
}
