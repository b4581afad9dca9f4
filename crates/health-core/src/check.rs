//! The trait that everything with a health implements.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use serde_json::{Map, Value};
use tokio::sync::{Mutex, oneshot};

use crate::{
    Category, CheckResult, Clock, Environment, Redactor, Severity, Status, SystemClock,
    support::text,
};

const MAX_NAME_CHARS: usize = 200;
const MAX_MESSAGE_CHARS: usize = 1_000;
const MAX_DETAIL_CHARS: usize = 4_000;

/// Any error that a check, a sink or a handler may return.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Something that has a health. For one that needs no `await`, see [`sync_check`].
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
    pub(crate) attended: bool,
}

impl Context {
    /// A context for running a check by hand, outside an engine.
    pub fn new(env: Environment) -> Self {
        let redactor = Redactor::for_environment(&env);
        Self { env, clock: Arc::new(SystemClock), redactor, attended: true }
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

    /// Whether a person asked for this run, as opposed to a timer or an agent.
    pub fn is_attended(&self) -> bool {
        self.attended
    }
}

/// What a check says. The engine makes a [`CheckResult`] of it.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Outcome {
    status: Status,
    message: String,
    fix_hint: String,
    details: Map<String, Value>,
    headline: Option<String>,
    confirmed: bool,
    drifting: bool,
}

impl Outcome {
    /// Any verdict, with what was seen.
    pub fn new(status: impl Into<Status>, message: impl Into<String>) -> Self {
        Self {
            status: status.into(),
            message: message.into(),
            fix_hint: String::new(),
            details: Map::new(),
            headline: None,
            confirmed: false,
            drifting: false,
        }
    }

    /// Verified to work.
    pub fn ok(message: impl Into<String>) -> Self {
        Self::new(Status::Ok, message)
    }

    /// Works, but needs attention.
    pub fn warning(message: impl Into<String>) -> Self {
        Self::new(Status::Warning, message)
    }

    /// Broken.
    pub fn critical(message: impl Into<String>) -> Self {
        Self::new(Status::Critical, message)
    }

    /// Could not be verified, for this reason.
    pub fn skipped(reason: impl Into<String>) -> Self {
        Self::new(Status::Skipped, reason)
    }

    /// Adds what to do about it.
    pub fn fix(mut self, hint: impl Into<String>) -> Self {
        self.fix_hint = hint.into();
        self
    }

    /// Adds a fact for programs. Times and counters belong here, since the prompt omits details.
    pub fn detail(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.details.insert(key.into(), value.into());
        self
    }

    /// Sets the line that an alert about this failure opens with.
    pub fn headline(mut self, headline: impl Into<String>) -> Self {
        self.headline = Some(headline.into());
        self
    }

    /// Marks a failure that cannot be a passing blip, so that it is alerted at first sight.
    pub fn confirmed(mut self) -> Self {
        self.confirmed = true;
        self
    }

    /// Marks a message whose figures move from run to run. While nothing else in it changes, the
    /// prompt keeps the first wording, and a cached prompt stays cached.
    pub fn drifting(mut self) -> Self {
        self.drifting = true;
        self
    }

    /// Stamps, redacts and bounds this as the result of the check `info`.
    pub fn into_result(mut self, info: &CheckInfo, cx: &Context) -> CheckResult {
        // Redact last but one: flattening can join a secret that an escape code had split, and
        // cutting can leave half of one that no pattern knows.
        let line = |raw: &str, max| {
            let flat = text::one_line(&cx.redactor.redact(raw));
            text::truncate(&cx.redactor.redact(&flat), max).into_owned()
        };
        cx.redactor.redact_object(&mut self.details);
        self.details.values_mut().for_each(bound_strings);
        let message = line(&self.message, MAX_MESSAGE_CHARS);
        CheckResult {
            check_id: text::truncate(&text::one_line(&info.id), MAX_NAME_CHARS).into_owned(),
            name: line(&info.name, MAX_NAME_CHARS),
            category: Category::new(line(info.category.as_str(), MAX_NAME_CHARS)),
            status: self.status,
            first_message: (self.drifting && self.status.severity().is_some())
                .then(|| message.clone()),
            message,
            fix_hint: line(&self.fix_hint, MAX_MESSAGE_CHARS),
            timestamp: cx.now(),
            details: self.details,
            caused_by: None,
            headline: self.headline.map(|headline| line(&headline, MAX_NAME_CHARS)),
            confirmed: self.confirmed,
        }
    }
}

fn bound_strings(value: &mut Value) {
    match value {
        Value::String(s) => *s = text::truncate(&text::printable(s), MAX_DETAIL_CHARS).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(bound_strings),
        Value::Object(fields) => fields.values_mut().for_each(bound_strings),
        _ => {}
    }
}

/// Makes a check of a function that may block.
///
/// It runs on a thread of its own, so a hang neither stalls the runtime nor keeps the process from
/// ending. It never runs twice at a time, so a hang costs one thread and not one for each run.
pub fn sync_check<F>(info: CheckInfo, run: F) -> impl Check
where
    F: Fn(&Context) -> Outcome + Send + Sync + 'static,
{
    SyncCheck { info, run: Arc::new(Mutex::new(run)) }
}

struct SyncCheck<F> {
    info: CheckInfo,
    run: Arc<Mutex<F>>,
}

#[async_trait]
impl<F: Fn(&Context) -> Outcome + Send + Sync + 'static> Check for SyncCheck<F> {
    fn info(&self) -> CheckInfo {
        self.info.clone()
    }

    async fn run(&self, cx: &Context) -> Result<Outcome, BoxError> {
        let run = Arc::clone(&self.run).lock_owned().await;
        let (sender, receiver) = oneshot::channel();
        let cx = cx.clone();
        std::thread::Builder::new().name("health-check".into()).spawn(move || {
            // Nobody listens after a timeout.
            let _ = sender.send(catch_unwind(AssertUnwindSafe(|| run(&cx))));
        })?;
        Ok(receiver.await?.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}
