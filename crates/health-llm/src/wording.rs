//! Says what a probe verified, or what it found wrong and how to fix it.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use health_core::{
    ApiKey, Outcome, Provider, ProviderKind, Status,
    support::{http::HttpFailure, text, time},
};

use crate::{
    fault::{Fault, Reply},
    models::Model,
    probe::Verified,
};

const RETIREMENT_NOTICE: TimeDelta = TimeDelta::days(30);
const CHECK_ADDRESS: &str = "Correct the provider's base URL";
const OTHER_MODEL: &str = "Choose a model that the provider has";
const WAIT: &str = "Wait and try again; if it lasts, look at the provider's status page";

/// The provider that is spoken of.
pub(crate) struct Subject<'a> {
    pub(crate) provider: &'a Provider,
    pub(crate) key: Option<&'a ApiKey>,
    pub(crate) address: Option<String>,
    pub(crate) timeout: Duration,
}

impl Subject<'_> {
    fn who(&self) -> String {
        let kind = self.provider.kind();
        self.address.as_ref().map_or(kind.to_string(), |address| format!("{kind} at {address}"))
    }

    fn model(&self) -> &str {
        self.provider.model().unwrap_or_default()
    }

    fn with_facts(&self, outcome: Outcome) -> Outcome {
        let outcome = outcome.detail("provider", self.provider.kind().as_str());
        self.provider.model().into_iter().fold(outcome, |it, model| it.detail("model", model))
    }

    pub(crate) fn passed(&self, verified: &Verified, now: DateTime<Utc>) -> Outcome {
        let (who, model) = (self.who(), self.model());
        let key = match (self.key, verified.key) {
            (Some(_), true) => " and accepts the key",
            (Some(_), false) => "; the key is not verified, as the model list is public",
            (None, _) => "",
        };
        let outcome = match verified.model {
            Some(Model::Present { retires: Some(end) }) if end - now < RETIREMENT_NOTICE => {
                Outcome::warning(format!("{who} retires model {model} on {}", end.date_naive()))
                    .fix("Move to a newer model before then")
                    .detail("kind", "missing_model")
            }
            Some(Model::Present { .. }) => {
                Outcome::ok(format!("{who} answers{key}; model {model} is available"))
            }
            Some(Model::NameIgnored) => {
                Outcome::ok(format!("{who} answers{key}; it serves its one model under any name"))
            }
            Some(Model::Unknown(why)) => {
                Outcome::skipped(format!("{who} answers{key}; {why}, so {model} is not verified"))
            }
            None => Outcome::ok(format!("{who} answers{key}")),
        };
        self.with_facts(outcome).detail("key_verified", verified.key)
    }

    pub(crate) fn failed(&self, fault: &Fault) -> Outcome {
        let (status, kind) = self.classify(fault);
        let (message, fix) = self.explain(fault);
        let mut outcome = Outcome::new(status, format!("{} {message}", self.who())).fix(fix);
        if let Some(Reply { status, message }) = reply_of(fault) {
            outcome = outcome.detail("http_status", *status).detail("reply", message.as_str());
        }
        self.with_facts(outcome).detail("kind", kind)
    }

    fn classify(&self, fault: &Fault) -> (Status, &'static str) {
        use Status::{Critical, Skipped, Warning};
        match fault {
            Fault::Transport(failure) => (Critical, transport_kind(failure)),
            Fault::BadKey(_) | Fault::Denied(_) | Fault::UnsendableKey | Fault::ManagementKey => {
                (Critical, "bad_key")
            }
            Fault::NoCredit(_) => (Critical, "no_credit"),
            Fault::MissingModel(_) | Fault::RetiredModel => (Critical, "missing_model"),
            Fault::Unexpected(_) => (Critical, "unexpected_reply"),
            Fault::RateLimited(_) => (Warning, "rate_limit"),
            Fault::Overloaded(_) => (Warning, "overloaded"),
            Fault::Loading(_) => (Warning, "loading"),
            Fault::Restricted(_) => (Skipped, "restricted_key"),
            // Many gateways for Anthropic's API serve messages and nothing else.
            Fault::NotFound if self.provider.kind() == ProviderKind::Anthropic => {
                (Skipped, "bad_address")
            }
            Fault::NotFound
            | Fault::NotThisApi
            | Fault::NoAddress
            | Fault::BadAddress
            | Fault::AddressLacksV1
            | Fault::Redirect(_) => (Critical, "bad_address"),
        }
    }

    /// What follows the provider's name, and the fix. The provider's own words stay in the details
    /// where they may hold a request id or a part of the key.
    fn explain(&self, fault: &Fault) -> (String, String) {
        let is_ollama = self.provider.kind() == ProviderKind::Ollama;
        let (model, source) = (self.model(), self.key.map_or("the settings", ApiKey::source));
        let new_key = format!("Create a new key{}, and put it in {source}", self.console());
        let (message, fix): (String, &str) = match fault {
            Fault::NoAddress => ("has no base URL".into(), "Set the server's base URL"),
            Fault::BadAddress => {
                ("has a base URL that is not an http(s) URL".into(), CHECK_ADDRESS)
            }
            Fault::AddressLacksV1 => ("has its API under /v1".into(), "Add /v1 to the base URL"),
            Fault::NotFound => ("has no model list, so nothing is verified".into(), CHECK_ADDRESS),
            Fault::NotThisApi => ("answers, but not as that API does".into(), CHECK_ADDRESS),
            Fault::Redirect(to) => {
                (format!("redirects to {to}, which is not followed"), CHECK_ADDRESS)
            }
            Fault::Transport(HttpFailure::Refused) if is_ollama => {
                ("is not running: the connection was refused".into(), "Start it. Run: ollama serve")
            }
            Fault::Transport(failure) => explain_transport(failure, self.timeout),
            Fault::UnsendableKey => (
                format!("cannot be sent the key: {source} holds a line break or control character"),
                "Copy the key again, with nothing around it",
            ),
            Fault::BadKey(_) if self.key.is_none() => {
                ("wants a key, and none is set".into(), "Set the provider's API key")
            }
            Fault::BadKey(reply) => {
                (format!("refuses the key in {source}{}", code(reply)), &new_key)
            }
            Fault::Denied(reply) => (
                format!("denies access{}", code(reply)),
                "Check the key's permissions, and that the provider serves your region",
            ),
            Fault::ManagementKey => {
                (format!("cannot run models with the management key in {source}"), &new_key)
            }
            Fault::Restricted(_) => {
                ("does not let this key list models, so it is not verified".into(), "")
            }
            Fault::NoCredit(reply) => (
                format!("says that the account is out of credit{}", code(reply)),
                "Add credit or raise the spending limit in the provider's billing settings",
            ),
            Fault::RateLimited(reply) => (
                format!("is rate limiting this key{}", code(reply)),
                "Slow the agent down, or ask the provider for a higher limit",
            ),
            Fault::Overloaded(reply) => (format!("is overloaded{}", code(reply)), WAIT),
            Fault::Loading(_) => ("is still loading its model".into(), "Wait until it has loaded"),
            Fault::Unexpected(reply) => (format!("answers with an error{}", code(reply)), WAIT),
            Fault::RetiredModel => (format!("has retired model {model}"), OTHER_MODEL),
            Fault::MissingModel(others) if is_ollama => (
                format!("is running, but model {model} is not pulled{}", some_of(others)),
                &format!("Run: ollama pull {}", text::shell_word(model)),
            ),
            Fault::MissingModel(others) => {
                (format!("has no model {model}{}", some_of(others)), OTHER_MODEL)
            }
        };
        (message, fix.into())
    }

    fn console(&self) -> &'static str {
        match self.provider.kind() {
            ProviderKind::Anthropic => " at https://platform.claude.com/settings/keys",
            ProviderKind::OpenAi => " at https://platform.openai.com/api-keys",
            ProviderKind::Gemini => " at https://aistudio.google.com/apikey",
            ProviderKind::OpenRouter => " at https://openrouter.ai/settings/keys",
            _ => "",
        }
    }
}

