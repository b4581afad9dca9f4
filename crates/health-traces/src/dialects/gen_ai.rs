//! OpenTelemetry's own `gen_ai` conventions, as pydantic-ai and Vercel's `ai` 7 send them.

use super::role::{ModelCall, Role, ToolCall};
use crate::attributes::Attributes;

pub(super) fn role(span: Attributes<'_>) -> Option<Role<'_>> {
    match span.string("gen_ai.operation.name") {
        Some("execute_tool") => Some(tool(span)),
        Some("chat" | "text_completion" | "generate_content") => Some(model(span, false)),
        Some("embeddings") => Some(model(span, true)),
        Some(_) => Some(Role::Run),
        // Older versions of the conventions name no operation.
        None if span.string("gen_ai.tool.name").is_some() => Some(tool(span)),
        None if span.string("gen_ai.agent.name").is_some() => Some(Role::Run),
        None => span.string("gen_ai.request.model").map(|_| model(span, false)),
    }
}

fn tool(span: Attributes<'_>) -> Role<'_> {
    // The second names are those of pydantic-ai's older format.
    Role::Tool(ToolCall {
        name: span.string("gen_ai.tool.name"),
        arguments: span.text("gen_ai.tool.call.arguments").or_else(|| span.text("tool_arguments")),
        result: span.text("gen_ai.tool.call.result").or_else(|| span.text("tool_response")),
    })
}

fn model(span: Attributes<'_>, is_embedding: bool) -> Role<'_> {
    Role::Model(ModelCall {
        provider: span.string("gen_ai.provider.name").or_else(|| span.string("gen_ai.system")),
        model: span.string("gen_ai.request.model"),
        tokens: span.sum(&[
            &["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"],
            &["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"],
        ]),
        is_embedding,
    })
}
