//! What a check is given when it runs.

use std::sync::Arc;

use chrono::{DateTime, Utc};

use crate::{Clock, Diagnoser, Environment, Redactor, SystemClock};

/// What a check is given: the environment, a clock, a redactor and a diagnoser.
#[derive(Clone, Debug)]
pub struct Context {
    pub(crate) env: Environment,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) redactor: Redactor,
    pub(crate) diagnoser: Option<Arc<dyn Diagnoser>>,
    pub(crate) attended: bool,
    pub(crate) all_projects: bool,
}

impl Context {
    /// A context for running a check by hand, outside an engine.
    pub fn new(env: Environment) -> Self {
        let redactor = Redactor::for_environment(&env);
        Self {
            env,
            clock: Arc::new(SystemClock),
            redactor,
            diagnoser: None,
            attended: true,
            all_projects: false,
        }
    }

    /// Replaces the redactor, which by default knows the secrets of the environment.
    #[must_use]
    pub fn with_redactor(self, redactor: Redactor) -> Self {
        Self { redactor, ..self }
    }

    /// Variables, home and working folder.
    pub fn env(&self) -> &Environment {
        &self.env
    }

    /// The time.
    pub fn now(&self) -> DateTime<Utc> {
        self.clock.now()
    }

    /// The redactor for results. Pass each secret that the check reads to [`Redactor::learn`].
    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// The diagnoser that the engine was given. `health_playbooks::diagnoser` falls back on the
    /// built-in playbooks.
    pub fn diagnoser(&self) -> Option<&dyn Diagnoser> {
        self.diagnoser.as_deref()
    }

    /// Whether this run also covers the other recently used [`Projects`](crate::Projects).
    pub fn takes_all_projects(&self) -> bool {
        self.all_projects
    }

    /// Whether a person asked for this run, as opposed to a timer or an agent.
    pub fn is_attended(&self) -> bool {
        self.attended
    }
}
