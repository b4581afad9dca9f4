//! A host's membership of a fleet: the tasks that connect the pure rules to NATS and the channels.

mod alerting;
mod electing;
mod leading;
mod observing;
mod reporting;
mod shared;
mod shipping;
mod stream_keeper;

use std::{
    fmt,
    path::Path,
    sync::{Arc, Mutex},
};

use health_core::{
    CheckInfo, CheckSource, Engine, Outcome, Report,
    alert::{Alerter, Dispatch, Round},
    support::lock,
};
use health_store::ErrorStore;
use tokio::task::JoinSet;

use self::shared::Shared;
use crate::{FleetConfig, FleetView, findings::Findings};

/// A fleet that this host may join. Nothing runs until it does.
#[derive(Clone, Debug)]
pub struct Fleet(Findings);

impl Fleet {
    /// The fleet that these settings describe.
    pub fn new(config: FleetConfig) -> Self {
        Self(Findings::new(config))
    }

    /// Its settings.
    pub fn config(&self) -> &FleetConfig {
        &self.0.config
    }

    /// The checks for the engine: `fleet_connection`, and others once something has gone wrong.
    pub fn checks(&self) -> impl CheckSource + use<> {
        self.0.clone()
    }

    /// Starts reporting `engine`'s results and shipping `errors`, on the current Tokio runtime.
    /// It returns at once, and connects as soon as it can.
    ///
    /// From then on, `alerter` forwards its alerts to the leader. It uses its own channels when
    /// this host is the leader or is cut off. Call [`Member::observe`] to forward alerts without
    /// delay.
    pub fn join(
        &self,
        engine: &Engine,
        errors: &ErrorStore,
        alerter: &Alerter,
        state_dir: impl AsRef<Path>,
    ) -> Member {
        alerter.set_in_fleet(true);
        let shared = Arc::new(Shared::new(&self.0, engine, alerter, state_dir.as_ref()));
        let mut tasks = JoinSet::new();
        tasks.spawn(reporting::run(Arc::clone(&shared)));
        tasks.spawn(shipping::run(Arc::clone(&shared), errors.clone()));
        tasks.spawn(alerting::send_overdue(Arc::clone(&shared)));
        tasks.spawn(alerting::check_on_change(Arc::clone(&shared)));
        tasks.spawn(electing::keep_lease(Arc::clone(&shared)));
        if shared.config.observe {
            tasks.spawn(observing::run(Arc::clone(&shared)));
            tasks.spawn(leading::lead(Arc::clone(&shared)));
        }
        Member { shared, tasks: Arc::new(Mutex::new(tasks)) }
    }
}

/// A host that has joined a fleet. Clones share one member.
///
/// End it with [`leave`](Self::leave). If it is only dropped, other hosts will report it as silent.
#[derive(Clone)]
pub struct Member {
    shared: Arc<Shared>,
    tasks: Arc<Mutex<JoinSet<()>>>,
}

impl Member {
    /// Use this instead of [`Alerter::observe`]. Alerts are saved before it returns, and sent
    /// later.
    pub async fn observe(&self, round: Round) -> Dispatch {
        self.shared.observe(round).await
    }

    /// Use this instead of [`Alerter::raise`].
    pub async fn raise(&self, about: &CheckInfo, outcome: Outcome) -> Dispatch {
        let dispatch = self.shared.alerter.raise(about, outcome).await;
        self.shared.pick_up_alerts().await;
        dispatch
    }

    /// Reports the results from `source` instead of the engine's. A daemon uses this because it
    /// knows which results are stale.
    #[doc(hidden)]
    pub fn report_from(&self, source: impl Fn() -> Arc<Report> + Send + Sync + 'static) {
        *lock(&self.shared.source) = Some(Box::new(source));
    }

    /// Returns every host, from memory. On a host with `observe` off this is empty, so use a
    /// [`Reader`](crate::Reader) there.
    pub fn view(&self) -> FleetView {
        let (leader, now) = (self.shared.leader(), self.shared.now());
        let roster = lock(&self.shared.roster);
        roster.view(roster.is_receiving(now), leader, now)
    }

    /// Calls `show` with the view now, on each change, once per report interval to update the ages,
    /// and when this host leaves. On a host with `observe` off it is never called.
    pub fn watch(&self, show: impl Fn(&FleetView) + Send + Sync + 'static) {
        if !self.shared.config.observe {
            return;
        }
        let (show, mut shown) = (Arc::new(show), self.view());
        show(&shown);
        // This clone omits the task set, which would otherwise keep itself alive.
        let member = Self { shared: Arc::clone(&self.shared), tasks: Arc::default() };
        let on_leave = Arc::clone(&show);
        lock(&self.shared.watchers).push(Box::new(move |view| on_leave(view)));
        lock(&self.tasks).spawn(async move {
            let mut shown_at = member.shared.now();
            loop {
                member.shared.sleep_tick().await;
                let (view, now) = (member.view(), member.shared.now());
                if !view.equals_ignoring_age(&shown) || now >= shown_at + member.shared.timings.0 {
                    show(&view);
                    (shown, shown_at) = (view, now);
                }
            }
        });
    }

    /// Stops the tasks, releases the lease, and reports this host as stopped rather than silent.
    pub async fn leave(&self) {
        let mut tasks = std::mem::take(&mut *lock(&self.tasks));
        if tasks.is_empty() {
            return;
        }
        tasks.shutdown().await;
        if let Some(bus) = self.shared.bus() {
            let last_report = reporting::publish(&self.shared, &bus, true);
            let goodbye = async { tokio::join!(last_report, electing::resign(&self.shared, &bus)) };
            let _ = tokio::time::timeout(self.shared.timings.timeout(), goodbye).await;
        }
        lock(&self.shared.roster).lost(self.shared.now());
        let view = self.view();
        lock(&self.shared.watchers).drain(..).for_each(|show| show(&view));
        lock(&self.shared.source).take();
        self.shared.findings.clear();
        self.shared.alerter.set_in_fleet(false);
    }
}

impl fmt::Debug for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Member").field("host", &self.shared.config.host).finish_non_exhaustive()
    }
}
