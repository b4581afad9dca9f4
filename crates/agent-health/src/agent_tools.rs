//! Builds the agent's tools from an [`AgentHealth`].

use std::{io, sync::Arc};

use health_core::{Context, Report, Scope, async_trait};
use health_tools::{Checker, Recorder, Tools};

use crate::AgentHealth;

impl AgentHealth {
    /// Returns the agent's tools. Their results are saved, so the next prompt includes them.
    pub fn tools(&self) -> Tools {
        Tools::new(Saving(self.clone()), self.errors.clone(), self.playbooks.clone())
    }

    /// Starts a recorder that writes to the error log, for a `tracing` layer and for panics.
    pub fn recorder(&self) -> io::Result<Recorder> {
        Recorder::start(self.errors.clone())
    }
}

struct Saving(AgentHealth);

#[async_trait]
impl Checker for Saving {
    async fn run(&self, scope: Scope) -> Arc<Report> {
        self.0.check(scope.this_project()).await
    }

    fn latest(&self) -> Arc<Report> {
        let cx = self.context();
        Arc::new(self.0.current().for_folder(cx.env().cwd()).hiding_known(cx.redactor()))
    }

    fn context(&self) -> &Context {
        self.0.engine.context()
    }
}
