//! Checks on API keys that need no network: there is one, and it looks like one.

use super::{Setup, backend};
use crate::{
    ApiKey, Context, Credential, Diagnosis, Environment, Fix, Outcome, Provider, ProviderKind,
};

pub(super) fn primary(setup: &Setup, cx: &Context) -> Outcome {
    // The app's config may have gained a key since the last run.
    setup.teach(cx.redactor(), cx.env());
    let provider = match setup.providers(cx.env()).into_iter().next() {
        Some(Ok(provider)) => provider,
        Some(Err(reason)) => return Outcome::skipped(reason),
        None => return Outcome::skipped("No provider is configured"),
    };
    let kind = provider.kind();
    match provider.credential(cx.env()) {
        Credential::Key(key) => Outcome::ok(format!("{kind} key is set ({})", key.source())),
        Credential::NotNeeded if kind == ProviderKind::OpenAiCompatible => {
            Outcome::skipped(format!("No key is set; only the {kind} can tell if it needs one"))
                .clears_failure()
        }
        Credential::NotNeeded => Outcome::ok(format!("{kind} needs no key")),
        Credential::Unseen(reason) => Outcome::skipped(reason),
        Credential::Missing(variable) => {
            let or_app = if setup.providers.is_empty() { ", or save it in the app" } else { "" };
            let cause = format!("No {kind} key: {variable} is not set");
            let fix = Fix::manual(format!("Run: export {variable}=<your key>{or_app}"));
            Outcome::critical(&cause).diagnosis(Diagnosis::new("missing_key", cause).fix(fix))
        }
    }
}

pub(super) fn format(setup: &Setup, cx: &Context) -> Outcome {
    let env = cx.env();
    let mut providers: Vec<_> = setup.providers(env).into_iter().flatten().collect();
    // The app falls back on its other keys, so a typo in one of them matters too.
    if let Some(Ok(config)) = setup.app().map(|app| app.config(env)) {
        let names = ["anthropic", "openai", "gemini", "openrouter", "openai_compatible"];
        providers.extend(names.iter().filter_map(|name| backend::named(name, &config)));
    }

    let mut keys: Vec<(Provider, ApiKey)> = Vec::new();
    for provider in providers {
        if let Credential::Key(key) = provider.credential(env)
            && !keys.iter().any(|(_, seen)| seen.expose() == key.expose())
        {
            keys.push((provider, key));
        }
    }
    let faults: Vec<_> = (keys.iter())
        .filter_map(|(provider, key)| {
            Some(format!("{} {}", key.source(), fault(provider, key, env)?))
        })
        .collect();
    if keys.is_empty() {
        Outcome::skipped("No key is visible to inspect")
    } else if faults.is_empty() {
        let sources: Vec<_> = keys.iter().map(|(_, key)| key.source()).collect();
        Outcome::ok(format!("Well formed: {}", sources.join(", ")))
    } else {
        Outcome::warning(faults.join("; "))
            .fix("Copy the key again from the provider's console, with no quotes or spaces")
    }
}

fn fault(provider: &Provider, key: &ApiKey, env: &Environment) -> Option<String> {
    let secret = key.expose();
    if secret.contains(['"', '\'', '`', '“', '”', '‘', '’']) {
        return Some("has stray quotes".into());
    }
    if secret.contains(char::is_whitespace) {
        return Some("has stray whitespace".into());
    }
    if !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Some("has a character that is invisible or not ASCII".into());
    }
    let prefix = match provider.kind() {
        _ if provider.has_custom_base(env) || key.source() == "ANTHROPIC_AUTH_TOKEN" => "",
        ProviderKind::Anthropic => "sk-ant-",
        ProviderKind::OpenAi => "sk-",
        _ => "",
    };
    (!secret.starts_with(prefix)).then(|| format!("does not start with {prefix}"))
}
