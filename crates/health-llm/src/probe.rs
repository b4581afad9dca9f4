//! The requests that show a provider to be up and its key to be good.

use health_core::{Context, ProviderKind};
use reqwest::Url;
use serde_json::Value;

use crate::{
    api::Api,
    fault::{Fault, Reply},
    models::{self, Model},
};

/// What a probe that found no fault was able to show.
pub(crate) struct Verified {
    /// The server would have refused a wrong key.
    pub(crate) key: bool,
    pub(crate) model: Option<Model>,
}

pub(crate) async fn run(api: &Api, model: Option<&str>, cx: &Context) -> Result<Verified, Fault> {
    let url = match api.kind {
        ProviderKind::Anthropic => api.url("v1/models", &[("limit", "1")]),
        ProviderKind::Gemini => api.url("v1beta/models", &[("pageSize", "1")]),
        // Its model list takes any key.
        ProviderKind::OpenRouter => api.url("key", &[]),
        ProviderKind::Ollama => api.url("api/tags", &[]),
        _ => api.url("models", &[]),
    };
    let answer = match api.get(url.clone()).await {
        Err(Fault::NotFound | Fault::NotThisApi) if lacks_v1(api).await => {
            return Err(Fault::AddressLacksV1);
        }
        other => other?,
    };
    if api.kind == ProviderKind::OpenRouter {
        check_openrouter_key(&answer, cx)?;
    } else {
        models::entries(api.kind, &answer)?;
    }
    let key = key_was_tested(api, url).await?;
    let model = match model {
        Some(name) => Some(models::find(api, name, &answer, cx.now()).await?),
        None => None,
    };
    Ok(Verified { key, model })
}

async fn lacks_v1(api: &Api) -> bool {
    matches!(api.kind, ProviderKind::OpenAi | ProviderKind::OpenAiCompatible)
        && !api.address().ends_with("/v1")
        && api.get(api.url("v1/models", &[])).await.is_ok_and(|list| list["data"].is_array())
}

/// On an unknown server, a success proves the key only if a request without it is refused.
async fn key_was_tested(api: &Api, url: Url) -> Result<bool, Fault> {
    let refused = async |url| api.get_without_key(url).await.is_err_and(|it| it.is_refusal());
    if api.has_key() && ((api.official && api.kind != ProviderKind::Ollama) || refused(url).await) {
        return Ok(true);
    }
    // llama.cpp lists its models to anyone, but guards this page as it guards inference.
    let props = api.url("/props", &[]);
    if api.kind != ProviderKind::OpenAiCompatible || !refused(props.clone()).await {
        return Ok(false);
    }
    match api.get(props).await {
        Err(fault @ Fault::BadKey(_)) => Err(fault),
        other => Ok(other.is_ok()),
    }
}

fn check_openrouter_key(answer: &Value, cx: &Context) -> Result<(), Fault> {
    let key = answer.get("data").filter(|data| data.is_object()).ok_or(Fault::NotThisApi)?;
    let reply = |message: &str| Reply { status: 200, message: message.into() };
    if key["is_management_key"] == true {
        Err(Fault::ManagementKey)
    } else if models::date(&key["expires_at"]).is_some_and(|end| end <= cx.now()) {
        Err(Fault::BadKey(reply("the key has expired")))
    } else if key["limit_remaining"].as_f64().is_some_and(|left| left <= 0.0) {
        Err(Fault::NoCredit(reply("the key's own spending limit is used up")))
    } else {
        Ok(())
    }
}
