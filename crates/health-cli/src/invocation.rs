//! What every command starts from: the environment, the global flags and the settings.

use std::path::PathBuf;

use agent_health::{AgentHealth, AgentHealthBuilder, App, Environment, Home};

use crate::settings::{Settings, SettingsError};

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
    pub(crate) env: Environment,
    pub(crate) global: GlobalArgs,
}

impl Invocation {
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

    /// A builder that has the settings, and the global flags on top of them.
    pub(crate) fn builder(&self, settings: &Settings) -> AgentHealthBuilder {
        let builder = settings.apply(AgentHealth::builder(self.env.clone()), &self.env);
        match &self.global.app_dir {
            Some(dir) => builder.app(App::at(self.env.resolve(dir))),
            None => builder,
        }
    }

    /// For a command that adds nothing of its own.
    pub(crate) fn health(&self) -> Result<AgentHealth, SettingsError> {
        Ok(self.builder(&self.settings()?).build())
    }
}
