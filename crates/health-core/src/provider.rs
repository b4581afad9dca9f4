//! An LLM provider as it is configured: where it is, which model, and which key.
//!
//! The key checks here and the probes in `health-llm` both work from this.

use std::fmt;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use crate::Environment;

const AZURE_ENDPOINT: &str = "AZURE_OPENAI_ENDPOINT";
const AZURE_KEYS: [&str; 2] = ["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"];
/// Either variable switches Google's SDKs to Vertex AI. The first that is set decides.
const VERTEX_SWITCHES: [&str; 2] = ["GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI"];

/// Which API a provider speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ProviderKind {
    /// Anthropic.
    Anthropic,
    /// OpenAI.
    OpenAi,
    /// Google's Gemini API.
    Gemini,
    /// OpenRouter.
    OpenRouter,
    /// Ollama.
    Ollama,
    /// Any other server with OpenAI's API, such as llama.cpp, vLLM or LiteLLM.
    #[serde(rename = "openai-compatible", alias = "openai_compatible")]
    OpenAiCompatible,
}

struct Facts {
    id: &'static str,
    name: &'static str,
    key_vars: &'static [&'static str],
    base_var: Option<&'static str>,
    default_base: Option<&'static str>,
}

impl ProviderKind {
    /// The providers that are detected from variables. The first one found is the primary.
    const WELL_KNOWN: [Self; 5] =
        [Self::Anthropic, Self::OpenAi, Self::Gemini, Self::OpenRouter, Self::Ollama];

    fn facts(self) -> Facts {
        match self {
            Self::Anthropic => Facts {
                id: "anthropic",
                name: "Anthropic",
                key_vars: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
                base_var: Some("ANTHROPIC_BASE_URL"),
                default_base: Some("https://api.anthropic.com"),
            },
            Self::OpenAi => Facts {
                id: "openai",
                name: "OpenAI",
                key_vars: &["OPENAI_API_KEY"],
                base_var: Some("OPENAI_BASE_URL"),
                default_base: Some("https://api.openai.com/v1"),
            },
            Self::Gemini => Facts {
                id: "gemini",
                name: "Gemini",
                key_vars: &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
                base_var: Some("GOOGLE_GEMINI_BASE_URL"),
                default_base: Some("https://generativelanguage.googleapis.com"),
            },
            Self::OpenRouter => Facts {
                id: "openrouter",
                name: "OpenRouter",
                key_vars: &["OPENROUTER_API_KEY"],
                base_var: Some("OPENROUTER_BASE_URL"),
                default_base: Some("https://openrouter.ai/api/v1"),
            },
            Self::Ollama => Facts {
                id: "ollama",
                name: "Ollama",
                key_vars: &["OLLAMA_API_KEY"],
                base_var: Some("OLLAMA_HOST"),
                default_base: Some("http://127.0.0.1:11434"),
            },
            Self::OpenAiCompatible => Facts {
                id: "openai-compatible",
                name: "OpenAI-compatible server",
                key_vars: &[],
                base_var: None,
                default_base: None,
            },
        }
    }

    /// The name used in settings, such as `openai-compatible`.
    pub fn as_str(self) -> &'static str {
        self.facts().id
    }

    /// The variables in which providers' keys and addresses are looked for, unless others are named.
    pub(crate) fn usual_variables() -> impl Iterator<Item = &'static str> {
        let facts = Self::WELL_KNOWN.into_iter().map(Self::facts);
        let usual = facts.flat_map(|facts| facts.key_vars.iter().copied().chain(facts.base_var));
        usual.chain([AZURE_ENDPOINT]).chain(AZURE_KEYS).chain(VERTEX_SWITCHES)
    }

    pub(crate) fn needs_key(self) -> bool {
        !matches!(self, Self::Ollama | Self::OpenAiCompatible)
    }

    /// Whether the environment shows that this provider is in use.
    fn is_named_by(self, env: &Environment) -> bool {
        let Facts { key_vars, base_var, .. } = self.facts();
        let vars = if self.needs_key() { key_vars } else { base_var.as_slice() };
        vars.iter().any(|name| env.var(name).is_some())
    }
}

impl fmt::Display for ProviderKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.facts().name)
    }
}

/// A key, and where it was found. Its `Debug` output hides the key.
#[derive(Clone, Debug)]
pub struct ApiKey {
    secret: SecretString,
    source: String,
}

impl ApiKey {
    pub(crate) fn new(secret: &str, source: impl Into<String>) -> Self {
        Self { secret: secret.into(), source: source.into() }
    }

    /// The key, exactly as it was given.
    pub fn expose(&self) -> &str {
        self.secret.expose_secret()
    }

    /// The variable or setting that holds it, for messages.
    pub fn source(&self) -> &str {
        &self.source
    }
}

/// What is known about a provider's key.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Credential {
    /// There is one.
    Key(ApiKey),
    /// There is none, and none is needed as far as we know.
    NotNeeded,
    /// One is needed, and this variable should hold it.
    Missing(String),
    /// A key may exist in a place that we do not read. The string says why.
    Unseen(String),
}

#[derive(Clone, Debug)]
enum KeySetting {
    Usual,
    Variable(String),
    Known(Credential),
}

/// One provider. What is not set here comes from its usual variables.
#[derive(Clone, Debug)]
#[must_use]
pub struct Provider {
    kind: ProviderKind,
    name: Option<String>,
    base_url: Option<String>,
    model: Option<String>,
    key: KeySetting,
}

