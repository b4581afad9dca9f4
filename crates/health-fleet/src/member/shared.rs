//! What the loops of a member share.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use health_core::{
    Engine, Outcome, Redactor, Report, StateError,
    alert::{Alerter, Dispatch, Round},
    support::{lock, state::StateFile},
};
use tokio::{sync::Notify, task::spawn_blocking, time::Instant};

use crate::{
    FleetConfig, FleetView,
    bus::Bus,
    findings::{Findings, Topic},
    pace::Pace,
    rules::{handover::Handover, lease::Lease, name_claim::NameClaim, roster::Roster},
};

type Source = Box<dyn Fn() -> Arc<Report> + Send + Sync>;
type Watcher = Box<dyn Fn(&FleetView) + Send + Sync>;

pub(super) struct Shared {
    pub(super) config: Arc<FleetConfig>,
    pub(super) pace: Pace,
    pub(super) instance: String,
    pub(super) engine: Engine,
    pub(super) alerter: Alerter,
    pub(super) findings: Findings,
    pub(super) state_dir: PathBuf,
    pub(super) link: Mutex<Link>,
    pub(super) name: Mutex<NameClaim>,
    pub(super) roster: Mutex<Roster>,
    pub(super) office: Mutex<Office>,
    pub(super) handover: Mutex<Handover>,
    /// Held from a change of the handover until it is on disk. Says whether the disk is behind.
    handover_file: Mutex<(StateFile<Handover>, bool)>,
    pub(super) source: Mutex<Option<Source>>,
    pub(super) watchers: Mutex<Vec<Watcher>>,
    pub(super) report_now: Notify,
    pub(super) check_now: Notify,
    /// For each [`Step`], when and how it last failed, unless it has worked since.
    hold_ups: Mutex<[Option<(Duration, Outcome)>; 2]>,
    started: Instant,
}

/// The steps at which an alert can be held up. Success at one says nothing of the other.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Saving,
    Sending,
}

/// Whether reports get through.
pub(super) enum Link {
    Up(Bus),
    Down { since: Duration },
}

/// The lease, and what goes with it.
pub(super) struct Office {
    pub(super) lease: Lease,
    /// What the lease is to say has been taken: in which term, and up to which revision.
    pub(super) taken: (u64, u64),
    /// Who held it when we last looked, and until when that is believed.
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
        let file = handover_file(state_dir);
        // Starting afresh can only repeat an alert.
        let saved = file.load().inspect_err(|error| tracing::warn!("{error}; starting afresh"));
        findings.set(Topic::Connection, Outcome::skipped("Connecting"), false);
        Self {
            pace: config.pace,
            instance: format!("{:016x}", fastrand::u64(..)),
            engine: engine.clone(),
            alerter: alerter.clone(),
            findings: findings.clone(),
            state_dir: state_dir.into(),
            link: Mutex::new(Link::Down { since: Duration::ZERO }),
            name: Mutex::default(),
            roster: Mutex::new(Roster::new(&config)),
            office: Mutex::new(Office {
                lease: Lease::new(config.pace),
                taken: (0, 0),
                leader: None,
            }),
            handover: Mutex::new(saved.ok().flatten().unwrap_or_default()),
            handover_file: Mutex::new((file, false)),
            source: Mutex::default(),
            watchers: Mutex::default(),
            report_now: Notify::new(),
            check_now: Notify::new(),
            hold_ups: Mutex::default(),
            started: Instant::now(),
            config,
        }
    }

    pub(super) fn now(&self) -> Duration {
        self.started.elapsed()
    }

    pub(super) async fn rest(&self) {
        tokio::time::sleep(self.pace.tick()).await;
    }

    pub(super) fn redactor(&self) -> &Redactor {
        self.engine.context().redactor()
    }

    pub(super) fn report(&self) -> Arc<Report> {
        lock(&self.source).as_ref().map_or_else(|| self.engine.report(), |source| source())
    }

    /// The connection, while reports get through on it.
    pub(super) fn bus(&self) -> Option<Bus> {
        match &*lock(&self.link) {
            Link::Up(bus) => Some(bus.clone()),
            Link::Down { .. } => None,
        }
    }

    /// Whether the connection has been down for longer than a restart or an election takes.
    pub(super) fn is_cut_off(&self) -> bool {
        matches!(*lock(&self.link), Link::Down { since } if self.now() >= since + self.pace.silence())
    }

    pub(super) fn leader(&self) -> Option<String> {
        let leader = lock(&self.office).leader.clone();
        leader.filter(|(_, until)| self.now() < *until).map(|(host, _)| host)
    }

    /// Sets a finding: the trouble if there is one, and else that all is well.
    pub(super) fn find(&self, topic: Topic, trouble: Option<Outcome>, well: &str) {
        let is_good = trouble.is_none();
        if self.findings.set(topic, trouble.unwrap_or_else(|| Outcome::ok(well)), is_good) {
            self.check_now.notify_one();
        }
    }

    /// Says what holds up alerts at one step, or that nothing does.
    pub(super) fn note_alerting(&self, step: Step, trouble: Option<Outcome>) {
        lock(&self.hold_ups)[step as usize] = trouble.map(|trouble| (self.now(), trouble));
        self.review_alerting();
    }

    /// Old trouble lapses: a host that has handed the lease on may never learn better.
    pub(super) fn review_alerting(&self) {
        let hold_ups = lock(&self.hold_ups);
        let mut recent =
            hold_ups.iter().flatten().filter(|(at, _)| self.now() < *at + self.pace.follow_up());
        let trouble = recent.next().map(|(_, trouble)| trouble.clone());
        self.find(Topic::Alerts, trouble, "No alert is held up here");
    }

    pub(super) async fn observe(self: &Arc<Self>, round: Round) -> Dispatch {
        let (policy, cx, now) = (self.alerter.policy(), self.engine.context().clone(), self.now());
        let copy = round.clone();
        if self.hand_over(move |handover| handover.observe(&policy, &copy, cx.now(), now)).await {
            self.report_now.notify_one();
        }
        self.alerter.observe(round).await
    }

    /// Changes the handover and saves it. Returns whether it did change.
    pub(super) async fn hand_over(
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
                shared.find(Topic::State, unsaved.as_ref().map(not_saved), "Fleet state is saved");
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
