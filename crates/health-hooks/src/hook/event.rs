//! Parses each client's events into one common form, and formats the responses.

use std::hash::{DefaultHasher, Hash, Hasher};

use health_core::{ErrorSeverity, NewError};
use serde_json::json;

use super::fields::Fields;
use crate::Client;

/// A longer error goes into the traceback, and its first line into the message.
const MESSAGE_BYTES: usize = 500;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The session starts, so the agent has seen no earlier notice.
    Started,
    /// The session's history was summarised, possibly in the middle of a turn.
    Compacted,
    Prompted,
    /// A tool has finished. Both fields are fingerprints.
    Acted {
        action: String,
        result: String,
    },
    WaitsForUser,
    TurnEnded,
    Ended,
    /// An event that says nothing about what the agent is doing.
    Other,
}

pub(super) struct Event {
    client: Client,
    name: String,
    pub(super) session: String,
    pub(super) kind: Kind,
    /// The session's working folder; may be empty.
    pub(super) cwd: String,
    /// A response to this event reaches a subagent, not the session's main agent.
    pub(super) of_subagent: bool,
    pub(super) failure: Option<NewError>,
}

impl Event {
    pub(super) fn parse(client: Client, json: &str) -> serde_json::Result<Self> {
        let fields = Fields::parse(json)?;
        let (name, session) = (fields.text("hook_event_name"), fields.text("session_id"));
        let (kind, failure) = match client {
            Client::Hermes => read_hermes(&name, &fields),
            _ => read_claude_like(client, &name, &fields),
        };
        let failure = failure.map(|failure| {
            let source = format!("{client}.{}", failure.source);
            failure.source(source).context("session", &*session).context("cwd", fields.text("cwd"))
        });
        let of_subagent = !fields.raw("agent_id").is_empty();
        Ok(Self { client, name, session, kind, cwd: fields.text("cwd"), of_subagent, failure })
    }

    /// Whether to respond to this event with text for the agent. Not at the end of a turn, where a
    /// response would make the agent continue.
    pub(super) fn reaches_agent(&self) -> bool {
        match self.kind {
            Kind::Prompted => true,
            Kind::Started | Kind::Compacted | Kind::Acted { .. } => self.client != Client::Hermes,
            _ => false,
        }
    }

    /// The line to print so that the agent reads `text`.
    pub(super) fn answer(&self, text: &str) -> String {
        let answer = match self.client {
            Client::Hermes => json!({ "context": text }),
            _ => json!({
                "hookSpecificOutput": { "hookEventName": self.name, "additionalContext": text },
            }),
        };
        format!("{answer}\n")
    }
}

/// Codex and Gemini CLI follow Claude Code's format, with some events of their own.
fn read_claude_like(client: Client, name: &str, fields: &Fields) -> (Kind, Option<NewError>) {
    let kind = match name {
        "SessionStart" if fields.text("source") == "compact" => Kind::Compacted,
        "SessionStart" => Kind::Started,
        "UserPromptSubmit" | "BeforeAgent" => Kind::Prompted,
        "PostToolUse" => acted(fields, fields.raw("tool_response")),
        "PostToolUseFailure" if fields.is_true("is_interrupt") => Kind::TurnEnded,
        "PostToolUseFailure" => {
            let error = fields.text("error");
            return (acted(fields, &error), Some(tool_failure(fields, &error)));
        }
        "AfterTool" if client == Client::Gemini => return read_gemini_tool(fields),
        "PermissionRequest" => Kind::WaitsForUser,
        "Notification" => match fields.text("notification_type").as_str() {
            "permission_prompt" | "elicitation_dialog" | "ToolPermission" => Kind::WaitsForUser,
            "idle_prompt" => Kind::TurnEnded,
            _ => Kind::Other,
        },
        "Stop" | "AfterAgent" | "Interrupt" => Kind::TurnEnded,
        "StopFailure" => {
            let parts = ["error", "last_assistant_message", "error_details"];
            return (Kind::TurnEnded, Some(api_failure(&parts.map(|name| fields.text(name)))));
        }
        "SessionEnd" => Kind::Ended,
        _ => Kind::Other,
    };
    (kind, None)
}

