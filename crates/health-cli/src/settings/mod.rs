//! The settings file, one section to a module.

mod alerts;
mod app;
mod checks;
mod error;
mod file_check;
#[cfg(feature = "fleet")]
mod fleet;
mod jobs;
mod lists;
mod llm;
mod mcp;
mod monitor;
mod reactions;
mod recent_errors;
mod salvage;
mod server;
mod traces;
mod values;
mod variables;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use agent_health::{
    AgentHealthBuilder, Environment, ResultStore,
    monitor::{Rule, jobs::Jobs},
    traces::TrackerConfig,
};
use health_core::support::files;
use serde::Deserialize;

pub(crate) use error::SettingsError;
pub(crate) use file_check::SettingsFile;
pub(crate) use server::{Listen, TOKEN_VARIABLE};
pub(crate) use values::{Span, require_web_url};

const MAX_BYTES: u64 = 4 << 20;

#[cfg(feature = "fleet")]
macro_rules! fleet_template {
    () => {
        include_str!("template/fleet.toml")
    };
}
#[cfg(not(feature = "fleet"))]
macro_rules! fleet_template {
    () => {
        ""
    };
}

/// What `init` writes. Lines that start with `## ` are prose, and those with `# ` are settings.
pub(crate) const TEMPLATE: &str = concat!(
    include_str!("template/general.toml"),
    include_str!("template/mcp.toml"),
    include_str!("template/jobs.toml"),
    include_str!("template/recent_errors.toml"),
    include_str!("template/alerts.toml"),
    include_str!("template/monitor.toml"),
    include_str!("template/reactions.toml"),
    include_str!("template/traces.toml"),
    include_str!("template/server.toml"),
    fleet_template!(),
);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub(crate) interval: Option<Span>,
    pub(crate) health_check_on_startup: Option<bool>,
    results_ttl: Option<Span>,
    playbooks: Option<PathBuf>,
    llm_timeout: Option<Span>,
    fsync: bool,
    app: app::App,
    llm: Vec<llm::Llm>,
    pub(crate) monitor: monitor::Monitor,
    #[serde(deserialize_with = "reactions::within_limit")]
    reactions: Vec<reactions::Reaction>,
    #[serde(deserialize_with = "checks::with_unique_ids")]
    checks: Vec<checks::UserCheck>,
    pub(crate) mcp: mcp::Mcp,
    /// `None` in settings that were not read whole, which say nothing of what is declared.
    jobs: Option<jobs::Declared>,
    recent_errors: recent_errors::Section,
    alerts: alerts::Alerts,
    pub(crate) server: server::Server,
    pub(crate) traces: traces::Traces,
    #[cfg(feature = "fleet")]
    fleet: Option<fleet::Fleet>,
    #[serde(skip)]
    path: PathBuf,
    /// The strings of a file that did not load, in which to look for secrets.
    #[serde(skip)]
    unparsed_words: Vec<String>,
}

impl Settings {
    pub(crate) fn load(path: &Path, must_exist: bool) -> Result<Self, SettingsError> {
        use std::io::ErrorKind::{NotADirectory, NotFound};
        let text = match files::read_text(path, MAX_BYTES) {
            Ok(text) => text,
            Err(_) if !path.exists() && path.is_symlink() => {
                let source = std::io::Error::other("it is a link that leads nowhere");
                return Err(SettingsError::Read { path: path.into(), source });
            }
            Err(error) if !must_exist && matches!(error.kind(), NotFound | NotADirectory) => {
                String::new()
            }
            Err(source) => return Err(SettingsError::Read { path: path.into(), source }),
        };
        let settings: Self =
            toml::from_str(&text).map_err(|error| SettingsError::of_toml(path, &text, &error))?;
        let jobs = Some(settings.jobs.unwrap_or_default());
        Ok(Self { path: path.into(), jobs, ..settings })
    }

    /// All but the checks and jobs, which can be many. `None` if that much cannot be read.
    pub(crate) fn load_without_lists(path: &Path) -> Option<Self> {
        let text = lists::removed_from(&files::read_text(path, MAX_BYTES).ok()?);
        Some(Self { path: path.into(), ..toml::from_str(&text).ok()? })
    }

    /// The environment in which the paths of this file are resolved.
    pub(crate) fn paths(&self, env: &Environment) -> Environment {
        env.clone().with_cwd(self.path.parent().unwrap_or(&self.path))
    }

    /// Whether this host's alerts go through a fleet.
    pub(crate) fn is_in_fleet(&self) -> bool {
        #[cfg(feature = "fleet")]
        return self.fleet.is_some();
        #[cfg(not(feature = "fleet"))]
        false
    }

    pub(crate) fn results_ttl(&self) -> Duration {
        self.results_ttl.map_or(ResultStore::USUAL_TTL, |Span(ttl)| ttl)
    }

    pub(crate) fn declare_jobs(&self, jobs: Jobs) -> Jobs {
        self.jobs.iter().fold(jobs, |jobs, declared| jobs.declare(&self.path, declared.0.clone()))
    }

    pub(crate) fn reactions(&self, env: &Environment) -> Vec<Rule> {
        reactions::rules(&self.reactions, &self.paths(env))
    }

    pub(crate) fn tracker_config(&self) -> TrackerConfig {
        let config = TrackerConfig::new(self.monitor.0.clone());
        self.traces.tokens_per_hour().into_iter().fold(config, TrackerConfig::tokens_per_hour)
    }

    /// The categories of the user's own checks.
    pub(crate) fn categories(&self) -> impl Iterator<Item = &str> {
        self.checks.iter().map(checks::UserCheck::category)
    }

    pub(crate) fn apply(
        &self,
        mut builder: AgentHealthBuilder,
        env: &Environment,
    ) -> AgentHealthBuilder {
        let paths = self.paths(env);
        builder = self.app.apply(builder.fsync(self.fsync).results_ttl(self.results_ttl()), &paths);
        if let Some(path) = &self.playbooks {
            builder = builder.playbook_file(paths.resolve(path));
        }
        if let Some(Span(timeout)) = self.llm_timeout {
            builder = builder.provider_timeout(timeout);
        }
        builder =
            self.llm.iter().map(llm::Llm::provider).fold(builder, AgentHealthBuilder::provider);
        builder = builder.mcp(|servers| self.mcp.apply(servers, &paths));
        builder = builder.jobs(|jobs| self.declare_jobs(jobs));
        builder = self.recent_errors.apply(builder);
        builder = self.alerts.apply(builder, &paths);
        #[cfg(feature = "fleet")]
        if let Some(fleet) = &self.fleet {
            builder = fleet.apply(builder, &paths);
        }
        builder = self.server.teach(builder, env);
        builder = builder.secrets_in(self.unparsed_words.iter().map(String::as_str));
        self.checks.iter().fold(builder, |builder, check| check.apply(builder, &self.path, &paths))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_template_is_valid_as_written_and_with_every_setting_switched_on() {
        assert!(toml::from_str::<toml::Table>(TEMPLATE).unwrap().is_empty());
        let lines = TEMPLATE.lines().map(|line| line.strip_prefix("# ").unwrap_or(line));
        let settings: Settings = toml::from_str(&lines.collect::<Vec<_>>().join("\n")).unwrap();
        assert!(!settings.llm.is_empty() && !settings.checks.is_empty());
    }
}
