//! What a check returns, and its conversion to a redacted result.

use std::{path::Path, time::Duration};

use chrono::{DateTime, Utc};
use serde_json::{Map, Value};

use crate::{
    Category, CheckInfo, CheckResult, Context, Diagnosis, Environment, Severity, Status, Success,
    result::{AlertHints, Deadline, Liveness, path_text},
    support::text,
};

const MAX_NAME_CHARS: usize = 200;
const MAX_MESSAGE_CHARS: usize = 1_000;
const MAX_DETAIL_CHARS: usize = 4_000;
const MAX_PARTS: usize = 1_000;
const MAX_MEMBERS: usize = 100;

/// What a check returns. The engine converts it to a [`CheckResult`].
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Outcome {
    status: Status,
    message: String,
    fix_hint: String,
    details: Map<String, Value>,
    diagnosis: Option<Diagnosis>,
    until_success: Option<Success>,
    success: Option<Success>,
    headline: Option<String>,
    confirmed: bool,
    drifting: bool,
    members: Vec<String>,
    is_root: bool,
    subject: Option<String>,
    clears_failure: bool,
    hints: AlertHints,
    deadline: Option<Box<Deadline>>,
    liveness: Option<Box<Liveness>>,
}

impl Outcome {
    /// An outcome with any status.
    pub fn new(status: impl Into<Status>, message: impl Into<String>) -> Self {
        Self {
            status: status.into(),
            message: message.into(),
            fix_hint: String::new(),
            details: Map::new(),
            diagnosis: None,
            until_success: None,
            success: None,
            headline: None,
            confirmed: false,
            drifting: false,
            members: Vec::new(),
            is_root: false,
            subject: None,
            clears_failure: false,
            hints: AlertHints::default(),
            deadline: None,
            liveness: None,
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

    /// The check could not be run, for this reason. An earlier failure of the check is kept.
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

    /// Adds the cause. Its fixes are the result's `fix_hint`, unless [`fix`](Self::fix) sets one.
    pub fn diagnosis(mut self, diagnosis: Diagnosis) -> Self {
        self.diagnosis = Some(diagnosis);
        self
    }

    /// Marks a failure that is not over just because the errors stop, such as a rejected key. It
    /// counts as recovered only after a pass that [`saw`](Self::saw) this kind of success.
    pub fn until_success(mut self, success: Success) -> Self {
        self.until_success = Some(success);
        self
    }

    /// Records what kind of success the check observed.
    pub fn saw(mut self, success: Success) -> Self {
        self.success = Some(success);
        self
    }

    /// Sets the line that an alert about this failure opens with.
    pub fn headline(mut self, headline: impl Into<String>) -> Self {
        self.headline = Some(headline.into());
        self
    }

    /// Marks a failure that cannot be transient, so that it is alerted on its first occurrence.
    pub fn confirmed(mut self) -> Self {
        self.confirmed = true;
        self
    }

    /// Marks a message whose numbers change from run to run. While only the numbers change, the
    /// prompt keeps the first wording, so that prompt caching keeps working.
    pub fn drifting(mut self) -> Self {
        self.drifting = true;
        self
    }

    /// Marks a failure whose cause is known, so that no other check's failure is blamed for it.
    pub fn root_cause(mut self) -> Self {
        self.is_root = true;
        self
    }

    /// Limits a failure to these team members, so that it is not blamed for failures of others.
    #[doc(hidden)]
    pub fn members(mut self, members: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.members = members.into_iter().take(MAX_MEMBERS).map(Into::into).collect();
        self
    }

    /// Marks a skip or a pass that makes an earlier failure irrelevant without fixing it, as when a
    /// server is disabled or a dead member is removed. The failure's alert is closed.
    pub fn clears_failure(mut self) -> Self {
        self.clears_failure = true;
        self
    }

    /// Says what was checked, where that can differ between observers, as the primary provider
    /// does. One observer's pass does not hide another's failure of a different subject.
    pub fn subject(mut self, subject: impl Into<String>) -> Self {
        self.subject = Some(subject.into());
        self
    }

    /// Names the parts that fail, such as team members. While the check keeps failing, another
    /// alert is sent when a new part fails or one gets worse.
    pub fn failing_parts(mut self, parts: impl IntoIterator<Item = (String, Severity)>) -> Self {
        self.hints.parts = parts.into_iter().take(MAX_PARTS).collect();
        self
    }

    /// Makes a daemon delay this result's alert until no similar alert has arrived for this long,
    /// so that simultaneous failures are sent as one message.
    pub fn group_wait(mut self, wait: Duration) -> Self {
        self.hints.group_wait = wait;
        self
    }

    /// Makes the result store report this failure from `time` on, unless a newer result arrives.
    /// This lets a command that runs no checks still see that something is overdue.
    #[doc(hidden)]
    pub fn fails_at(
        mut self,
        time: DateTime<Utc>,
        severity: Severity,
        message: &str,
        fix: &str,
    ) -> Self {
        let (message, fix_hint) = (message.into(), fix.into());
        self.deadline = Some(Box::new(Deadline { time, severity, message, fix_hint }));
        self
    }

    /// Makes the result store report this failure once one of these lock files is left behind with
    /// no process holding it. This lets a command that runs no checks see that a process was killed.
    #[doc(hidden)]
    pub fn fails_if_abandoned(
        mut self,
        locks: &[impl AsRef<Path>],
        severity: Severity,
        message: &str,
        fix: &str,
    ) -> Self {
        self.liveness = (!locks.is_empty()).then(|| {
            let locks = locks.iter().map(path_text).collect();
            Box::new(Liveness { locks, severity, message: message.into(), fix_hint: fix.into() })
        });
        self
    }

    /// Marks an outcome that was read from a shared record, so observers cannot disagree about it.
    #[doc(hidden)]
    pub fn recorded(mut self) -> Self {
        self.hints.is_recorded = true;
        self
    }

    pub(crate) fn status(&self) -> Status {
        self.status
    }

    /// Converts to a result outside a run. Only for our own text, since no secrets are known here.
    pub(crate) fn into_own(self, info: &CheckInfo, timestamp: DateTime<Utc>) -> CheckResult {
        CheckResult { timestamp, ..self.into_result(info, &Context::new(Environment::new("/"))) }
    }

    /// Converts to the result of the check `info`: adds a timestamp, redacts and truncates.
    pub fn into_result(mut self, info: &CheckInfo, cx: &Context) -> CheckResult {
        let line = |raw: &str, max| text::safe_line(raw, max, &cx.redactor);
        cx.redactor.redact_object(&mut self.details);
        self.details.values_mut().for_each(bound_strings);
        let message = line(&self.message, MAX_MESSAGE_CHARS);
        if let Some(diagnosis) = self.diagnosis.as_ref().filter(|_| self.fix_hint.is_empty()) {
            self.fix_hint = diagnosis.fix_hint();
        }
        self.hints.parts.iter_mut().for_each(|(part, _)| *part = line(part, MAX_NAME_CHARS));
        if let Some(Deadline { message, fix_hint, .. }) = self.deadline.as_deref_mut() {
            [message, fix_hint].into_iter().for_each(|text| *text = line(text, MAX_MESSAGE_CHARS));
        }
        if let Some(Liveness { message, fix_hint, .. }) = self.liveness.as_deref_mut() {
            [message, fix_hint].into_iter().for_each(|text| *text = line(text, MAX_MESSAGE_CHARS));
        }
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
            diagnosis: self.diagnosis.map(|diagnosis| diagnosis.cleaned(&cx.redactor)),
            until_success: self.until_success,
            success: self.success,
            caused_by: None,
            headline: self.headline.map(|headline| line(&headline, MAX_NAME_CHARS)),
            confirmed: self.confirmed,
            members: self.members.iter().map(|member| line(member, MAX_NAME_CHARS)).collect(),
            is_root: self.is_root,
            project: info.project.clone(),
            muted: false,
            found_by: None,
            subject: self.subject.map(|subject| line(&subject, MAX_NAME_CHARS)),
            clears_failure: self.clears_failure,
            hints: self.hints,
            deadline: self.deadline,
            liveness: self.liveness,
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
