//! The [`Check`] trait, and the types that describe a check.

use std::{collections::HashSet, path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use chrono::{DateTime, Utc};

use crate::{
    Category, CheckResult, Clock, Diagnoser, Environment, Outcome, Redactor, Severity, SystemClock,
    result::{key, path_text},
};

/// Any error that a check, a sink or a handler may return.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A health check. For one that needs no `await`, see [`sync_check`](crate::sync_check).
#[async_trait]
pub trait Check: Send + Sync {
    /// The check's id, name and options.
    fn info(&self) -> CheckInfo;

    /// Runs the check. An error, a panic or a timeout becomes a failed result. On timeout the
    /// future is dropped, so clean up in `Drop`.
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

    /// The checks, and what was read to find them. A source whose checks are
    /// [defined in files](CheckInfo::defined_in) implements this too.
    async fn list(&self, cx: &Context) -> Listing {
        Listing::new(self.checks(cx).await)
    }
}

/// A source's checks, and the files that it read. The store uses the files to distinguish a check
/// that was removed from one that this run could not see.
#[must_use]
pub struct Listing {
    pub(crate) checks: Vec<Arc<dyn Check>>,
    pub(crate) files: Files,
}

#[derive(Debug, Default)]
pub(crate) struct Files {
    pub(crate) read: HashSet<String>,
    pub(crate) unreadable: HashSet<String>,
    pub(crate) projects: HashSet<String>,
    /// The keys of checks that exist but that this process cannot run.
    pub(crate) unseen: HashSet<String>,
}

impl Listing {
    /// A listing of checks that belong to no file or project.
    pub fn new(checks: Vec<Arc<dyn Check>>) -> Self {
        Self { checks, files: Files::default() }
    }

    /// Adds files that were read completely. If a check was defined in one of them and is no longer
    /// listed, its result is removed for every observer.
    pub fn read(mut self, files: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        self.files.read.extend(files.into_iter().map(path_text));
        self
    }

    /// Adds files that exist but could not be read. The results of their checks are kept.
    pub fn unreadable(mut self, files: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        self.files.unreadable.extend(files.into_iter().map(path_text));
        self
    }

    /// Adds the projects that were searched. The results of other projects are kept.
    pub fn projects(mut self, folders: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        self.files.projects.extend(folders.into_iter().map(path_text));
        self
    }

    /// Adds checks that exist but that this process cannot run. Their results are kept.
    pub fn unseen(mut self, checks: impl IntoIterator<Item = CheckInfo>) -> Self {
        self.files.unseen.extend(checks.into_iter().map(|info| info.key()));
        self
    }

    /// The checks alone.
    pub fn into_checks(self) -> Vec<Arc<dyn Check>> {
        self.checks
    }
}

impl Files {
    pub(crate) fn extend(&mut self, other: Self) {
        self.read.extend(other.read);
        self.unreadable.extend(other.unreadable);
        self.projects.extend(other.projects);
        self.unseen.extend(other.unseen);
    }
}

/// What a check is called and how it is run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckInfo {
    /// Stable and unique; scripts, playbooks and alerts know the check by it.
    pub id: String,
    /// The display name.
    pub name: String,
    /// The check's category.
    pub category: Category,
    /// A second name that [`Scope::section`](crate::Scope::section) finds it by.
    pub section: Option<String>,
    /// Whether it is fast and uses no network, so that it can run at startup.
    pub startup: bool,
    /// How long it may take.
    pub timeout: Duration,
    /// The severity to report if the check returns an error, panics or times out.
    pub severity: Severity,
    pub(crate) project: Option<String>,
    pub(crate) file: Option<String>,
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
            project: None,
            file: None,
        }
    }

    /// Reconstructs the fields that a result also has.
    pub(crate) fn of(result: &CheckResult) -> Self {
        let info = Self::new(&result.check_id, &result.name, result.category.clone());
        Self { project: result.project.clone(), ..info }
    }

    /// The [key](CheckResult::key) of its results.
    pub fn key(&self) -> String {
        key(&self.id, self.project.as_deref())
    }

    /// Makes it a check of the project in this folder. Its id need be unique only there.
    #[must_use]
    pub fn project(mut self, folder: impl AsRef<Path>) -> Self {
        self.project = Some(path_text(folder));
        self
    }

    /// Names the file that defines it. See [`Listing::read`].
    #[must_use]
    pub fn defined_in(mut self, file: impl AsRef<Path>) -> Self {
        self.file = Some(path_text(file));
        self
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

    /// Sets the severity to report if the check returns an error, panics or times out.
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
