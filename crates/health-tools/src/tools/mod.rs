//! Answers a model's calls.

mod arguments;
mod checks;
mod error_log;
mod page;

use std::{fmt, sync::Arc};

use health_core::{Context, Engine, Report, Scope, async_trait};
use health_playbooks::Playbooks;
use health_store::ErrorStore;
use serde_json::Value;

use crate::Tool;
use arguments::Arguments;

/// What runs the checks for [`Tools`]. An [`Engine`] is one; a host that saves or shares its
/// reports wraps that in its own.
#[async_trait]
pub trait Checker: Send + Sync {
    /// Runs the checks in `scope` and returns their results.
    async fn run(&self, scope: Scope) -> Arc<Report>;

    /// The latest result of every check, whoever ran it.
    fn latest(&self) -> Arc<Report>;

    /// The clock and the redactor.
    fn context(&self) -> &Context;
}

#[async_trait]
impl Checker for Engine {
    async fn run(&self, scope: Scope) -> Arc<Report> {
        Self::run(self, scope).await
    }

    fn latest(&self) -> Arc<Report> {
        self.report()
    }

    fn context(&self) -> &Context {
        Self::context(self)
    }
}

/// What to hand back to the model.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer {
    /// Plain text of at most 9,000 characters.
    pub text: String,
    /// Whether the call itself failed. Finding the system unhealthy is no such failure.
    pub is_error: bool,
}

impl Answer {
    pub(crate) fn failure(why: &str) -> Self {
        let text = health_core::support::text::safe_line(why, 1_000, &health_core::Redactor::new());
        Self { text, is_error: true }
    }
}

/// Runs the agent's tools. Clones share one engine and one log.
#[derive(Clone)]
pub struct Tools {
    checker: Arc<dyn Checker>,
    errors: ErrorStore,
    playbooks: Playbooks,
}

impl Tools {
    /// Tools that run these checks and read this log. Nothing runs until a call.
    pub fn new(checker: impl Checker + 'static, errors: ErrorStore, playbooks: Playbooks) -> Self {
        Self { checker: Arc::new(checker), errors, playbooks }
    }

    /// Runs the tool called `name`. The arguments are an object, that object as JSON text, or null.
    /// An invalid call gets an answer that says how to fix it.
    pub async fn call(&self, name: &str, arguments: &Value) -> Answer {
        match self.text(name, arguments).await {
            Ok(text) => Answer { text, is_error: false },
            Err(why) => Answer::failure(&self.checker.context().redactor().redact(&why)),
        }
    }

    async fn text(&self, name: &str, arguments: &Value) -> Result<String, String> {
        let tool = Tool::named(name).ok_or_else(no_such_tool)?;
        let arguments = Arguments::new(arguments)?;
        match tool {
            Tool::HealthCheck => self.health_check(arguments.include_connectivity()?).await,
            Tool::ErrorLog => self.error_log(arguments.limit()?, arguments.search()?).await,
            Tool::ConfigDoctor => self.config_doctor(arguments.section()?).await,
        }
    }
}

pub(crate) fn no_such_tool() -> String {
    let names: Vec<_> = Tool::ALL.iter().map(|tool| tool.name()).collect();
    format!("There is no such tool; there are {}.", names.join(", "))
}

impl fmt::Debug for Tools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tools").field("errors", &self.errors.path()).finish_non_exhaustive()
    }
}
