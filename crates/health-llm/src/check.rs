//! A provider as a [`Check`].

use std::{path::PathBuf, sync::Arc, time::Duration};

use health_core::{
    ApiKey, BoxError, Category, Check, CheckInfo, CheckSource, Context, Credential, Diagnosis,
    Environment, Fix, Listing, Outcome, Provider, ProviderKind, Setup, Severity, async_trait,
    support::http::HttpFailure, sync_check,
};

use crate::{
    api::Api,
    clients::{self, ClientKey, Found},
    fault::Fault,
    probe::{self, Failed, Verified},
    wording::Subject,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
/// The extra time allowed for inference, since a local server first loads its model.
const INFERENCE_TIMEOUT: Duration = Duration::from_secs(60);

/// `llm_reachable` for a setup's primary provider, and `llm:<name>` for each of the others.
pub fn checks(setup: &Setup, env: &Environment) -> Vec<ProviderCheck> {
    let mut providers = setup.providers(env).into_iter();
    let primary = providers.next().map(|_| Target::Primary(Arc::new(setup.clone())));
    let others = providers.flatten().map(Target::Fixed);
    primary.into_iter().chain(others).map(ProviderCheck::of).collect()
}

/// Checks that a provider answers, accepts its key and has its model.
#[derive(Clone, Debug)]
pub struct ProviderCheck {
    target: Target,
    timeout: Duration,
    infers: bool,
    /// A file, and the variables that have the value saved in it.
    saved: Option<(PathBuf, Vec<String>)>,
}

#[derive(Clone, Debug)]
enum Target {
    /// Looked up at each run, since the app's user may switch providers.
    Primary(Arc<Setup>),
    Fixed(Provider),
    Client(ClientKey),
}

impl ProviderCheck {
    /// The check `llm:<name>`.
    pub fn new(provider: Provider) -> Self {
        Self::of(Target::Fixed(provider))
    }

    fn of(target: Target) -> Self {
        Self { target, timeout: DEFAULT_TIMEOUT, infers: false, saved: None }
    }

    /// Sets how long all its requests together may take. The default is 5 s.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Also sends one request of about one token. It is billed, so it detects exhausted credit.
    #[must_use]
    pub fn inference(self, infers: bool) -> Self {
        Self { infers, ..self }
    }

    /// Has the fix for a refused key name `file`, if the key is one of these variables.
    #[doc(hidden)]
    #[must_use]
    pub fn saved_variables(self, file: PathBuf, names: Vec<String>) -> Self {
        Self { saved: Some((file, names)), ..self }
    }

    fn time_limit(&self) -> Duration {
        self.timeout.saturating_add(if self.infers { INFERENCE_TIMEOUT } else { Duration::ZERO })
    }

    async fn probe(&self, provider: &Provider, env: &Environment, cx: &Context) -> Outcome {
        let kind = provider.kind();
        let credential = provider.credential(env);
        let key = match (&credential, &self.target) {
            (Credential::Key(key), _) => Some(key),
            // `api_key_primary` reports this one.
            (Credential::Missing(_), Target::Primary(_)) => {
                return Outcome::skipped(format!("There is no {kind} key to try"));
            }
            (Credential::Missing(variable), _) => {
                let cause = format!("No {kind} key: {variable} is not set");
                let fix = Fix::manual(format!("Run: export {variable}=<your key>"));
                return Outcome::critical(&cause)
                    .diagnosis(Diagnosis::new("missing_key", cause).fix(fix))
                    .detail("kind", "bad_key");
            }
            // A self-hosted server often needs no key, so that kind is still tried.
            (Credential::Unseen(reason), _) if kind != ProviderKind::OpenAiCompatible => {
                return Outcome::skipped(reason);
            }
            _ => None,
        };
        let second = provider.second_key(env);
        key.into_iter().chain(&second).for_each(|key| cx.redactor().learn(key.expose()));
        let is_sendable = |key: &&ApiKey| !key.expose().starts_with("sk-ant-oat");
        let mut keys = key.into_iter().chain(&second).filter(is_sendable);
        let (first, second) = (keys.next(), keys.next());
        if key.is_some() && first.is_none() {
            return Outcome::skipped("The key is a subscription login, which is never sent")
                .clears_failure();
        }

        let other = async { Some(self.attempt(provider, Some(second?), false, env, cx).await) };
        let ((subject, found), other) =
            tokio::join!(self.attempt(provider, first, self.infers, env, cx), other);
        match (found, other, &credential) {
            (Err(failed), Some((accepted, Ok(_))), _) if failed.fault.is_refusal() => {
                subject.one_key_rejected(&failed, &accepted)
            }
            (Ok(_), Some((refused, Err(failed))), _) if failed.fault.is_refusal() => {
                refused.one_key_rejected(&failed, &subject)
            }
            (Ok(verified), ..) => subject.passed(&verified, cx.now()),
            (Err(Failed { fault: Fault::BadKey(_), .. }), _, Credential::Unseen(reason)) => {
                Outcome::skipped(reason)
            }
            (Err(failed), ..) => subject.failed(&failed),
        }
    }

    /// Tries one key alone.
    async fn attempt<'a>(
        &'a self,
        provider: &'a Provider,
        key: Option<&'a ApiKey>,
        infers: bool,
        env: &'a Environment,
        cx: &Context,
    ) -> (Subject<'a>, Result<Verified, Failed>) {
        let file = match &self.target {
            Target::Client(ClientKey { file, is_in_file: true, .. }) => Some(file.as_path()),
            _ => None,
        };
        let timeout = self.time_limit();
        let saved_in = self.saved.as_ref().zip(key).and_then(|((file, names), key)| {
            let is_saved =
                |name: &String| env.var(name).map(str::trim) == Some(key.expose().trim());
            names.iter().any(is_saved).then_some(file.as_path())
        });
        let mut subject = Subject { provider, key, file, saved_in, env, address: None, timeout };
        let api = match Api::new(provider, key, env, cx) {
            Ok(api) => api,
            Err(fault) => return (subject, Err(fault.into())),
        };
        api.register_secrets(cx.redactor());
        subject.address = Some(api.address());
        let probing = tokio::time::timeout(timeout, probe::run(&api, provider.model(), infers, cx));
        (subject, probing.await.unwrap_or(Err(HttpFailure::Timeout.into())))
    }
}

