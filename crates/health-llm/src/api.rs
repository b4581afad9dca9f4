//! One provider's address and headers, and requests to it.

use std::net::Ipv6Addr;

use health_core::{ApiKey, Context, Environment, Provider, ProviderKind, Redactor, support::http};
use reqwest::{
    Client, RequestBuilder, Url,
    header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue, LOCATION},
};
use serde_json::Value;

use crate::fault::{Fault, Reply};

/// OpenRouter's whole catalogue is a few megabytes.
const MAX_BODY_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub(crate) struct Api<'a> {
    pub(crate) kind: ProviderKind,
    /// The base URL is the provider's own, rather than a gateway whose behaviour is unknown.
    pub(crate) official: bool,
    /// Azure names models by deployment, and an API key cannot list those.
    pub(crate) is_azure: bool,
    cx: &'a Context,
    base: Url,
    client: Client,
    headers: HeaderMap,
    key_header: Option<(&'static str, HeaderValue)>,
}

impl<'a> Api<'a> {
    /// `env` is the environment of the program that uses the provider, which may not be ours.
    pub(crate) fn new(
        provider: &Provider,
        key: Option<&ApiKey>,
        env: &Environment,
        cx: &'a Context,
    ) -> Result<Self, Fault> {
        let kind = provider.kind();
        let base = parse_base(kind, provider.base_url(env).ok_or(Fault::NoAddress)?)?;
        let nowhere = Environment::new("/");
        let usual = Provider::new(kind).base_url(&nowhere).and_then(|url| Url::parse(url).ok());

        let mut headers = HeaderMap::new();
        let extras = match kind {
            ProviderKind::Anthropic => vec![("anthropic-version", Some("2023-06-01"))],
            ProviderKind::OpenAi => vec![
                ("openai-organization", env.var("OPENAI_ORG_ID")),
                ("openai-project", env.var("OPENAI_PROJECT_ID")),
            ],
            _ => Vec::new(),
        };
        for (name, value) in extras {
            if let Some(value) = value.and_then(|value| value.parse().ok()) {
                headers.insert(name, value);
            }
        }
        headers.extend(custom_headers(kind, env));
        Ok(Self {
            kind,
            official: usual.is_some_and(|usual| usual.origin() == base.origin()),
            is_azure: is_azure(&base),
            cx,
            client: http::builder(&base)?.build()?,
            key_header: key.map(|key| key_header(kind, key)).transpose()?,
            base,
            headers,
        })
    }

    /// A copy with the trailing `/v1` or `/v1beta` removed from the base URL, if it has one.
    pub(crate) fn without_version(&self) -> Option<Self> {
        let path = self.base.path().trim_end_matches('/');
        let mut shorter = self.clone();
        shorter.base.set_path(path.strip_suffix("/v1").or(path.strip_suffix("/v1beta"))?);
        Some(shorter)
    }

    pub(crate) fn has_key(&self) -> bool {
        self.key_header.is_some()
    }

    /// Registers the secrets in the headers and the base URL, since an error reply may quote them.
    pub(crate) fn register_secrets(&self, redactor: &Redactor) {
        redactor.learn(self.base.password().unwrap_or_default());
        for (name, value) in self.headers.iter().filter(|(_, value)| value.is_sensitive()) {
            let value = value.to_str().unwrap_or_default().trim_start_matches("Bearer ");
            redactor.learn_if_secret(name.as_str(), value);
        }
        let Ok(request) = self.client.get(self.base.clone()).build() else { return };
        let sent = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        redactor.learn(sent.unwrap_or_default().trim_start_matches("Basic "));
    }

    /// The base URL without what may be secret in it.
    pub(crate) fn address(&self) -> String {
        let origin = self.base.origin().ascii_serialization();
        format!("{origin}{}", self.base.path().trim_end_matches('/'))
    }

