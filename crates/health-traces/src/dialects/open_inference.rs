//! OpenInference, whose instrumentations cover OpenAI Agents, LangGraph and many more.

use super::role::{ModelCall, Role, ToolCall};
use crate::attributes::Attributes;

/// What stands in place of a value under `OPENINFERENCE_HIDE_INPUTS` or `_OUTPUTS`.
const HIDDEN: &str = "__REDACTED__";

pub(super) fn role(span: Attributes<'_>) -> Option<Role<'_>> {
    let shown = |key| span.text(key).filter(|value| value != HIDDEN);
    Some(match span.string("openinference.span.kind")? {
        "TOOL" => Role::Tool(ToolCall {
            name: span.string("tool.name"),
            arguments: shown("input.value"),
            result: shown("output.value"),
        }),
        kind @ ("LLM" | "EMBEDDING") => Role::Model(ModelCall {
            provider: span.string("llm.provider").or_else(|| span.string("llm.system")),
            model: span.string("llm.model_name").or_else(|| span.string("embedding.model_name")),
            tokens: span.number(&["llm.token_count.total"]).unwrap_or_else(|| {
                span.sum(&[&["llm.token_count.prompt"], &["llm.token_count.completion"]])
            }),
            is_embedding: kind == "EMBEDDING",
        }),
        _ => Role::Run,
    })
}