#[async_trait]
impl Check for ProviderCheck {
    fn info(&self) -> CheckInfo {
        let (id, name) = match &self.target {
            Target::Primary(_) => ("llm_reachable".into(), "LLM Reachable".into()),
            Target::Fixed(it) => (format!("llm:{}", it.name()), format!("LLM {}", it.name())),
            Target::Client(ClientKey { provider, client, .. }) => (
                format!("llm:{}", provider.name()),
                format!("LLM {} ({client})", provider.kind().as_str()),
            ),
        };
        let info = CheckInfo::new(id, name, Category::CONNECTIVITY);
        let info = match &self.target {
            Target::Client(key) => info.defined_in(&key.file),
            _ => info,
        };
        info.connectivity()
            .section("backend")
            .severity(Severity::Critical)
            // Let our own timeout fire first, since its message names the provider.
            .timeout(self.time_limit().saturating_add(Duration::from_secs(1)))
    }

    async fn run(&self, cx: &Context) -> Result<Outcome, BoxError> {
        Ok(match &self.target {
            Target::Fixed(provider) => self.probe(provider, cx.env(), cx).await,
            Target::Client(ClientKey { skip_reason: Some(skip_reason), .. }) => {
                Outcome::skipped(*skip_reason).clears_failure()
            }
            Target::Client(ClientKey { provider, env, .. }) => self.probe(provider, env, cx).await,
            Target::Primary(setup) => match setup.providers(cx.env()).into_iter().next() {
                Some(Ok(provider)) => self.probe(&provider, cx.env(), cx).await,
                Some(Err(reason)) => Outcome::skipped(reason),
                None => Outcome::skipped("No provider is configured"),
            },
        })
    }
}

/// The keys in Hermes's `.env` and in the `env` of Claude Code's settings, as the checks
/// `llm:<client>:<provider>`. Each is tried at the address that its client would use.
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientKeys {
    timeout: Duration,
    infers: bool,
}

impl Default for ClientKeys {
    fn default() -> Self {
        Self { timeout: DEFAULT_TIMEOUT, infers: false }
    }
}

impl ClientKeys {
    /// Reads the clients' files afresh at each run.
    pub fn new() -> Self {
        Self::default()
    }

    /// As [`ProviderCheck::timeout`].
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// As [`ProviderCheck::inference`].
    pub fn inference(self, infers: bool) -> Self {
        Self { infers, ..self }
    }
}

#[async_trait]
impl CheckSource for ClientKeys {
    fn category(&self) -> Category {
        Category::CONNECTIVITY
    }

    async fn checks(&self, cx: &Context) -> Vec<Arc<dyn Check>> {
        self.list(cx).await.into_checks()
    }

    async fn list(&self, cx: &Context) -> Listing {
        let Self { timeout, infers } = *self;
        let check = |key| {
            Arc::new(ProviderCheck { target: Target::Client(key), timeout, infers, saved: None })
                as Arc<dyn Check>
        };
        let (mut checks, mut read, mut unreadable) = (Vec::new(), Vec::new(), Vec::new());
        for Found { id, client, file, keys } in clients::find(cx.env()) {
            match keys {
                Ok(keys) => {
                    checks.extend(keys.into_iter().map(check));
                    read.push(file);
                }
                Err(error) => {
                    let name = format!("LLM Keys ({client})");
                    let info = CheckInfo::new(format!("llm:{id}"), name, self.category());
                    let why = format!("No key in {} is tried: {error}", cx.env().show(&file));
                    let skip = move |_: &Context| Outcome::skipped(&why);
                    checks.push(Arc::new(sync_check(info.section("backend"), skip)));
                    unreadable.push(file);
                }
            }
        }
        Listing::new(checks).read(read).unreadable(unreadable)
    }
}
