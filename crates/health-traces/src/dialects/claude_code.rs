//! Claude Code's events, which it sends as log records. One prompt's events count as one trace.

use opentelemetry_proto::tonic::{
    common::v1::any_value::Value, logs::v1::LogRecord, trace::v1::Span,
};

use super::role::{ModelCall, Role, ToolCall};
use crate::attributes::Attributes;

const PREFIX: &str = "claude_code.";

pub(crate) struct Event<'a> {
    /// What the events of one turn share.
    pub(crate) turn: &'a str,
    pub(crate) sequence: Option<u64>,
    pub(crate) role: Role<'a>,
    pub(crate) error: Option<&'a str>,
    /// Whether the turn is probably over. No event says so for certain.
    pub(crate) ends_turn: bool,
}

/// Claude Code's optional spans repeat its events, and stay open while it waits for a person.
pub(crate) fn is_own_span(span: &Span) -> bool {
    span.name.starts_with(PREFIX)
}

pub(crate) fn event<'a>(record: &LogRecord, fields: Attributes<'a>) -> Option<Event<'a>> {
    let Value::StringValue(body) = record.body.as_ref()?.value.as_ref()? else { return None };
    let name = body.strip_prefix(PREFIX)?;
    let source = fields.string("query_source").unwrap_or("sdk");
    let is_main = source == "sdk" || source.starts_with("repl_main_thread");
    let (role, error, ends_turn) = match name {
        "user_prompt" => (Role::Run, None, false),
        "assistant_response" if is_main => (Role::Run, None, true),
        "api_request" => (model(fields), None, false),
        // It comes after the last retry. Side requests, as for a title, fail without harm.
        "api_error" if is_main || source.starts_with("agent") => {
            (model(fields), Some(fields.string("error").unwrap_or_default()), is_main)
        }
        "tool_result" => {
            let has_failed = fields.text("success").is_some_and(|success| success == "false");
            let error = fields.string("error").or_else(|| fields.string("error_type"));
            let (name, arguments) = (fields.string("tool_name"), fields.text("tool_input"));
            let tool = Role::Tool(ToolCall { name, arguments, result: None });
            (tool, has_failed.then_some(error.unwrap_or_default()), false)
        }
        _ => return None,
    };
    let turn = fields.string("prompt.id").or_else(|| fields.string("session.id"))?;
    Some(Event { turn, sequence: fields.number(&["event.sequence"]), role, error, ends_turn })
}

fn model(fields: Attributes<'_>) -> Role<'_> {
    Role::Model(ModelCall {
        provider: Some("anthropic"),
        model: fields.string("model"),
        // The other dialects count cached tokens as input too.
        tokens: fields.sum(&[
            &["input_tokens"],
            &["cache_read_tokens"],
            &["cache_creation_tokens"],
            &["output_tokens"],
        ]),
        is_embedding: false,
    })
}