    /// The URL of `path` under the base. A leading `/` starts at the server's root.
    pub(crate) fn url(&self, path: &str, query: &[(&str, &str)]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            if path.starts_with('/') {
                segments.clear();
            }
            segments.pop_if_empty().extend(path.trim_start_matches('/').split('/'));
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    pub(crate) async fn get(&self, url: Url) -> Result<Value, Fault> {
        self.send(self.client.get(url), self.key_header.as_ref(), Fault::of).await
    }

    pub(crate) async fn get_without_key(&self, url: Url) -> Result<Value, Fault> {
        self.send(self.client.get(url), None, Fault::of).await
    }

    /// Asks for inference.
    pub(crate) async fn post(&self, url: Url, body: &Value) -> Result<Value, Fault> {
        let request = self.client.post(url).json(body);
        let answer = self.send(request, self.key_header.as_ref(), Fault::of_inference).await?;
        // OpenRouter sends 200 before its upstream fails, so the error is only in the body.
        match answer.get("error").filter(|error| error.is_object()) {
            Some(error) => {
                let status = error["code"].as_u64().and_then(|code| code.try_into().ok());
                Err(Fault::of_inference(self.reply(status.unwrap_or(500), &answer.to_string())))
            }
            None if answer.is_object() => Ok(answer),
            None => Err(Fault::NotThisApi),
        }
    }

    fn reply(&self, status: u16, body: &str) -> Reply {
        let body = self.cx.redactor().redact(body);
        Reply::new(status, &body, health_playbooks::diagnoser(self.cx))
    }

    async fn send(
        &self,
        request: RequestBuilder,
        key: Option<&(&str, HeaderValue)>,
        fault_of: fn(Reply) -> Fault,
    ) -> Result<Value, Fault> {
        let mut request = request.headers(self.headers.clone());
        // As in the SDKs, a custom header takes the place of the key's.
        if let Some((name, value)) = key.filter(|(name, _)| !self.headers.contains_key(*name)) {
            request = request.header(*name, value);
        }
        let response = request.send().await?;
        let status = response.status();
        if status.is_redirection() {
            let url = response.url().clone();
            let location = response.headers().get(LOCATION).and_then(|to| to.to_str().ok());
            let target = location.and_then(|to| url.join(to).ok()).unwrap_or(url);
            return Err(Fault::Redirect(target.origin().ascii_serialization()));
        }
        let body = http::body(response, MAX_BODY_BYTES).await?;
        if status.is_success() {
            serde_json::from_slice(&body).map_err(|_| Fault::NotThisApi)
        } else {
            Err(fault_of(self.reply(status.as_u16(), &String::from_utf8_lossy(&body))))
        }
    }
}

/// Detects Azure by host, or behind a gateway by path. Groq's address has the same path.
fn is_azure(base: &Url) -> bool {
    let host = base.host_str().unwrap_or_default();
    host.contains(".azure.") || base.path().contains("/openai/v1") && !host.ends_with("groq.com")
}

/// The `Name: value` lines that the provider's SDK adds to each request, as gateways may need.
fn custom_headers(kind: ProviderKind, env: &Environment) -> HeaderMap {
    let lines = match kind {
        ProviderKind::Anthropic => env.var("ANTHROPIC_CUSTOM_HEADERS"),
        ProviderKind::OpenAi => env.var("OPENAI_CUSTOM_HEADERS"),
        _ => None,
    };
    let header = |line: &str| {
        let (name, value) = line.split_once(':')?;
        let mut value = HeaderValue::from_str(value.trim()).ok()?;
        value.set_sensitive(true);
        Some((HeaderName::try_from(name.trim()).ok()?, value))
    };
    lines.unwrap_or_default().lines().filter_map(header).collect()
}

fn key_header(kind: ProviderKind, key: &ApiKey) -> Result<(&'static str, HeaderValue), Fault> {
    let (name, scheme) = match kind {
        ProviderKind::Anthropic if key.source() != "ANTHROPIC_AUTH_TOKEN" => ("x-api-key", ""),
        _ if key.source() == "AZURE_OPENAI_API_KEY" => ("api-key", ""),
        ProviderKind::Gemini => ("x-goog-api-key", ""),
        _ => ("authorization", "Bearer "),
    };
    let value = HeaderValue::from_str(&format!("{scheme}{}", key.expose()));
    let mut value = value.map_err(|_| Fault::UnsendableKey)?;
    value.set_sensitive(true);
    Ok((name, value))
}

fn parse_base(kind: ProviderKind, text: &str) -> Result<Url, Fault> {
    let text = text.trim();
    let url = if kind == ProviderKind::Ollama { &ollama_url(text) } else { text };
    http::parse_url(url).ok_or(Fault::BadAddress)
}

/// As Ollama reads OLLAMA_HOST: with no scheme, the host and the port have its defaults.
fn ollama_url(text: &str) -> String {
    let text = text.trim_matches(['"', '\'']);
    if text.contains("://") {
        return text.into();
    }
    let (authority, path) = text.split_once('/').unwrap_or((text, ""));
    if text == "ollama.com" {
        return "https://ollama.com".into();
    }
    if authority.parse::<Ipv6Addr>().is_ok() {
        return format!("http://[{authority}]:11434/{path}");
    }
    let host = if authority.starts_with(':') { "127.0.0.1" } else { "" };
    let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
    let port = if has_port { "" } else { ":11434" };
    format!("http://{host}{authority}{port}/{path}")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(health_testkit::seeded(256))]

        #[test]
        fn an_ollama_host_keeps_its_parts_and_any_text_is_http_or_refused(
            host in r"[a-z]{1,6}|\[::1\]|10\.0\.0\.1",
            port in prop::option::of(81..u16::MAX),
            noise in r"([:/\[\]@é ]|http|file|a){0,10}",
        ) {
            let given = port.map_or(host.clone(), |port| format!("{host}:{port}"));
            let url = parse_base(ProviderKind::Ollama, &given).unwrap();
            prop_assert_eq!((url.host_str(), url.port()), (Some(&*host), port.or(Some(11_434))));
            let other = parse_base(ProviderKind::Ollama, &noise).ok();
            prop_assert!(other.is_none_or(|url| url.scheme().starts_with("http") && url.has_host()));
        }
    }

    #[test]
    fn ollama_hosts_are_read_as_ollama_reads_them() {
        for (given, meant) in [
            ("box", "http://box:11434/"),
            ("box:1", "http://box:1/"),
            (":1", "http://127.0.0.1:1/"),
            ("[::1]", "http://[::1]:11434/"),
            ("box/llm", "http://box:11434/llm"),
            ("::1", "http://[::1]:11434/"),
            ("\"box:1\"", "http://box:1/"),
            ("ollama.com", "https://ollama.com/"),
            ("https://box", "https://box/"),
        ] {
            assert_eq!(parse_base(ProviderKind::Ollama, given).unwrap().as_str(), meant);
        }
        assert!(parse_base(ProviderKind::OpenAi, "localhost:4000").is_err());
    }
}
