//! The keys that agent clients keep in their own files, each with its own address.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use health_core::{
    Credential, Environment, Provider, ProviderKind,
    support::{dotenv, files},
};
use serde_json::Value;

const MAX_SETTINGS_BYTES: u64 = 4 << 20;
const MAX_STATE_BYTES: u64 = 64 << 20;
const CLAUDE_CLOUDS: [&str; 3] =
    ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"];
const SHELL_FILES: [&str; 8] = [
    "~/.zshrc",
    "~/.zshenv",
    "~/.zprofile",
    "~/.bashrc",
    "~/.bash_profile",
    "~/.profile",
    "~/.config/fish/config.fish",
    "~/.pam_environment",
];

/// A provider, the variables for its key in order of precedence, and the variable for its URL.
type Lookup = (ProviderKind, &'static [&'static str], &'static str);

const CLAUDE_CODE: [Lookup; 1] = [(
    ProviderKind::Anthropic,
    &["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"],
    "ANTHROPIC_BASE_URL",
)];
const HERMES: [Lookup; 4] = [
    (ProviderKind::Anthropic, &["ANTHROPIC_API_KEY"], "ANTHROPIC_BASE_URL"),
    (ProviderKind::OpenAi, &["OPENAI_API_KEY"], "OPENAI_BASE_URL"),
    (ProviderKind::Gemini, &["GOOGLE_API_KEY", "GEMINI_API_KEY"], "GEMINI_BASE_URL"),
    (ProviderKind::OpenRouter, &["OPENROUTER_API_KEY"], "OPENROUTER_BASE_URL"),
];

/// A provider as one client reaches it.
#[derive(Clone, Debug)]
pub(crate) struct ClientKey {
    /// Named `<client>:<provider>`.
    pub(crate) provider: Provider,
    pub(crate) client: &'static str,
    /// The environment that the client sees: ours, overridden by the variables in its file.
    pub(crate) env: Environment,
    pub(crate) file: PathBuf,
    /// Whether the key is in the file. If not, the file has only the URL and the key is ours.
    pub(crate) is_in_file: bool,
    /// If set, why the key must not be sent.
    pub(crate) skip_reason: Option<&'static str>,
}

/// A client's file of variables, which override the shell's.
struct Source<'a> {
    id: &'static str,
    client: &'static str,
    file: &'a Path,
    ours: &'a Environment,
}

/// One client's file, and the keys in it.
pub(crate) struct Found {
    pub(crate) id: &'static str,
    pub(crate) client: &'static str,
    pub(crate) file: PathBuf,
    pub(crate) keys: io::Result<Vec<ClientKey>>,
}

/// Only the user's own files are read: a project's could send a key to any address.
pub(crate) fn find(env: &Environment) -> [Found; 2] {
    let found = |id, client, file: PathBuf, read: fn(&Source<'_>) -> io::Result<Vec<ClientKey>>| {
        let keys = files::optional(read(&Source { id, client, file: &file, ours: env }));
        let is_new = |key: &ClientKey| !is_checked_already(key, env);
        let keys = keys.map(|keys| keys.into_iter().flatten().filter(is_new).collect());
        Found { id, client, file, keys }
    };
    let hermes_home = env.resolve(env.var("HERMES_HOME").unwrap_or("~/.hermes"));
    [
        found("claude-code", "Claude Code", claude_folder(env).join("settings.json"), claude_code),
        found("hermes", "Hermes", hermes_home.join(".env"), hermes),
    ]
}

fn claude_folder(env: &Environment) -> PathBuf {
    env.resolve(env.var("CLAUDE_CONFIG_DIR").unwrap_or("~/.claude"))
}

fn claude_code(source: &Source<'_>) -> io::Result<Vec<ClientKey>> {
    let settings: Value =
        serde_json::from_str(&files::read_text(source.file, MAX_SETTINGS_BYTES)?)?;
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let variables = settings["env"].as_object().into_iter().flatten();
    let variables = variables.map(|(name, value)| (name.clone(), text(value))).collect();
    let mut keys = source.keys(&CLAUDE_CODE, &variables);
    keys.retain(|key| !CLAUDE_CLOUDS.iter().any(|name| key.env.is_on(name)));
    Ok(keys)
}

