//! Says what a probe verified, or what it found wrong and how to fix it.

use std::{path::Path, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use health_core::{
    ApiKey, Diagnosis, Environment, Fix, Outcome, Provider, ProviderKind, Status, Success,
    support::{http::HttpFailure, text, time},
};

use crate::{
    clients,
    fault::{Fault, Reply},
    inference::Inference,
    models::Model,
    probe::{Failed, Verified},
};

const RETIREMENT_NOTICE: TimeDelta = TimeDelta::days(30);
const CHECK_ADDRESS: &str = "Correct the provider's base URL";
const OTHER_MODEL: &str = "Choose a model that the provider has";
const WAIT: &str = "Wait and try again; if it lasts, look at the provider's status page";

/// The provider and key that a message is about.
pub(crate) struct Subject<'a> {
    pub(crate) provider: &'a Provider,
    pub(crate) key: Option<&'a ApiKey>,
    /// The client's file that has the key.
    pub(crate) file: Option<&'a Path>,
    /// The file in which `setup` has saved the key.
    pub(crate) saved_in: Option<&'a Path>,
    pub(crate) env: &'a Environment,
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

    /// Where the key is set.
    fn source(&self) -> String {
        let name = self.key.map_or("the settings", ApiKey::source);
        self.file.map_or(name.into(), |file| format!("{name} in {}", self.env.show(file)))
    }

    fn with_facts(&self, outcome: Outcome) -> Outcome {
        let outcome = outcome
            .subject(format!("{} with {}", self.provider.kind(), self.source()))
            .detail("provider", self.provider.kind().as_str());
        self.provider.model().into_iter().fold(outcome, |it, model| it.detail("model", model))
    }

    pub(crate) fn passed(&self, verified: &Verified, now: DateTime<Utc>) -> Outcome {
        let (who, model) = (self.who(), self.model());
        let key = match (self.key, verified.key) {
            (Some(_), true) => " and accepts the key",
            (Some(_), false) => "; the key is not verified, as the model list is public",
            (None, _) => "",
        };
        let (answers, inference) = match &verified.inference {
            Inference::NotAsked => (false, "inference was not tried".into()),
            Inference::Answered(model) => (true, format!("inference works, with {model}")),
            Inference::Unproven(why) => (false, format!("inference is not verified, as {why}")),
        };
        let passed = |what: &str| {
            let message = format!("{who} answers{key}{what}; {inference}");
            match verified.inference {
                Inference::Unproven(_) => Outcome::skipped(message).clears_failure(),
                _ => Outcome::ok(message),
            }
        };
        let outcome = match verified.model {
            Some(Model::Present { retires: Some(end) }) if end - now < RETIREMENT_NOTICE => {
                Outcome::warning(format!("{who} retires model {model} on {}", end.date_naive()))
                    .fix("Move to a newer model before then")
                    .detail("kind", "missing_model")
            }
            _ if answers => passed(""),
            Some(Model::Present { .. }) => passed(&format!("; model {model} is available")),
            Some(Model::NameIgnored) => passed("; it serves its one model under any name"),
            Some(Model::Unknown(why)) => Outcome::skipped(format!(
                "{who} answers{key}; {why}, so {model} is not verified. `doctor --inference` would try it"
            )).clears_failure(),
            None => passed(""),
        };
        let outcome = outcome.saw(if answers { Success::Inference } else { Success::Access });
        self.with_facts(outcome).detail("key_verified", verified.key)
    }

    pub(crate) fn failed(&self, failed: &Failed) -> Outcome {
        let (message, fix) = self.explain(&failed.fault);
        self.failure(
            failed,
            self.classify(&failed.fault).0,
            format!("{} {message}", self.who()),
            fix,
        )
    }

    /// The warning for when two keys are set and only this one is rejected. Clients differ in which
    /// one they use.
    pub(crate) fn one_key_rejected(&self, failed: &Failed, accepted: &Self) -> Outcome {
        let (refused, accepted) = (self.source(), accepted.source());
        let users = match &*refused {
            "ANTHROPIC_API_KEY" => "Anthropic's SDKs take",
            "ANTHROPIC_AUTH_TOKEN" => "Claude Code takes",
            "GOOGLE_API_KEY" => "Google's SDKs and Hermes take",
            _ => "Gemini CLI takes",
        };
        let message = format!(
            "{} refuses the key in {refused}, which {users} first. It accepts the one in {accepted}",
            self.who()
        );
        self.failure(
            failed,
            Status::Warning,
            message,
            format!("Unset {refused}, or put a valid key in it"),
        )
    }

    fn failure(&self, failed: &Failed, status: Status, message: String, fix: String) -> Outcome {
        let Failed { fault, at } = failed;
        let needs_new_key =
            matches!(fault, Fault::BadKey(_) | Fault::UnsendableKey | Fault::ManagementKey);
        let fix = match self.saved_in.filter(|_| needs_new_key) {
            Some(file) => format!(
                "{fix}. This key is saved in {}. To save a new one, export it and run: agent-health setup",
                self.env.show(file)
            ),
            None => fix,
        };
        let fix = match at {
            Success::Inference => {
                format!("{}. Then run: agent-health doctor --inference", fix.trim_end_matches('.'))
            }
            _ => fix,
        };
        let (kind, reply) = (self.classify(fault).1, reply_of(fault));
        let mut outcome = Outcome::new(status, &message).fix(&fix).detail("kind", kind);
        if let Some(Reply { status, message, .. }) = reply {
            outcome = outcome.detail("http_status", *status).detail("reply", message.as_str());
        }
        let is_keys_fault = matches!(kind, "bad_key" | "no_credit");
        if let Some(key) = self.key.filter(|_| is_keys_fault && self.file.is_none())
            && self.env.var(key.source()).is_some()
        {
            outcome = outcome.detail("variable", key.source());
        }
        if status == Status::Skipped {
            // The provider has answered, and has not refused the key.
            return self.with_facts(outcome.clears_failure());
        }
        let cause = match (fault, reply.map(Reply::kind)) {
            (Fault::BadKey(_), _) if self.key.is_none() => "missing_key",
            (Fault::BadKey(_) | Fault::NoCredit(_), _) | (_, None) => kind,
            (_, Some(known)) => known,
        };
        if !matches!(cause, "" | "connection") {
            let said = reply.map_or("", |reply| &reply.message);
            outcome = outcome
                .diagnosis(Diagnosis::new(cause, message).evidence(said).fix(Fix::manual(fix)));
        }
        // Only a successful inference can show that such a failure is over.
        let is_lasting = *at == Success::Inference && matches!(fault, Fault::Rejected(_));
        if is_lasting || is_keys_fault {
            outcome = outcome.until_success(*at);
        }
        self.with_facts(outcome)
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
            Fault::Rejected(reply) if reply.kind() == "missing_model" => {
                (Critical, "missing_model")
            }
            Fault::Unexpected(_) | Fault::Rejected(_) => (Critical, "unexpected_reply"),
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
            | Fault::AddressRepeatsVersion(_)
            | Fault::Redirect(_) => (Critical, "bad_address"),
        }
    }

    /// Returns the message, to follow the provider's name, and the fix. The provider's own error
    /// text stays in the details, since it may hold a request id or part of the key.
    fn explain(&self, fault: &Fault) -> (String, String) {
        let is_ollama = self.provider.kind() == ProviderKind::Ollama;
        let (model, source) = (self.model(), self.source());
        let new_key = format!("Create a new key{}, and put it in {source}", self.console());
        let advised = |reply: &Reply, usual: &str| {
            reply.diagnosis.as_ref().map_or(usual.into(), |known| known.fix_hint())
        };
        let (message, fix): (String, &str) = match fault {
            Fault::NoAddress => ("has no base URL".into(), "Set the server's base URL"),
            Fault::BadAddress => {
                ("has a base URL that is not an http(s) URL".into(), CHECK_ADDRESS)
            }
            Fault::AddressLacksV1 => ("has its API under /v1".into(), "Add /v1 to the base URL"),
            Fault::AddressRepeatsVersion(right) => (
                "has a base URL that ends in the API's version, which the SDK adds itself".into(),
                &format!("Set the base URL to {right}"),
            ),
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
            Fault::BadKey(reply) => (
                format!("refuses the key in {source}{}", code(reply)),
                &self.login_override_fix().unwrap_or(new_key),
            ),
            Fault::Denied(reply) => (
                format!("denies access{}", code(reply)),
                &advised(reply, "Check the key's permissions"),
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
            Fault::Rejected(reply) => (
                match &reply.diagnosis {
                    Some(known) => format!("refuses inference{}. {}", code(reply), known.cause),
                    None => format!("refuses inference{}", code(reply)),
                },
                &advised(reply, "Read its reply, which --json shows"),
            ),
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

    /// The fix for a rejected key that overrides Claude Code's subscription login.
    fn login_override_fix(&self) -> Option<String> {
        let name = self.key?.source();
        let is_hermes = self.provider.name().starts_with("hermes:");
        if !name.starts_with("ANTHROPIC_") || is_hermes || !clients::has_claude_login(self.env) {
            return None;
        }
        let place = self.file.map(|file| self.env.show(file));
        let place = place.or_else(|| clients::where_exported(name, self.env));
        Some(format!(
            "{name}, set in {}, overrides Claude Code's login. Remove it to bring the login back, or put a new key{} in it",
            place.as_deref().unwrap_or("the environment"),
            self.console().replace(" at ", " from "),
        ))
    }

    fn console(&self) -> &'static str {
        match self.provider.kind() {
            _ if self.address.as_ref().is_some_and(|it| it.contains("/openai/v1")) => "",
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
        // macOS verifies certificates itself, and does not read SSL_CERT_FILE.
        HttpFailure::Tls(_) if cfg!(target_os = "macos") => {
            "Check http or https in the URL, and the clock; trust a private CA in the keychain"
        }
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
        | RateLimited(reply) | Overloaded(reply) | Loading(reply) | Rejected(reply)
        | Unexpected(reply) => Some(reply),
        _ => None,
    }
}

fn code(reply: &Reply) -> String {
    match reply.status {
        // We inferred this fault from a successful reply, so the message is our own and safe to
        // show.
        200 => format!(": {}", reply.message),
        status => format!(" (HTTP {status})"),
    }
}

/// Lists the available models if there are at most five. Part of a long list would mislead.
fn some_of(models: &[String]) -> String {
    let mut models = models.to_vec();
    models.sort();
    if (1..=5).contains(&models.len()) {
        format!(" (it has {})", models.join(", "))
    } else {
        String::new()
    }
}
