//! Wires the crates together.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use health_core::{
    App, Check, CheckSource, Clock, Context, Engine, EngineBuilder, Environment, Provider,
    Redactor, ResultStore, Setup, SystemClock,
    alert::{Alerter, AlerterBuilder},
};
use health_playbooks::Playbooks;
use health_store::ErrorStore;
#[cfg(feature = "tools")]
use health_tools::RecentErrors;

use crate::{
    AgentHealth, Home, causes,
    own_findings::{Fault, OwnFindings},
};

impl AgentHealth {
    /// A builder that discovers what to check from `env`: an app in its default folder, or API keys
    /// in its variables.
    pub fn builder(env: Environment) -> AgentHealthBuilder {
        AgentHealthBuilder::new(env)
    }
}

/// Builds an [`AgentHealth`].
#[must_use]
pub struct AgentHealthBuilder {
    env: Environment,
    home: Home,
    clock: Arc<dyn Clock>,
    redactor: Redactor,
    engine: EngineBuilder,
    setup: Setup,
    checks: Vec<Arc<dyn Check>>,
    python: Option<PathBuf>,
    #[cfg(feature = "monitor")]
    jobs: health_monitor::jobs::Jobs,
    playbook_file: Option<PathBuf>,
    fsync: bool,
    results_ttl: Option<Duration>,
    results: Option<ResultStore>,
    alerts: Vec<Box<dyn FnOnce(AlerterBuilder) -> AlerterBuilder + Send>>,
    #[cfg(feature = "llm")]
    provider_timeout: Option<Duration>,
    #[cfg(feature = "llm")]
    saved_variables: Option<(PathBuf, Vec<String>)>,
    #[cfg(feature = "llm")]
    inference: bool,
    /// Clients' own keys are checked only if no provider was added.
    #[cfg(feature = "llm")]
    has_added_provider: bool,
    #[cfg(feature = "mcp")]
    mcp: health_mcp::McpServers,
    #[cfg(feature = "api")]
    teams: Option<health_monitor::TeamManager>,
    #[cfg(feature = "fleet")]
    fleet: Option<crate::fleet_host::FleetHost>,
    #[cfg(feature = "tools")]
    recent_errors: Vec<Box<dyn FnOnce(RecentErrors) -> RecentErrors + Send>>,
}

impl AgentHealthBuilder {
    pub(crate) fn new(env: Environment) -> Self {
        Self {
            home: Home::locate(&env),
            clock: Arc::new(SystemClock),
            redactor: Redactor::for_environment(&env),
            engine: Engine::builder(env.clone()).observer("host"),
            setup: Setup::new(),
            checks: Vec::new(),
            python: None,
            #[cfg(feature = "monitor")]
            jobs: health_monitor::jobs::Jobs::in_dir(""),
            playbook_file: None,
            fsync: false,
            results_ttl: None,
            results: None,
            alerts: Vec::new(),
            #[cfg(feature = "llm")]
            provider_timeout: None,
            #[cfg(feature = "llm")]
            saved_variables: None,
            #[cfg(feature = "llm")]
            inference: false,
            #[cfg(feature = "llm")]
            has_added_provider: false,
            #[cfg(feature = "mcp")]
            mcp: health_mcp::McpServers::new(),
            #[cfg(feature = "api")]
            teams: None,
            #[cfg(feature = "fleet")]
            fleet: None,
            #[cfg(feature = "tools")]
            recent_errors: Vec::new(),
            env,
        }
    }

    /// Sets where state and the error log are kept, in place of [`Home::locate`].
    pub fn home(self, home: Home) -> Self {
        Self { home, ..self }
    }

