//! A logged error as the playbooks see it, and what they make of it.

use std::{borrow::Cow, sync::LazyLock};

use health_core::{Severity, support::text::one_line};
use serde::{Serialize, Serializer, ser::SerializeStruct};
use serde_json::{Map, Value};

use crate::{Playbook, signs::Patterns};

/// Facts in an error's context that are read together with its text.
const STATUS_KEYS: [&str; 3] = ["status", "status_code", "http_status"];
const WORD_KEYS: [&str; 5] = ["error", "error_type", "code", "event", "provider"];
const TOOL_KEYS: [&str; 2] = ["tool", "tool_name"];

/// What only a call to a model leaves in an error: an SDK's name, an endpoint or a stock phrase.
static MODEL_CALL: LazyLock<Patterns> = LazyLock::new(|| {
    Patterns::deferred(
        [
            r"\b(anthropic|openai|openrouter|litellm|ollama|genai|generativelanguage|vllm|llm)\b",
            r"/(v1/(messages|responses)|chat/completions|api/(chat|generate))\b|generateContent",
            r"\bError code: \d{3} - |\bAPI Error: |\bAI_APICallError\b|\bGoogleGenerativeAI\b",
            r"\b(StopFailure|api_request_error)\b|\bmodel's API\b",
        ]
        .map(String::from)
        .into(),
    )
});

/// The parts of a logged error that tell its cause.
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

    /// The text that patterns are matched against.
    pub(crate) fn text(&self) -> String {
        let statuses = self.facts(&STATUS_KEYS).map(|status| format!("status {status}").into());
        let lines = without_frames(self.message).chain(without_frames(self.traceback));
        let lines = lines.map(Cow::from).chain(statuses).chain(self.facts(&WORD_KEYS));
        lines.collect::<Vec<_>>().join("\n")
    }

    /// Whether something that the agent ran or fetched failed, and not the agent.
    pub(crate) fn is_from_tool(&self) -> bool {
        self.facts(&TOOL_KEYS).next().is_some() || self.source_says(&["tool", "tools"])
    }

    pub(crate) fn is_from_model_call(&self, text: &str) -> bool {
        !self.is_from_tool()
            && (self.source_says(&["llm", "provider"])
                || MODEL_CALL.is_match(self.source)
                || MODEL_CALL.is_match(text))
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

/// The lines that are no stack frames. A frame's path, line number and quoted source say where the
/// program was, and often name errors that did not happen.
fn without_frames(text: &str) -> impl Iterator<Item = &str> {
    let mut python_frame = None;
    text.lines().filter_map(move |line| {
        // The bars frame the members of an exception group.
        let words = line.trim_start_matches([' ', '\t', '|']);
        let indent = line.len() - words.len();
        if python_frame.is_some_and(|frame| indent > frame) {
            return None;
        }
        python_frame = words.starts_with("File \"").then_some(indent);
        let is_frame = python_frame.is_some() || (indent > 0 && words.starts_with("at "));
        (!is_frame).then_some(words)
    })
}

/// The likely cause of a logged error. It serializes as `{"kind", "cause", "fix"}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnosis<'a> {
    /// The name of the playbook, such as `bad_key`.
    pub kind: &'a str,
    /// The cause, in one line.
    pub cause: &'a str,
    /// All that is known of it.
    pub playbook: &'a Playbook,
    /// The issue that such errors make. `None` if they make none, as a tool's failure never does.
    pub severity: Option<Severity>,
    /// How many recent ones it takes to make that issue.
    pub after: usize,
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