impl Provider {
    /// A provider at its usual address, with its usual key variable.
    pub fn new(kind: ProviderKind) -> Self {
        Self { kind, name: None, base_url: None, model: None, key: KeySetting::Usual }
    }

    /// The providers that the environment shows to be in use, the primary first.
    pub(crate) fn named_by(env: &Environment) -> Vec<Self> {
        // Azure's older SDKs took their key from OpenAI's variable. OpenAI's own start with sk-.
        let is_azures = env.var(AZURE_ENDPOINT).is_some()
            && env.var("OPENAI_BASE_URL").is_none()
            && env.var("OPENAI_API_KEY").is_some_and(|key| !key.starts_with("sk-"));
        let kinds = ProviderKind::WELL_KNOWN.into_iter().filter(|kind| kind.is_named_by(env));
        let kinds = kinds.filter(|kind| !(is_azures && *kind == ProviderKind::OpenAi));
        let mut keys = AZURE_KEYS.into_iter().chain(is_azures.then_some("OPENAI_API_KEY"));
        let azure = env.var(AZURE_ENDPOINT).zip(keys.find(|name| env.var(name).is_some()));
        let azure = azure.map(|(endpoint, key)| {
            let root = endpoint.trim().trim_end_matches('/');
            let root = root.trim_end_matches("/openai/v1").trim_end_matches("/openai");
            let provider = Self::new(ProviderKind::OpenAi).with_name("azure").with_api_key_env(key);
            provider.with_base_url(format!("{root}/openai/v1"))
        });
        kinds.map(Self::new).chain(azure).collect()
    }

    /// Names it, for the check id `llm:<name>`.
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Sets its address, spelt as the provider's own SDK takes it.
    pub fn with_base_url(mut self, url: impl Into<String>) -> Self {
        self.base_url = Some(url.into());
        self
    }

    /// Sets the model that must be there.
    pub fn with_model(mut self, model: impl Into<String>) -> Self {
        self.model = Some(model.into());
        self
    }

    /// Gives the key itself.
    pub fn with_api_key(self, key: impl AsRef<str>) -> Self {
        self.with_credential(Credential::Key(ApiKey::new(key.as_ref(), "api_key")))
    }

    /// Names the variable that must hold the key.
    pub fn with_api_key_env(mut self, variable: impl Into<String>) -> Self {
        self.key = KeySetting::Variable(variable.into());
        self
    }

    pub(crate) fn with_credential(mut self, credential: Credential) -> Self {
        self.key = KeySetting::Known(credential);
        self
    }

    /// The variables from which it takes its key and its address.
    pub(crate) fn variables(&self) -> Vec<&str> {
        let facts = self.kind.facts();
        let mut names = match &self.key {
            KeySetting::Usual => facts.key_vars.to_vec(),
            KeySetting::Variable(name) => vec![name.as_str()],
            KeySetting::Known(_) => Vec::new(),
        };
        names.extend(facts.base_var.filter(|_| self.base_url.is_none()));
        names.extend(VERTEX_SWITCHES.into_iter().filter(|_| self.kind == ProviderKind::Gemini));
        names
    }

    /// Which API it speaks.
    pub fn kind(&self) -> ProviderKind {
        self.kind
    }

    /// Its name, which by default is that of its kind.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(self.kind.as_str())
    }

    /// The model that must be there.
    pub fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    /// Its address: the one that was set, else its variable's, else the default.
    /// Only an OpenAI-compatible server can have none.
    pub fn base_url<'a>(&'a self, env: &'a Environment) -> Option<&'a str> {
        let facts = self.kind.facts();
        (self.base_url.as_deref()).or_else(|| env.var(facts.base_var?)).or(facts.default_base)
    }

    /// Whether it is reached through a gateway or proxy, whose keys may have any form.
    pub(crate) fn has_custom_base(&self, env: &Environment) -> bool {
        self.base_url(env).map(|url| url.trim_end_matches('/')) != self.kind.facts().default_base
    }

    /// Its key, or why there is none.
    #[doc(hidden)]
    pub fn credential(&self, env: &Environment) -> Credential {
        let read = |name: &str| env.var(name).map(|key| Credential::Key(ApiKey::new(key, name)));
        let usual = self.kind.facts().key_vars;
        match &self.key {
            KeySetting::Known(credential) => credential.clone(),
            KeySetting::Variable(name) => {
                read(name).unwrap_or_else(|| Credential::Missing(name.clone()))
            }
            KeySetting::Usual if self.kind == ProviderKind::Gemini && is_vertex_on(env) => {
                Credential::Unseen(
                    "Vertex AI is on, and its keys do not work at the Gemini API".into(),
                )
            }
            KeySetting::Usual => match (usual.iter().find_map(|name| read(name)), usual.first()) {
                (Some(key), _) => key,
                (None, Some(&name)) if self.kind.needs_key() => Credential::Missing(name.into()),
                (None, _) => Credential::NotNeeded,
            },
        }
    }

    /// The second key, if both standard variables are set. Clients differ in which one they use.
    #[doc(hidden)]
    pub fn second_key(&self, env: &Environment) -> Option<ApiKey> {
        let (KeySetting::Usual, Credential::Key(first)) = (&self.key, self.credential(env)) else {
            return None;
        };
        let name = self.kind.facts().key_vars.get(1)?;
        env.var(name).filter(|key| *key != first.expose()).map(|key| ApiKey::new(key, *name))
    }
}

fn is_vertex_on(env: &Environment) -> bool {
    VERTEX_SWITCHES.iter().find(|name| env.var(name).is_some()).is_some_and(|name| env.is_on(name))
}
