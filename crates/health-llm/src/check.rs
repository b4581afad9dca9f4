//! A provider as a [`Check`].

use std::{sync::Arc, time::Duration};

use health_core::{
    BoxError, Category, Check, CheckInfo, Context, Credential, Environment, Outcome, Provider,
    ProviderKind, Setup, Severity, async_trait, support::http::HttpFailure,
};

use crate::{api::Api, fault::Fault, probe, wording::Subject};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

/// `llm_reachable` for a setup's primary provider, and `llm:<name>` for each of the others.
pub fn checks(setup: &Setup, env: &Environment) -> Vec<ProviderCheck> {
    let primary = setup.has_provider(env).then(|| ProviderCheck {
        target: Target::Primary(Arc::new(setup.clone())),
        timeout: DEFAULT_TIMEOUT,
    });
    primary.into_iter().chain(setup.others(env).into_iter().map(ProviderCheck::new)).collect()
}

/// Checks that a provider answers, accepts its key and has its model.
#[derive(Clone, Debug)]
pub struct ProviderCheck {
    target: Target,
    timeout: Duration,
}

#[derive(Clone, Debug)]
enum Target {
    /// Looked up at each run, since the app's user may switch providers.
    Primary(Arc<Setup>),
    Fixed(Provider),
}

impl ProviderCheck {
    /// The check `llm:<name>`.
    pub fn new(provider: Provider) -> Self {
        Self { target: Target::Fixed(provider), timeout: DEFAULT_TIMEOUT }
    }

    /// Sets how long all its requests together may take. The default is 5 s.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    async fn probe(&self, provider: &Provider, cx: &Context) -> Outcome {
        let kind = provider.kind();
        let credential = provider.credential(cx.env());
        let key = match (&credential, &self.target) {
            (Credential::Key(key), _) => Some(key),
            // `api_key_primary` reports this one.
            (Credential::Missing(_), Target::Primary(_)) => {
                return Outcome::skipped(format!("There is no {kind} key to try"));
            }
            (Credential::Missing(variable), Target::Fixed(_)) => {
                return Outcome::critical(format!("No {kind} key: {variable} is not set"))
                    .fix(format!("Run: export {variable}=<your key>"))
                    .detail("kind", "bad_key");
            }
            // A server of one's own often needs no key, so it is worth a try.
            (Credential::Unseen(reason), _) if kind != ProviderKind::OpenAiCompatible => {
                return Outcome::skipped(reason);
            }
            _ => None,
        };
        if let Some(key) = key {
            cx.redactor().learn(key.expose());
            if key.expose().starts_with("sk-ant-oat") {
                return Outcome::skipped("The key is a subscription login, which is never sent");
            }
        }

        let mut subject = Subject { provider, key, address: None, timeout: self.timeout };
        let api = match Api::new(provider, key, cx.env()) {
            Ok(api) => api,
            Err(fault) => return subject.failed(&fault),
        };
        api.teach(cx.redactor());
        subject.address = Some(api.address());
        let probing = tokio::time::timeout(self.timeout, probe::run(&api, provider.model(), cx));
        match (probing.await.unwrap_or(Err(HttpFailure::Timeout.into())), &credential) {
            (Ok(verified), _) => subject.passed(&verified, cx.now()),
            (Err(Fault::BadKey(_)), Credential::Unseen(reason)) => Outcome::skipped(reason),
            (Err(fault), _) => subject.failed(&fault),
        }
    }
}

#[async_trait]
impl Check for ProviderCheck {
    fn info(&self) -> CheckInfo {
        let (id, name) = match &self.target {
            Target::Primary(_) => ("llm_reachable".into(), "LLM Reachable".into()),
            Target::Fixed(it) => (format!("llm:{}", it.name()), format!("LLM {}", it.name())),
        };
        CheckInfo::new(id, name, Category::CONNECTIVITY)
            .connectivity()
            .section("backend")
            .severity(Severity::Critical)
            // Our own deadline comes first, as it can say whom we waited for.
            .timeout(self.timeout.saturating_add(Duration::from_secs(1)))
    }

    async fn run(&self, cx: &Context) -> Result<Outcome, BoxError> {
        Ok(match &self.target {
            Target::Fixed(provider) => self.probe(provider, cx).await,
            Target::Primary(setup) => match setup.primary(cx.env()) {
                Ok(provider) => self.probe(&provider, cx).await,
                Err(reason) => Outcome::skipped(reason),
            },
        })
    }
}
