//! Recognises errors from calls to a model, and extracts HTTP statuses from them.

use std::sync::LazyLock;

use health_core::support::stderr::PrintedError;

use crate::patterns::Patterns;

/// Text found only in errors from model calls: an SDK's name, an endpoint or a standard phrase.
static MODEL_CALL: LazyLock<Patterns> = LazyLock::new(|| {
    Patterns::new([
        r"(\b|_)(anthropic|openai|openrouter|litellm|ollama|genai|generativelanguage|vllm|mistral|groq)",
        r"\b(llm|cohere|bedrock|deepseek|vertex ?ai|aiplatform|pydantic_ai|codex|gemini( api|exception))\b",
        r"\b(claude|gpt|gemini)-(\d|opus|sonnet|haiku)|\bClaude (AI|Code|API)\b|\bchatgpt\.com\b",
        r"/(v\d/(messages|responses|chat|embeddings)|chat/completions|api/(chat|generate))\b|generateContent",
        r"\bError code: \d{3}( - |$)|(^|[^\w ]|\W )API Error:? |\bAI_(APICall|Retry)Error\b|\bGoogleGenerativeAI",
        r"\b(StopFailure|api_request_error|invalid_request_error)\b|\bmodel's API\b|\bAPI call failed\b",
        r"\b(Authentication|PermissionDenied|RateLimit|BadRequest|InternalServer)Error: \d{3} ",
        r"\bAPI(Connection|Timeout|ConnectionTimeout|Status)Error\b|\b(InvokeModel|Converse)\w* operation\b",
        r"\b(input|prompt|completion|output|max|maximum)[ _]tokens?\b|\btool_(calls?|use|choice)\b|\bcontext (window|length)\b",
        r"\b(exceeded retry limit, last status|stream disconnected before completion|unexpected status \d{3} [A-Z])",
    ])
});

/// Stack frames inside a model SDK. They are needed because Node's errors do not name their
/// package, and Google's older Python SDKs share their errors with all of Google Cloud.
static SDK_FRAME: LazyLock<Patterns> = LazyLock::new(|| {
    Patterns::new([
        r"node_modules/(openai|ollama|groq-sdk|cohere-ai|@(anthropic-ai|ai-sdk|mistralai|openai|google/gen[\w-]+))/",
        r"/(google/generativeai|generativelanguage\w*|vertexai|aiplatform\w*)/",
    ])
});

static STATUS: LazyLock<Patterns> = LazyLock::new(|| {
    Patterns::new([
        r#"(\b(HTTP(/[\d.]+)?|(response_)?status(.?code)?|code)\b["'\\:= (\[]{1,5}|^|(error( occurred)?|exception)["'\\:= (\[-]{1,5})(?<status>[45]\d\d)\b"#,
        r"\b(?<status>[45]\d\d) (Unauthorized|Payment Required|Forbidden|Too Many|Internal Server|Bad Gateway|Service Unavailable|Gateway Time|(Client|Server) Error|Request Entity|Payload Too|status code)",
    ])
});

pub(crate) fn is_named_in(text: &str) -> bool {
    MODEL_CALL.is_match(text)
}

pub(crate) fn was_called(error: &PrintedError<'_>) -> bool {
    let is_googles = error.words.starts_with("google.api_core.");
    let mut top_frames = error.frames.iter().take(if is_googles { usize::MAX } else { 2 });
    is_named_in(&error.words) || top_frames.any(|frame| SDK_FRAME.is_match(frame))
}

/// Each HTTP status that the words name, with its line.
pub(crate) fn statuses(words: &str) -> impl Iterator<Item = (u16, &str)> {
    STATUS.hits(words).filter_map(|hit| Some((hit.values.get("status")?.parse().ok()?, hit.line)))
}