fn hermes(source: &Source<'_>) -> io::Result<Vec<ClientKey>> {
    let Source { file, ours, .. } = source;
    let mut keys = source.keys(&HERMES, &dotenv::read(file, dotenv::Dialect::Shell, ours)?);
    for key in &mut keys {
        let base = key.provider.base_url(&key.env).unwrap_or_default().trim_end_matches('/');
        // Hermes takes an address with the API's version, which these SDKs add themselves.
        let base = match key.provider.kind() {
            ProviderKind::Anthropic => base.trim_end_matches("/v1"),
            ProviderKind::Gemini => base.trim_end_matches("/v1beta"),
            _ => base,
        };
        key.provider = key.provider.clone().with_base_url(base);
        if may_be_for_another_server(key, file.with_file_name("config.yaml")) {
            key.skip_reason =
                Some("Hermes may use this key for another server, so it is not sent to OpenAI");
        }
    }
    Ok(keys)
}

/// Hermes also sends OPENAI_API_KEY to OpenRouter, and to a `base_url` in its settings.
fn may_be_for_another_server(key: &ClientKey, settings: PathBuf) -> bool {
    let names_server = |line: &str| {
        let address = line.trim_start_matches([' ', '-']).strip_prefix("base_url:");
        address.is_some_and(|it| it.contains("://") && !it.contains("//api.openai.com"))
    };
    let secret = key.env.var("OPENAI_API_KEY").unwrap_or_default();
    key.provider.kind() == ProviderKind::OpenAi
        && key.env.var("OPENAI_BASE_URL").is_none()
        && !secret.starts_with("sk-proj-")
        && (secret.starts_with("sk-or-")
            || files::read_text(&settings, MAX_SETTINGS_BYTES)
                .is_ok_and(|it| it.lines().any(names_server)))
}

impl Source<'_> {
    fn keys(&self, lookups: &[Lookup], variables: &BTreeMap<String, String>) -> Vec<ClientKey> {
        let env =
            variables.iter().fold(self.ours.clone(), |env, (name, it)| env.with_var(name, it));
        let sets = |name: &str| variables.get(name).is_some_and(|value| !value.is_empty());
        let key = |&(kind, key_names, base_name): &Lookup| {
            let name = *key_names.iter().find(|name| env.var(name).is_some())?;
            let usual = Provider::new(kind).base_url(&Environment::new("/"))?.to_owned();
            let provider = Provider::new(kind)
                .with_name(format!("{}:{}", self.id, kind.as_str()))
                .with_api_key_env(name)
                .with_base_url(env.var(base_name).map_or(usual, String::from));
            let (client, file, is_in_file) = (self.client, self.file.into(), sets(name));
            (sets(name) || sets(base_name)).then(|| ClientKey {
                provider,
                client,
                env: env.clone(),
                file,
                is_in_file,
                skip_reason: None,
            })
        };
        lookups.iter().filter_map(key).collect()
    }
}

/// Whether our own environment has the same key and URL, so that another check covers it.
fn is_checked_already(key: &ClientKey, env: &Environment) -> bool {
    let pair = |provider: &Provider, env: &Environment| match provider.credential(env) {
        Credential::Key(key) => Some((
            key.expose().to_owned(),
            provider.base_url(env)?.trim_end_matches('/').to_owned(),
        )),
        _ => None,
    };
    pair(&key.provider, &key.env) == pair(&Provider::new(key.provider.kind()), env)
}

/// Whether Claude Code has a subscription login, which any Anthropic key overrides. On macOS the
/// login is in the keychain, and only the account shows in a file.
pub(crate) fn has_claude_login(env: &Environment) -> bool {
    let state = env.resolve(env.var("CLAUDE_CONFIG_DIR").unwrap_or("~")).join(".claude.json");
    let has = |file: PathBuf, key: &str| {
        files::read_text(&file, MAX_STATE_BYTES).is_ok_and(|text| text.contains(key))
    };
    has(claude_folder(env).join(".credentials.json"), "\"claudeAiOauth\"")
        || has(state, "\"oauthAccount\"")
}

/// The line of a shell's start-up file that sets a variable, such as `~/.zshrc:12`.
pub(crate) fn where_exported(variable: &str, env: &Environment) -> Option<String> {
    let sets = |line: &str| {
        let mut words = line.split([' ', '\t', '=']).filter(|word| !word.is_empty());
        words.find(|word| !matches!(*word, "export" | "set") && !word.starts_with('-'))
            == Some(variable)
    };
    SHELL_FILES.iter().find_map(|file| {
        let text = files::read_text(&env.resolve(file), MAX_SETTINGS_BYTES).ok()?;
        Some(format!("{file}:{}", text.lines().position(sets)? + 1))
    })
}
