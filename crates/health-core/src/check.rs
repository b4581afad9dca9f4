//! The trait that everything with a health implements.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use chrono::{DateTime, Utc};

use crate::{Category, Clock, Diagnoser, Environment, Outcome, Redactor, Severity, SystemClock};

/// Any error that a check, a sink or a handler may return.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Something that has a health. For one that needs no `await`, see
/// [`sync_check`](crate::sync_check).
#[async_trait]
pub trait Check: Send + Sync {
    /// The check's id, name and way of running.
    fn info(&self) -> CheckInfo;

    /// Looks, and says what it found. An error, a panic or a timeout becomes a failed result.
    /// At the timeout the future is dropped, so clean up in `Drop`.
    async fn run(&self, cx: &Context) -> Result<Outcome, BoxError>;
}

#[async_trait]
impl<C: Check + ?Sized> Check for Arc<C> {
    fn info(&self) -> CheckInfo {
        C::info(self)
    }

    async fn run(&self, cx: &Context) -> Result<Outcome, BoxError> {
        C::run(self, cx).await
    }
}

/// A set of checks whose members change, such as the servers in a config file.
#[async_trait]
pub trait CheckSource: Send + Sync {
    /// The category of its checks. A run of another category does not ask this source.
    fn category(&self) -> Category;

    /// The current checks. Asked at each run, offline ones too, so it must be quick and local.
    /// A check that is no longer listed leaves the report.
    async fn checks(&self, cx: &Context) -> Vec<Arc<dyn Check>>;
}

/// What a check is called and how it is run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckInfo {
    /// Stable and unique; scripts, playbooks and alerts know the check by it.
    pub id: String,
    /// For people.
    pub name: String,
    /// The check's group.
    pub category: Category,
    /// A second name that [`Scope::section`](crate::Scope::section) finds it by.
    pub section: Option<String>,
    /// Whether it is fast and uses no network, so that it can run at startup.
    pub startup: bool,
    /// How long it may take.
    pub timeout: Duration,
    /// What it fails as when it errs, panics or hangs.
    pub severity: Severity,
}

impl CheckInfo {
    /// A startup check that may take 5 s and fails as a warning.
    pub fn new(id: impl Into<String>, name: impl Into<String>, category: Category) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            category,
            section: None,
            startup: true,
            timeout: Duration::from_secs(5),
            severity: Severity::Warning,
        }
    }

    /// Marks a check that is slow or uses the network, which keeps it out of startup runs.
    #[must_use]
    pub fn connectivity(mut self) -> Self {
        self.startup = false;
        self
    }

    /// Sets how long the check may take.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sets what the check fails as when it errs, panics or hangs.
    #[must_use]
    pub fn severity(mut self, severity: Severity) -> Self {
        self.severity = severity;
        self
    }

    /// Puts the check in a section, beside its category.
    #[must_use]
    pub fn section(mut self, section: impl Into<String>) -> Self {
        self.section = Some(section.into());
        self
    }
}

/// What a check may know of the world.
#[derive(Clone, Debug)]
pub struct Context {
    pub(crate) env: Environment,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) redactor: Redactor,
    pub(crate) diagnoser: Option<Arc<dyn Diagnoser>>,
    pub(crate) attended: bool,
}

impl Context {
    /// A context for running a check by hand, outside an engine.
    pub fn new(env: Environment) -> Self {
        let redactor = Redactor::for_environment(&env);
        Self { env, clock: Arc::new(SystemClock), redactor, diagnoser: None, attended: true }
    }

    /// Variables, home and working folder.
    pub fn env(&self) -> &Environment {
        &self.env
    }

    /// The time.
    pub fn now(&self) -> DateTime<Utc> {
        self.clock.now()
    }

    /// The redactor that results pass through. Teach it each secret that the check reads.
    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// The diagnoser that the engine was given. `health_playbooks::diagnoser` falls back on the
    /// built-in playbooks.
    pub fn diagnoser(&self) -> Option<&dyn Diagnoser> {
        self.diagnoser.as_deref()
    }

    /// Whether a person asked for this run, as opposed to a timer or an agent.
    pub fn is_attended(&self) -> bool {
        self.attended
    }
}