pub(crate) fn transport_kind(failure: &HttpFailure) -> &'static str {
    match failure {
        HttpFailure::Dns => "dns",
        HttpFailure::Refused => "refused",
        HttpFailure::Tls(_) => "tls",
        HttpFailure::Timeout => "timeout",
        HttpFailure::TooLarge(_) | HttpFailure::Other(_) => "connection",
    }
}

pub(crate) fn explain_transport(
    failure: &HttpFailure,
    timeout: Duration,
) -> (String, &'static str) {
    let fix = match failure {
        HttpFailure::Timeout => {
            let message = format!("timed out: no answer within {}", time::span(timeout));
            return (message, "Check the network, the proxy, and whether the server hangs");
        }
        HttpFailure::Dns => "Check the spelling of the host name, and the network's DNS",
        HttpFailure::Refused => "Start the server, or correct its address",
        HttpFailure::Tls(_) => {
            "Check http or https in the URL, and the clock; name a private CA in SSL_CERT_FILE"
        }
        HttpFailure::TooLarge(_) | HttpFailure::Other(_) => "Check the address and the network",
    };
    (format!("cannot be reached: {failure}"), fix)
}

fn reply_of(fault: &Fault) -> Option<&Reply> {
    use Fault::*;
    match fault {
        BadKey(reply) | Denied(reply) | Restricted(reply) | NoCredit(reply)
        | RateLimited(reply) | Overloaded(reply) | Loading(reply) | Unexpected(reply) => {
            Some(reply)
        }
        _ => None,
    }
}

fn code(reply: &Reply) -> String {
    match reply.status {
        // We read this fault from a good reply, so the words are our own.
        200 => format!(": {}", reply.message),
        status => format!(" (HTTP {status})"),
    }
}

/// A short list helps; the start of a long one would only mislead.
fn some_of(models: &[String]) -> String {
    let mut models = models.to_vec();
    models.sort();
    if (1..=5).contains(&models.len()) {
        format!(" (it has {})", models.join(", "))
    } else {
        String::new()
    }
}
