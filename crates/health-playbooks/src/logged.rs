//! A logged error as input to the playbooks, and its diagnosis.

use std::borrow::Cow;

use health_core::{Exit, Origin, Severity, Success, alert::LOG_SOURCE, support::text::one_line};
use serde::{Serialize, Serializer, ser::SerializeStruct};
use serde_json::{Map, Value};

use crate::{Playbook, provider};

/// Facts in an error's context that are read together with its text.
const STATUS_KEYS: [&str; 3] = ["status", "status_code", "http_status"];
const WORD_KEYS: [&str; 5] = ["error", "error_type", "code", "event", "provider"];
const TOOL_KEYS: [&str; 2] = ["tool", "tool_name"];

/// The parts of a logged error that are used to diagnose it.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct LoggedError<'a> {
    message: &'a str,
    source: &'a str,
    traceback: &'a str,
    context: Option<&'a Map<String, Value>>,
}

impl<'a> LoggedError<'a> {
    /// An error of which only the message is known.
    pub fn new(message: &'a str) -> Self {
        Self { message, source: "", traceback: "", context: None }
    }

    /// Adds the part of the program that it came from.
    pub fn source(self, source: &'a str) -> Self {
        Self { source, ..self }
    }

    /// Adds its traceback.
    pub fn traceback(self, traceback: &'a str) -> Self {
        Self { traceback, ..self }
    }

    /// Adds its other facts.
    pub fn context(self, context: &'a Map<String, Value>) -> Self {
        Self { context: Some(context), ..self }
    }

    /// The texts to diagnose, the most complete first. Context fields are appended to each.
    pub(crate) fn texts(&self) -> Vec<String> {
        let statuses = self.facts(&STATUS_KEYS).map(|status| format!("status {status}").into());
        let facts: String = statuses
            .chain(self.facts(&WORD_KEYS))
            .map(|fact| format!("\n {}", one_line(&fact)))
            .collect();
        let message = format!("{}{facts}", self.message.trim_end());
        if self.traceback.trim().is_empty() {
            vec![message]
        } else if self.exit().is_some() {
            // The message of a crash only quotes its output.
            vec![self.traceback.into()]
        } else {
            vec![format!("{}{facts}", self.traceback.trim_end()), message]
        }
    }

    pub(crate) fn message(&self) -> &'a str {
        self.message
    }

    pub(crate) fn is_alert(&self) -> bool {
        self.source == LOG_SOURCE
    }

    pub(crate) fn origin(&self) -> Origin {
        let names_provider = |text: Cow<'_, str>| provider::is_named_in(&text);
        // A multi-line message may hold several errors, so each one's origin is judged separately.
        let message = Some(self.message).filter(|it| !it.contains('\n') && self.exit().is_none());
        let mut texts =
            message.into_iter().chain([self.source]).map(Cow::from).chain(self.facts(&WORD_KEYS));
        if self.facts(&TOOL_KEYS).next().is_some() || self.source_says(&["tool", "tools"]) {
            Origin::Tool
        } else if self.source_says(&["llm", "provider"]) || texts.any(names_provider) {
            Origin::Provider
        } else {
            Origin::Agent
        }
    }

    /// How the process ended, in an entry that its supervisor wrote.
    pub(crate) fn exit(&self) -> Option<Exit> {
        let is_ours = ["run:", "job:"].iter().any(|start| self.source.starts_with(start));
        let context = self.context.filter(|_| is_ours)?;
        let code = i32::try_from(context.get("exit_code")?.as_i64()?).ok()?;
        let is_hang = context.get("hung").is_some_and(|hung| hung == true);
        Some(if is_hang { Exit::Hung } else { Exit::from_shell(code) })
    }

    fn source_says(&self, words: &[&str]) -> bool {
        let mut parts = self.source.split(|c: char| !c.is_alphanumeric());
        parts.any(|part| words.iter().any(|word| part.eq_ignore_ascii_case(word)))
    }

    fn facts(&self, keys: &'static [&str]) -> impl Iterator<Item = Cow<'a, str>> {
        keys.iter().filter_map(|key| match self.context?.get(*key)? {
            Value::String(text) if !text.is_empty() => Some(text.into()),
            Value::Number(number) => Some(number.to_string().into()),
            _ => None,
        })
    }
}

/// The likely cause of a logged error. It serializes as `{"kind", "cause", "fix"}`.
///
/// It has the playbook's generic text. [`Playbooks::explain`](crate::Playbooks::explain) fills in
/// details from the error, such as a module's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnosis<'a> {
    /// The name of the playbook, such as `bad_key`.
    pub kind: &'a str,
    /// The cause, in one line.
    pub cause: &'a str,
    /// The full playbook.
    pub playbook: &'a Playbook,
    /// The severity that `recent_errors` reports for such errors. `None` if they are not reported,
    /// as with a tool's failure.
    pub severity: Option<Severity>,
    /// How many recent errors of this kind it takes to report them.
    pub after: usize,
    /// The success needed to count as recovered, if it is not enough that the errors stop.
    pub until_success: Option<Success>,
}

impl Diagnosis<'_> {
    /// The playbook's steps, in one line.
    pub fn fix(&self) -> String {
        one_line(&self.playbook.fix_steps.join(" "))
    }
}

impl Serialize for Diagnosis<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Diagnosis", 3)?;
        fields.serialize_field("kind", self.kind)?;
        fields.serialize_field("cause", self.cause)?;
        fields.serialize_field("fix", &self.fix())?;
        fields.end()
    }
}
