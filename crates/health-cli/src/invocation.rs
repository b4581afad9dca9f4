//! What every command starts from: the environment, the global flags and the settings.

use std::path::PathBuf;

use agent_health::{
    AgentHealth, AgentHealthBuilder, App, Context, Environment, Home, Report, ResultReader,
    ResultStore, StateError,
};
use anyhow::anyhow;
use chrono::{DateTime, Utc};
use health_setup::{Installation, SavedEnv};

use crate::settings::{Settings, SettingsError, SettingsFile};

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct GlobalArgs {
    /// The settings file [default: ~/.agent-health/config.toml]
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// The agent app's data folder, which then also holds the error log
    #[arg(long, global = true, value_name = "DIR")]
    pub(crate) app_dir: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

impl GlobalArgs {
    /// The flags that name a path, made absolute, for another run of this program.
    pub(crate) fn paths(&self, env: &Environment) -> impl Iterator<Item = (&'static str, PathBuf)> {
        let flags = [("--config", &self.config), ("--app-dir", &self.app_dir)];
        flags.into_iter().filter_map(|(flag, path)| Some((flag, env.resolve(path.as_ref()?))))
    }
}

#[derive(Clone)]
pub(crate) struct Invocation {
    /// The process's own variables, and beneath them the saved ones.
    pub(crate) env: Environment,
    /// The process's own alone.
    pub(crate) real: Environment,
    pub(crate) saved: SavedEnv,
    pub(crate) global: GlobalArgs,
}

impl Invocation {
    pub(crate) fn new(real: Environment, global: GlobalArgs) -> Self {
        let real = health_setup::without_own_cache(real, || std::env::current_exe().ok());
        let saved = SavedEnv::in_dir(Home::locate(&real).dir());
        Self { env: saved.beneath(&real), real, saved, global }
    }

    /// The same, with the variables as they are saved now.
    pub(crate) fn reread(&self) -> Self {
        Self::new(self.real.clone(), self.global.clone())
    }

    /// The same, as if this shell had not set these variables.
    pub(crate) fn without<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Self {
        let unset = |real: Environment, name| real.with_var(name, "");
        Self::new(names.into_iter().fold(self.real.clone(), unset), self.global.clone())
    }

    /// How a client or a scheduler is to start this program.
    pub(crate) fn installation(&self) -> anyhow::Result<Installation> {
        let (own, home, flags) =
            (std::env::current_exe()?, self.home(), self.global.paths(&self.env));
        Ok(Installation::new(self.env.clone(), &own, (home.dir(), home.state_dir()), flags)?)
    }

    pub(crate) fn home(&self) -> Home {
        Home::locate(&self.env)
    }

    pub(crate) fn settings_path(&self) -> PathBuf {
        let chosen = self.global.config.as_ref().map(|path| self.env.resolve(path));
        chosen.unwrap_or_else(|| self.home().dir().join("config.toml"))
    }

    /// Reads the settings. Only a file that was named must be there.
    pub(crate) fn settings(&self) -> Result<Settings, SettingsError> {
        Settings::load(&self.settings_path(), self.global.config.is_some())
    }

    /// The home's results. Without settings, they last as long as their last writer said.
    pub(crate) fn results(&self, settings: Option<&Settings>) -> ResultStore {
        settings
            .map(Settings::results_ttl)
            .into_iter()
            .fold(self.home().results(), ResultStore::ttl)
    }

    /// What is known now, without running a check.
    pub(crate) fn current(&self) -> anyhow::Result<Report> {
        self.read(ResultReader::report)
    }

    /// The issues of that report alone, which are quicker to read.
    pub(crate) fn current_issues(&self) -> anyhow::Result<Report> {
        self.read(|reader, now| Ok(reader.issues(now)?.report))
    }

    fn read(
        &self,
        read: impl FnOnce(&ResultReader, DateTime<Utc>) -> Result<Report, StateError>,
    ) -> anyhow::Result<Report> {
        let (settings, cx) = (self.settings(), Context::new(self.env.clone()));
        let reader = ResultReader::in_dir(self.home().state_dir());
        let reader = settings.iter().map(Settings::results_ttl).fold(reader, ResultReader::ttl);
        let report = match read(&reader, cx.now()) {
            Ok(report) => report.hiding_known(cx.redactor()),
            Err(error @ StateError::Read { .. }) => return Err(error.into()),
            Err(error) => return Err(anyhow!("{error}. To replace it, run: agent-health doctor")),
        };
        let unknown = settings.err().map(|error| error.to_result(&cx));
        let is_saved = |id: &str| report.get(id).is_some_and(|result| result.is_issue());
        let unknown = unknown.filter(|result| !is_saved(&result.check_id));
        Ok(report.with(unknown))
    }

    /// The name under which `command` submits results. It holds all that decides which checks the
    /// run has, beside its folder and its variables.
    pub(crate) fn observer<'a>(
        &'a self,
        command: &str,
        files: impl IntoIterator<Item = &'a PathBuf>,
    ) -> String {
        let named = self.global.app_dir.iter().chain(files).map(|path| self.env.resolve(path));
        let paths = [self.settings_path()].into_iter().chain(named);
        paths.fold(command.into(), |name, path| format!("{name} {}", path.display()))
    }

    /// A builder that has the settings, and the global flags on top of them.
    pub(crate) fn builder(&self, settings: &Settings) -> AgentHealthBuilder {
        self.builder_of(settings, self.settings_file())
    }

    pub(crate) fn settings_file(&self) -> SettingsFile {
        SettingsFile::new(&self.settings_path(), self.home().results())
    }

    /// The same, for a process that may later find `file` to be invalid.
    pub(crate) fn builder_of(&self, settings: &Settings, file: SettingsFile) -> AgentHealthBuilder {
        let builder = AgentHealth::builder(self.env.clone()).observer(self.observer("tools", []));
        let builder = settings.apply(builder, &self.env).source(file);
        let builder =
            builder.saved_variables(self.saved.path().into(), self.saved.in_use(&self.env));
        let builder =
            self.saved.fault_check(&self.env).into_iter().fold(builder, AgentHealthBuilder::check);
        let builder = health_setup::home_check(&self.env)
            .into_iter()
            .fold(builder, AgentHealthBuilder::check);
        match &self.global.app_dir {
            Some(dir) => builder.app(App::at(self.env.resolve(dir))),
            None => builder,
        }
    }

    /// Builds the checks from the settings and the global flags alone.
    pub(crate) fn health(&self) -> Result<AgentHealth, SettingsError> {
        Ok(self.builder(&self.settings()?).build())
    }
}
