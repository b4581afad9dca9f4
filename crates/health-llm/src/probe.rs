//! The requests that show a provider to be up and its key to be good.

use health_core::{Context, ProviderKind, Success};
use reqwest::Url;
use serde_json::Value;

use crate::{
    api::Api,
    fault::{Fault, Reply},
    inference::{self, Inference},
    models::{self, Model},
};

/// What a successful probe verified.
pub(crate) struct Verified {
    /// The server would have refused a wrong key.
    pub(crate) key: bool,
    pub(crate) model: Option<Model>,
    pub(crate) inference: Inference,
}

/// What a probe found wrong.
pub(crate) struct Failed {
    pub(crate) fault: Fault,
    /// The request that failed, which must succeed before the fault counts as over.
    pub(crate) at: Success,
}

impl<F: Into<Fault>> From<F> for Failed {
    fn from(fault: F) -> Self {
        Self { fault: fault.into(), at: Success::Access }
    }
}

pub(crate) async fn run(
    api: &Api<'_>,
    model: Option<&str>,
    infers: bool,
    cx: &Context,
) -> Result<Verified, Failed> {
    let (mut verified, listed) = match probe_without_inference(api, model, cx).await {
        Ok((verified, listed)) => (verified, Some(listed)),
        // The model list is unavailable, so inference is the only test left.
        Err(Fault::Restricted(_) | Fault::NotFound) if infers && model.is_some() => {
            (Verified { key: false, model: None, inference: Inference::NotAsked }, None)
        }
        Err(fault) => return Err(fault.into()),
    };
    if infers {
        let asked = inference::run(api, model, listed.as_ref()).await;
        verified.inference = asked.map_err(|fault| Failed { fault, at: Success::Inference })?;
    }
    Ok(verified)
}

/// Spends no tokens. It also returns the first answer, which for most providers lists the models.
async fn probe_without_inference(
    api: &Api<'_>,
    model: Option<&str>,
    cx: &Context,
) -> Result<(Verified, Value), Fault> {
    let mut url = first_url(api);
    let mut answer = api.get(url.clone()).await;
    let mut has_key_page = api.kind == ProviderKind::OpenRouter;
    // A proxy in front of OpenRouter may forward only the OpenAI-compatible routes.
    if has_key_page && !api.official && matches!(answer, Err(Fault::NotFound)) {
        (url, has_key_page) = (api.url("models", &[]), false);
        answer = api.get(url.clone()).await;
    }
    let answer = match answer {
        Err(fault @ (Fault::NotFound | Fault::NotThisApi)) => {
            return Err(address_fault(api).await.unwrap_or(fault));
        }
        // The list has a permission of its own, so this proves nothing about inference.
        Err(Fault::Denied(reply)) if api.kind == ProviderKind::Anthropic => {
            return Err(Fault::Restricted(reply));
        }
        other => other?,
    };
    if has_key_page {
        check_openrouter_key(&answer, cx)?;
    } else {
        models::entries(api.kind, &answer)?;
    }
    let key = key_was_tested(api, url).await?;
    let model = match model {
        Some(name) => Some(models::find(api, name, &answer, cx.now()).await?),
        None => None,
    };
    Ok((Verified { key, model, inference: Inference::NotAsked }, answer))
}

fn first_url(api: &Api<'_>) -> Url {
    match api.kind {
        ProviderKind::Anthropic => api.url("v1/models", &[("limit", "1")]),
        ProviderKind::Gemini => api.url("v1beta/models", &[("pageSize", "1")]),
        // OpenRouter's model list accepts any key, so ask about the key itself.
        ProviderKind::OpenRouter => api.url("key", &[]),
        ProviderKind::Ollama => api.url("api/tags", &[]),
        _ => api.url("models", &[]),
    }
}

/// Checks whether the API answers when `/v1` is added to or removed from the base URL.
async fn address_fault(api: &Api<'_>) -> Option<Fault> {
    if let Some(shorter) = api.without_version() {
        let is_there = match shorter.get(first_url(&shorter)).await {
            Ok(page) => page.get("data").or(page.get("models")).is_some(),
            Err(fault) => matches!(fault, Fault::BadKey(_)) && api.kind == ProviderKind::Anthropic,
        };
        return is_there.then(|| Fault::AddressRepeatsVersion(shorter.address()));
    }
    let lacks_v1 = matches!(api.kind, ProviderKind::OpenAi | ProviderKind::OpenAiCompatible)
        && api.get(api.url("v1/models", &[])).await.is_ok_and(|list| list["data"].is_array());
    lacks_v1.then_some(Fault::AddressLacksV1)
}

/// On an unknown server, a success proves the key only if a request without it is refused.
async fn key_was_tested(api: &Api<'_>, url: Url) -> Result<bool, Fault> {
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
    let reply = |message: &str| Reply { status: 200, message: message.into(), diagnosis: None };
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
