//! The parts that a daemon is made of, all of which can be replaced while it runs.

use std::{fmt, io, path::PathBuf, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use health_core::{
    Engine,
    alert::{Alerter, Dispatch, Round},
};
use health_monitor::{TeamManager, jobs::Jobs};
use health_playbooks::Playbooks;
use health_store::ErrorStore;

use crate::{Access, Daemon, EditFinder};

type Fixer = Arc<dyn Fn() -> BoxFuture<'static, io::Result<Vec<String>>> + Send + Sync>;
type AlertStep = Arc<dyn Fn(Round) -> BoxFuture<'static, Dispatch> + Send + Sync>;
type Preparation = Arc<dyn Fn() -> BoxFuture<'static, ()> + Send + Sync>;

pub(crate) struct Parts {
    pub(crate) engine: Engine,
    pub(crate) errors: Option<ErrorStore>,
    pub(crate) playbooks: Playbooks,
    pub(crate) teams: Option<TeamManager>,
    pub(crate) jobs: Option<Jobs>,
    pub(crate) alerter: Option<Alerter>,
    pub(crate) alert_step: Option<AlertStep>,
    pub(crate) fixer: Option<Fixer>,
    pub(crate) edit_finder: Option<Arc<dyn EditFinder>>,
    pub(crate) before_forced_round: Option<Preparation>,
    pub(crate) access: Access,
    pub(crate) interval: Duration,
    pub(crate) settings_url: Option<String>,
    pub(crate) ping_url: Option<String>,
    pub(crate) tokens_per_hour: Option<u64>,
}

impl Parts {
    /// How long the daemon's passes hold: three intervals, or three rounds if those take longer.
    pub(crate) fn ttl(&self, last_round: Duration) -> Duration {
        self.interval.max(last_round).max(Duration::from_secs(1)).saturating_mul(3)
    }
}

/// Builds a [`Daemon`], or new parts for [one that runs](Daemon::reload).
///
/// Only the engine is needed. The routes of a part that was not given answer 404.
#[must_use]
pub struct DaemonBuilder {
    pub(super) parts: Parts,
    pub(super) state_dir: Option<PathBuf>,
}

impl DaemonBuilder {
    pub(super) fn new(engine: Engine) -> Self {
        let parts = Parts {
            engine,
            errors: None,
            playbooks: Playbooks::builtin(),
            teams: None,
            jobs: None,
            alerter: None,
            alert_step: None,
            fixer: None,
            edit_finder: None,
            before_forced_round: None,
            access: Access::default(),
            interval: Duration::from_secs(300),
            settings_url: None,
            ping_url: None,
            tokens_per_hour: None,
        };
        Self { parts, state_dir: None }
    }

    /// Keeps the report, the history and the teams in this folder. A reload does not change it.
    pub fn state_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.state_dir = Some(dir.into());
        self
    }

    /// Serves this error log.
    pub fn errors(mut self, errors: ErrorStore) -> Self {
        self.parts.errors = Some(errors);
        self
    }

    /// Replaces the built-in playbooks.
    pub fn playbooks(mut self, playbooks: Playbooks) -> Self {
        self.parts.playbooks = playbooks;
        self
    }

    /// Takes beats and traces for these teams. The manager must be a source of the engine. The
    /// daemon ticks one that is [`host_driven`](health_monitor::TeamManagerBuilder::host_driven).
    pub fn teams(mut self, teams: TeamManager) -> Self {
        self.parts.teams = Some(teams);
        self
    }

    /// Takes pings for these jobs, and checks each as it changes. They must be a source of the engine.
    pub fn jobs(mut self, jobs: Jobs) -> Self {
        self.parts.jobs = Some(jobs);
        self
    }

    /// Feeds results to this alerter, and has it retry what it could not deliver.
    pub fn alerter(mut self, alerter: Alerter) -> Self {
        self.parts.alerter = Some(alerter);
        self
    }

    /// Hands each round to `step`, in place of [`Alerter::observe`]. The suspects that it returns
    /// get a second try.
    pub fn alert_step<F>(mut self, step: impl Fn(Round) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Dispatch> + Send + 'static,
    {
        self.parts.alert_step = Some(Arc::new(move |round| Box::pin(step(round))));
        self
    }

    /// Sets what "Fix issues" calls. It returns a sentence for each change that it made.
    pub fn fixer<F>(mut self, fix: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<Vec<String>>> + Send + 'static,
    {
        self.parts.fixer = Some(Arc::new(move || Box::pin(fix())));
        self
    }

    /// Lets the dashboard show the edits that would fix a client's config.
    #[doc(hidden)]
    pub fn edit_finder(mut self, finder: impl EditFinder) -> Self {
        self.parts.edit_finder = Some(Arc::new(finder));
        self
    }

    /// Awaits `prepare` before each round that somebody asks for, say to
    /// [reload](Daemon::reload) settings that have changed.
    pub fn before_forced_round<F>(mut self, prepare: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.parts.before_forced_round = Some(Arc::new(move || Box::pin(prepare())));
        self
    }

    /// Sets who may call. By default: anyone who addresses loopback, but no other site's page.
    pub fn access(mut self, access: Access) -> Self {
        access.teach(self.parts.engine.context().redactor());
        self.parts.access = access;
        self
    }

    /// Sets the time between rounds of all checks. The default is five minutes.
    pub fn interval(mut self, interval: Duration) -> Self {
        self.parts.interval = interval;
        self
    }

    /// Names the host's settings page, which the dashboard opens for issues that it cannot fix.
    pub fn settings_url(mut self, url: impl Into<String>) -> Self {
        self.parts.settings_url = Some(url.into());
        self
    }

    /// Requests this URL after each periodic round, for a service that alerts when that stops.
    pub fn ping_url(mut self, url: impl Into<String>) -> Self {
        let url = url.into();
        self.parts.engine.context().redactor().learn(&url);
        self.parts.ping_url = Some(url);
        self
    }

    /// Makes a warning of a member whose traces show more tokens than this in one hour.
    pub fn tokens_per_hour(mut self, limit: u64) -> Self {
        self.parts.tokens_per_hour = Some(limit);
        self
    }

    /// Reads the saved history and teams. Nothing runs before the first [`Daemon::tick`].
    pub fn build(self) -> Daemon {
        Daemon::new(self)
    }
}

impl fmt::Debug for DaemonBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DaemonBuilder").field("state_dir", &self.state_dir).finish_non_exhaustive()
    }
}
