//! The agent's setup on this machine, and the ten local checks on it.

mod app;
mod backend;
mod config_checks;
mod dependency_check;
mod key_checks;
mod secrets_check;
mod storage_checks;

use std::sync::Arc;

pub use app::App;

use crate::{
    Category, Check, CheckInfo, Context, Credential, Environment, Outcome, Provider, ProviderKind,
    Redactor, Severity, sync_check,
};
use dependency_check::DependencyCheck;

/// An agent app, its providers, or both.
///
/// The primary provider is the first that was given here, else the one that the app selects. With
/// neither, the providers are those that the environment names.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Setup {
    app: Option<App>,
    providers: Vec<Provider>,
}

impl Setup {
    /// No app, and the providers that the environment names.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the app whose folder is checked.
    pub fn with_app(mut self, app: App) -> Self {
        self.app = Some(app);
        self
    }

    /// Adds a provider.
    pub fn with_provider(mut self, provider: Provider) -> Self {
        self.providers.push(provider);
        self
    }

    /// The app, if there is one.
    pub fn app(&self) -> Option<&App> {
        self.app.as_ref()
    }

    /// The providers to check, the primary first. In place of an app's provider that cannot be known
    /// is the reason. This reads the app's config afresh, so call it at each run.
    #[doc(hidden)]
    pub fn providers(&self, env: &Environment) -> Vec<Result<Provider, String>> {
        match &self.app {
            _ if !self.providers.is_empty() => self.providers.iter().cloned().map(Ok).collect(),
            Some(app) => vec![backend::provider(app, env)],
            None => Provider::named_by(env).into_iter().map(Ok).collect(),
        }
    }

    /// The names of the variables that decide which providers are checked, and with which keys.
    #[doc(hidden)]
    pub fn variables(&self, env: &Environment) -> Vec<String> {
        let mut names: Vec<_> = self.providers.iter().flat_map(Provider::variables).collect();
        if self.providers.is_empty() {
            ProviderKind::usual_variables().for_each(|name| names.push(name));
            let all = env.vars().map(|(name, _)| name);
            names.extend(all.filter(|name| self.app.is_some() && app::is_provider_variable(name)));
        }
        names.into_iter().map(Into::into).collect()
    }

    /// Registers the providers' keys and the secrets in the app's config for redaction.
    #[doc(hidden)]
    pub fn teach(&self, redactor: &Redactor, env: &Environment) {
        for provider in &self.providers {
            if let Credential::Key(key) = provider.credential(env) {
                redactor.learn(key.expose());
            }
        }
        if let Some(Ok(config)) = self.app.as_ref().map(|app| app.config(env)) {
            config.strings().for_each(|(name, value)| redactor.learn_if_secret(name, value));
        }
    }

    /// The local checks: ten with an app, the two on keys with providers alone, else none.
    pub fn checks(&self, env: &Environment) -> Vec<Arc<dyn Check>> {
        let config = |id, name| CheckInfo::new(id, name, Category::CONFIG);
        let storage = |id, name| CheckInfo::new(id, name, Category::STORAGE);
        let keys = |id, name| config(id, name).section("api_keys");
        let critical = |info: CheckInfo| info.severity(Severity::Critical);

        let primary = critical(keys("api_key_primary", "Primary API Key"));
        let primary = bind(self, primary, key_checks::primary);
        let format = bind(self, keys("api_key_format", "API Key Format"), key_checks::format);
        let Some(app) = &self.app else {
            return if self.providers(env).is_empty() { Vec::new() } else { vec![primary, format] };
        };
        let valid = critical(config("config_valid_json", "Config JSON Valid"));
        let private = config("config_permissions", "Config Permissions");
        let deps = critical(config("backend_deps", "Backend Dependencies")).section("backend");
        let audit = storage("audit_log_writable", "Audit Log Writable");
        let memory = storage("memory_dir_accessible", "Memory Directory");
        vec![
            bind(app, config("config_exists", "Config File"), config_checks::exists),
            bind(app, valid, config_checks::valid_json),
            bind(app, private, config_checks::permissions),
            primary,
            format,
            Arc::new(DependencyCheck { info: deps, app: app.clone() }),
            bind(app, keys("secrets_encrypted", "Secrets Encrypted"), secrets_check::encrypted),
            bind(app, storage("disk_space", "Disk Space"), storage_checks::disk_space),
            bind(app, audit, storage_checks::audit_log),
            bind(app, memory, storage_checks::memory_dir),
        ]
    }
}

fn bind<T>(subject: &T, info: CheckInfo, check: fn(&T, &Context) -> Outcome) -> Arc<dyn Check>
where
    T: Clone + Send + Sync + 'static,
{
    let subject = subject.clone();
    Arc::new(sync_check(info, move |cx| check(&subject, cx)))
}