fn read_gemini_tool(fields: &Fields) -> (Kind, Option<NewError>) {
    let response = fields.object("tool_response");
    // Use the displayed output: the version for the model ends in a process id that changes each
    // time.
    let is_shell = fields.text("tool_name") == "run_shell_command";
    let result = if is_shell { response.raw("returnDisplay") } else { fields.raw("tool_response") };
    let error = match response.object("error").text("message") {
        message if message.is_empty() => response.text("error"),
        message => message,
    };
    (acted(fields, result), (!error.is_empty()).then(|| tool_failure(fields, &error)))
}

fn read_hermes(name: &str, fields: &Fields) -> (Kind, Option<NewError>) {
    match name {
        "on_session_start" => (Kind::Started, None),
        "pre_llm_call" => (Kind::Prompted, None),
        "post_tool_call" => {
            let extra = fields.object("extra");
            let failed = extra.text("status") == "error";
            let failure = failed.then(|| tool_failure(fields, &extra.text("error_message")));
            (acted(fields, extra.raw("result")), failure)
        }
        "api_request_error" => {
            let extra = fields.object("extra");
            let (status, error) = (extra.text("status_code"), extra.object("error"));
            let status = if status.is_empty() { status } else { format!("HTTP {status}") };
            let failure = match [error.text("type"), error.text("message")] {
                [_, message] if message.is_empty() => api_failure(&[status, extra.text("error")]),
                [kind, message] => api_failure(&[status, kind, message]),
            };
            let about = |failure: NewError, name: &str| failure.context(name, extra.text(name));
            let failure = ["provider", "model"].into_iter().fold(failure, about);
            // An error that is not retried ends the turn, and no other event will say so.
            (if extra.is_true("retryable") { Kind::Other } else { Kind::TurnEnded }, Some(failure))
        }
        // Despite its name, this one follows every turn.
        "on_session_end" | "post_llm_call" => (Kind::TurnEnded, None),
        "on_session_finalize" => (Kind::Ended, None),
        _ => (Kind::Other, None),
    }
}

fn acted(fields: &Fields, result: &str) -> Kind {
    let input = fields.object("tool_input");
    // Ignore the description, since a model words it differently each time for the same command.
    let is_command = !input.raw("command").is_empty();
    let arguments: Vec<_> =
        input.iter().filter(|(name, _)| !(is_command && *name == "description")).collect();
    // Include the agent's id, so that several subagents reading one file do not look like a loop.
    let action = fingerprint((fields.raw("agent_id"), fields.raw("tool_name"), arguments));
    Kind::Acted { action, result: fingerprint(result) }
}

/// A hash as sixteen hex digits. It may differ between releases, which only repeats one block.
pub(super) fn fingerprint(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Only a warning: an agent at work runs many commands that fail.
fn tool_failure(fields: &Fields, error: &str) -> NewError {
    let tool = fields.text("tool_name");
    let failure = failure(&format!("{tool} failed"), error);
    failure.source("tool").severity(ErrorSeverity::Warning).context("tool", tool)
}

fn api_failure(parts: &[String]) -> NewError {
    let parts: Vec<_> = parts.iter().map(String::as_str).filter(|part| !part.is_empty()).collect();
    failure("The model's API failed", &parts.join(": ")).source("api")
}

/// Never truncates a line, since the redactor must see a whole secret to recognise it.
fn failure(headline: &str, error: &str) -> NewError {
    match error.trim() {
        "" => NewError::new(headline),
        error => match error.split_once('\n').filter(|_| error.len() > MESSAGE_BYTES) {
            Some((first, _)) => NewError::new(format!("{headline}: {first}")).traceback(error),
            None => NewError::new(format!("{headline}: {error}")),
        },
    }
}