    /// Replaces the system's clock.
    pub fn clock(self, clock: impl Clock + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Names this program among those that share the home folder. A run removes only results that
    /// were submitted under its own name, so programs with different checks or variables need
    /// different names.
    pub fn observer(self, name: impl Into<String>) -> Self {
        Self { engine: self.engine.observer(name), ..self }
    }

    /// Sets how long a result stays valid. The default is the value that the last process to save
    /// results used, or else two days.
    pub fn results_ttl(self, ttl: Duration) -> Self {
        Self { results_ttl: Some(ttl), ..self }
    }

    /// Sets the app to check, in place of [`App::find`]. The error log then lies in the app's
    /// folder, shared with it.
    pub fn app(self, app: App) -> Self {
        Self { setup: self.setup.with_app(app), ..self }
    }

    /// Sets where results go, in place of [`Home::results`]. With [`ResultStore::in_memory`], no
    /// other process sees them.
    pub fn results(self, store: ResultStore) -> Self {
        Self { results: Some(store), ..self }
    }

    /// Names the interpreter of the app, whether that was set or found.
    pub fn python(self, interpreter: impl Into<PathBuf>) -> Self {
        Self { python: Some(interpreter.into()), ..self }
    }

    /// Adds a provider. The first is the primary.
    pub fn provider(self, provider: Provider) -> Self {
        Self {
            setup: self.setup.with_provider(provider),
            #[cfg(feature = "llm")]
            has_added_provider: true,
            ..self
        }
    }

    /// Sets how long each provider may take to answer. The default is 5 s.
    #[cfg(feature = "llm")]
    pub fn provider_timeout(self, timeout: Duration) -> Self {
        Self { provider_timeout: Some(timeout), ..self }
    }

    /// Says which variables have the value that is saved in `file`, so that a fix can name it.
    #[cfg(feature = "llm")]
    #[doc(hidden)]
    pub fn saved_variables(self, file: PathBuf, names: Vec<String>) -> Self {
        Self { saved_variables: Some((file, names)), ..self }
    }

    /// Also sends each provider a request of about one token at every run. The request is billed,
    /// so it detects exhausted credit.
    #[cfg(feature = "llm")]
    pub fn inference(self, inference: bool) -> Self {
        Self { inference, ..self }
    }

    /// Sets the teams that the daemon watches, in place of a manager with the default thresholds.
    #[cfg(feature = "api")]
    pub fn teams(self, teams: health_monitor::TeamManager) -> Self {
        Self { teams: Some(teams), ..self }
    }

    /// Declares scheduled jobs, as in `.jobs(|jobs| jobs.declare(file, plans))`. Their runs are kept
    /// in the home.
    #[cfg(feature = "monitor")]
    pub fn jobs(
        self,
        set_up: impl FnOnce(health_monitor::jobs::Jobs) -> health_monitor::jobs::Jobs,
    ) -> Self {
        Self { jobs: set_up(self.jobs), ..self }
    }

    /// Sets where MCP servers are looked for and what is expected of them, as in
    /// `.mcp(|servers| servers.discover(false))`. Their state is kept in the home.
    #[cfg(feature = "mcp")]
    pub fn mcp(
        self,
        set_up: impl FnOnce(health_mcp::McpServers) -> health_mcp::McpServers,
    ) -> Self {
        Self { mcp: set_up(self.mcp), ..self }
    }

    /// Sets which logged errors are an issue, as in `.recent_errors(|it| it.ignore("refused"))`.
    #[cfg(feature = "tools")]
    pub fn recent_errors(
        mut self,
        set_up: impl FnOnce(RecentErrors) -> RecentErrors + Send + 'static,
    ) -> Self {
        self.recent_errors.push(Box::new(set_up));
        self
    }

    /// Declares that while the check `cause` is critical, a failure of `effect` is probably due to
    /// it. A trailing `*` matches any id with that prefix.
    pub fn cause(self, cause: impl Into<String>, effect: impl Into<String>) -> Self {
        Self { engine: self.engine.cause(cause, effect), ..self }
    }

    /// Makes this host part of a fleet. This adds the check `fleet_connection`. Reporting starts
    /// when [`AgentHealth::join_fleet`] is called.
    #[cfg(feature = "fleet")]
    pub fn fleet(self, config: health_fleet::FleetConfig) -> Self {
        config.teach(&self.redactor);
        Self { fleet: Some(crate::fleet_host::FleetHost::new(config)), ..self }
    }

    /// Adds a custom check.
    pub fn check(mut self, check: impl Check + 'static) -> Self {
        self.checks.push(Arc::new(check));
        self
    }

    /// Adds a set of checks whose members change.
    pub fn source(self, source: impl CheckSource + 'static) -> Self {
        Self { engine: self.engine.source(source), ..self }
    }

    /// Sets when to alert and adds channels, as in `.alerts(|alerts| alerts.channel(slack))`.
    pub fn alerts(
        mut self,
        set_up: impl FnOnce(AlerterBuilder) -> AlerterBuilder + Send + 'static,
    ) -> Self {
        self.alerts.push(Box::new(set_up));
        self
    }

    /// Keeps this value out of every result, error entry and alert.
    pub fn secret(self, value: &str) -> Self {
        self.redactor.learn(value);
        self
    }

    /// Redacts the secrets found in a command line or a URL, as [`secret`](Self::secret) does.
    pub fn secrets_in<'a>(self, words: impl IntoIterator<Item = &'a str>) -> Self {
        self.redactor.learn_arguments(words);
        self
    }

    /// Adds the playbooks in this file, in place of the home's `playbooks.toml`.
    pub fn playbook_file(self, path: impl Into<PathBuf>) -> Self {
        Self { playbook_file: Some(path.into()), ..self }
    }

    /// Makes each logged error outlast a power cut, at the cost of a disk flush.
    pub fn fsync(self, fsync: bool) -> Self {
        Self { fsync, ..self }
    }

    /// Builds only the error log, with redaction set up. This is faster than
    /// [`build`](Self::build).
    #[doc(hidden)]
    pub fn error_log(mut self) -> ErrorStore {
        self.log_and_alerter().0
    }

    /// MCP configs hold secrets too. Reading them is slow, so it waits until there is text to
    /// store.
    fn redactor_for_the_log(&self) -> impl FnOnce() -> Redactor + Send + use<> {
        let cx = Context::new(self.env.clone()).with_redactor(self.redactor.clone());
        #[cfg(feature = "mcp")]
        let servers = self.mcp.clone().state_dir(self.home.state_dir());
        move || {
            #[cfg(feature = "mcp")]
            servers.teach(&cx);
            cx.redactor().clone()
        }
    }

