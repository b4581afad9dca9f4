//! `[app]`: the agent app whose folder is checked.

use std::path::PathBuf;

use agent_health::{AgentHealthBuilder, Environment};
use serde::Deserialize;

use super::values::program;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct App {
    dir: Option<PathBuf>,
    python: Option<String>,
}

impl App {
    pub(super) fn apply(
        &self,
        mut builder: AgentHealthBuilder,
        paths: &Environment,
    ) -> AgentHealthBuilder {
        if let Some(dir) = &self.dir {
            builder = builder.app(agent_health::App::at(paths.resolve(dir)));
        }
        if let Some(python) = &self.python {
            builder = builder.python(program(python, paths));
        }
        builder
    }
}
