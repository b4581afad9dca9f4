//! The `ai.*` spans of Vercel's AI SDK, up to version 6.

use super::role::{ModelCall, Role, ToolCall};
use crate::attributes::Attributes;

pub(super) fn role(span: Attributes<'_>) -> Option<Role<'_>> {
    Some(match span.string("ai.operationId")?.rsplit('.').next()? {
        "toolCall" => Role::Tool(ToolCall {
            name: span.string("ai.toolCall.name"),
            arguments: span.text("ai.toolCall.args"),
            result: span.text("ai.toolCall.result"),
        }),
        call @ ("doGenerate" | "doStream" | "doEmbed") => Role::Model(ModelCall {
            provider: span.string("ai.model.provider"),
            model: span.string("ai.model.id"),
            tokens: span.sum(&[
                &["ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"],
                &["ai.usage.outputTokens", "ai.usage.completionTokens"],
            ]),
            is_embedding: call == "doEmbed",
        }),
        _ => Role::Run,
    })
}
