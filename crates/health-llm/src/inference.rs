//! The smallest request that a provider bills, which alone shows that there is credit.

use health_core::ProviderKind;
use serde_json::{Value, json};

use crate::{api::Api, fault::Fault, models};

/// Names of small models, the cheapest first.
const CHEAP: [&str; 5] = ["nano", "flash-lite", "haiku", "-mini", "flash"];
/// Names of models that do not chat, or that would show nothing about credit.
const NOT_CHAT: [&str; 12] = [
    "embed",
    "tts",
    "audio",
    "whisper",
    "image",
    "realtime",
    "transcribe",
    "search",
    "moderation",
    "dall-e",
    "live",
    ":free",
];

pub(crate) enum Inference {
    NotAsked,
    /// With this model.
    Answered(String),
    /// Inference was requested but could not be verified, for this reason.
    Unproven(String),
}

/// `listed` is the answer to the probe, if the provider has a model list.
pub(crate) async fn run(
    api: &Api<'_>,
    model: Option<&str>,
    listed: Option<&Value>,
) -> Result<Inference, Fault> {
    if let Some(model) = model {
        return ask(api, model).await;
    }
    let chosen = match listed.filter(|_| !api.is_azure) {
        Some(first) => cheapest(&models::names(api, first).await?),
        None => None,
    };
    let Some(model) = chosen else {
        return Ok(Inference::Unproven("no model is named: set `model` under [[llm]]".into()));
    };
    match ask(api, &model).await {
        // The agent may never use the model that we chose.
        Err(Fault::Rejected(_) | Fault::Denied(_) | Fault::NotFound) => Ok(Inference::Unproven(
            format!("it refuses {model}, which was a guess: set `model` under [[llm]]"),
        )),
        other => other,
    }
}

fn cheapest(names: &[String]) -> Option<String> {
    let fit = || names.iter().filter(|name| !NOT_CHAT.iter().any(|word| name.contains(word)));
    let cheap = CHEAP.iter().find_map(|word| fit().find(|name| name.contains(word)));
    cheap.or_else(|| fit().find(|name| !name.contains('*'))).cloned()
}

async fn ask(api: &Api<'_>, model: &str) -> Result<Inference, Fault> {
    let messages = json!([{"role": "user", "content": "Hi"}]);
    // Sixteen tokens are the least that OpenAI and some of OpenRouter's upstreams take.
    let (path, body) = match api.kind {
        ProviderKind::Anthropic => {
            ("v1/messages".into(), json!({"model": model, "messages": messages, "max_tokens": 1}))
        }
        ProviderKind::Gemini => (
            format!("v1beta/models/{}:generateContent", models::bare(model)),
            json!({
                "contents": [{"role": "user", "parts": [{"text": "Hi"}]}],
                "generationConfig": {"maxOutputTokens": 1},
            }),
        ),
        ProviderKind::Ollama => (
            "api/chat".into(),
            json!({"model": model, "messages": messages, "stream": false, "options": {"num_predict": 1}}),
        ),
        ProviderKind::OpenAi if api.official => (
            "responses".into(),
            json!({"model": model, "input": "Hi", "max_output_tokens": 16, "store": false}),
        ),
        ProviderKind::OpenAi | ProviderKind::OpenRouter => (
            "chat/completions".into(),
            json!({"model": model, "messages": messages, "max_completion_tokens": 16}),
        ),
        _ => (
            "chat/completions".into(),
            json!({"model": model, "messages": messages, "max_tokens": 1}),
        ),
    };
    match api.post(api.url(&path, &[]), &body).await {
        // A reasoning model has spent its few tokens on thought.
        Err(Fault::Rejected(reply)) if reply.message.contains("Could not finish the message") => {}
        other => drop(other?),
    }
    Ok(if model.ends_with(":free") {
        Inference::Unproven(format!("{model} answers, but a free model shows no credit"))
    } else {
        Inference::Answered(model.into())
    })
}