    /// Also finds the app, and registers the secrets of the setup and the channels for redaction.
    fn log_and_alerter(&mut self) -> (ErrorStore, Alerter) {
        let redactor = self.redactor_for_the_log();
        let Self { env, home, clock, setup, .. } = self;

        // Write into the app's folder only if the user configured the app, not if we discovered it.
        let log_dir = setup.app().map_or(home.dir(), App::dir);
        let errors = ErrorStore::builder(log_dir.join("health/errors.jsonl"))
            .redactor_from(redactor)
            .clock(Arc::clone(clock))
            .fsync(self.fsync)
            .build();
        let redactor = &self.redactor;

        if let Some(app) = setup.app().cloned().or_else(|| App::find(env)) {
            *setup = setup.clone().with_app(self.python.iter().fold(app, App::with_python));
        }
        setup.teach(redactor, env);

        let alerter = Alerter::builder(env.clone(), home.state_dir())
            .clock(Arc::clone(clock))
            .redactor(redactor.clone())
            .error_sink(errors.clone());
        (errors, self.alerts.drain(..).fold(alerter, |it, set_up| set_up(it)).build())
    }

    /// Reads the saved report and the playbook file. It runs no check and writes nothing.
    pub fn build(mut self) -> AgentHealth {
        let (errors, alerter) = self.log_and_alerter();
        let Self { env, home, clock, redactor, mut engine, setup, .. } = self;

        engine = engine.checks(setup.checks(&env));
        #[cfg(feature = "llm")]
        for check in health_llm::checks(&setup, &env) {
            let timeout = self.provider_timeout.into_iter();
            let check = timeout.fold(check, health_llm::ProviderCheck::timeout);
            let saved = self.saved_variables.iter().cloned();
            let check =
                saved.fold(check, |check, (file, names)| check.saved_variables(file, names));
            engine = engine.check(check.inference(self.inference));
        }
        #[cfg(feature = "llm")]
        if !self.has_added_provider {
            let keys = health_llm::ClientKeys::new().inference(self.inference);
            let timeout = self.provider_timeout.into_iter();
            engine = engine.source(timeout.fold(keys, health_llm::ClientKeys::timeout));
        }
        engine = causes::teach(engine);

        #[cfg(feature = "mcp")]
        let mcp = self.mcp.state_dir(home.state_dir());
        #[cfg(feature = "mcp")]
        let engine = engine.source(mcp.clone());

        #[cfg(feature = "hooks")]
        let engine = engine.source(health_hooks::Logins::new());

        #[cfg(feature = "api")]
        let teams = self.teams.unwrap_or_else(|| {
            let teams = health_monitor::TeamManager::builder(Default::default());
            teams.clock(Arc::clone(&clock)).host_driven().build()
        });
        #[cfg(feature = "api")]
        let engine = engine.source(teams.clone());
        #[cfg(feature = "monitor")]
        let engine = engine.source(health_monitor::Registry::in_dir(home.state_dir()));
        #[cfg(feature = "fleet")]
        let engine = self.fleet.iter().fold(engine, |it, host| it.source(host.fleet.checks()));

        #[cfg(feature = "monitor")]
        let jobs = self.jobs.state_dir(home.state_dir());
        #[cfg(feature = "monitor")]
        let engine = engine.source(jobs.clone());

        let own = OwnFindings::new(errors.path());
        let playbooks = load_playbooks(self.playbook_file.as_deref(), &home, &own);
        #[cfg(feature = "tools")]
        let engine = {
            let recent = RecentErrors::new(errors.clone(), playbooks.clone());
            engine.source(self.recent_errors.into_iter().fold(recent, |it, set_up| set_up(it)))
        };
        let results = self.results.unwrap_or_else(|| home.results());
        let engine = engine
            .checks(self.checks)
            .source(own)
            .source(alerter.checks())
            .clock(clock)
            .diagnoser(playbooks.clone())
            .redactor(redactor)
            .error_sink(errors.clone())
            .results(self.results_ttl.into_iter().fold(results, ResultStore::ttl))
            .build();
        AgentHealth {
            engine,
            errors,
            alerter,
            playbooks,
            setup,
            home,
            #[cfg(feature = "mcp")]
            mcp,
            #[cfg(feature = "monitor")]
            jobs,
            #[cfg(feature = "api")]
            teams,
            #[cfg(feature = "fleet")]
            fleet: self.fleet,
        }
    }
}

/// Loads the user's playbooks. A broken file is reported as an issue, and checking continues.
fn load_playbooks(chosen: Option<&Path>, home: &Home, own: &OwnFindings) -> Playbooks {
    let usual = home.dir().join("playbooks.toml");
    let Some(path) = chosen.or(usual.symlink_metadata().is_ok().then_some(&usual)) else {
        return Playbooks::builtin();
    };
    Playbooks::builtin().with_file(path).unwrap_or_else(|error| {
        own.set(Fault::PlaybooksInvalid, Some(error.to_string()));
        Playbooks::builtin()
    })
}
