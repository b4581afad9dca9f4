//! Reads the state of each client's login from its files, and whether the client uses that login.

use std::path::{Path, PathBuf};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use chrono::{DateTime, Utc};
use health_core::{
    Environment,
    support::{
        dotenv::{self, Dialect},
        files,
        text::shell_word,
    },
};
use health_edit::{Document, Format};
use serde_json::Value;

use crate::Client;

const MAX_BYTES: u64 = 8 << 20;
/// Each of these takes precedence over Claude Code's login.
const CLAUDE_CREDENTIALS: [&str; 2] = ["ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"];
const CLAUDE_CLOUDS: [&str; 3] =
    ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"];

/// A login that its client would use. It holds no token.
pub(super) struct Login {
    client: Client,
    profile: Option<String>,
    pub(super) file: PathBuf,
    pub(super) state: State,
    /// The command to log in again, if there is one.
    pub(super) command: Option<String>,
}

pub(super) enum State {
    /// It has a refresh token with no stated expiry.
    Renews,
    Until(DateTime<Utc>),
    /// The client has tried to renew it, and was refused.
    Refused,
    /// The state is unknown. The text continues a sentence that starts with the file's name.
    Unknown(String),
}

impl Login {
    pub(super) fn id(&self) -> String {
        let profile = self.profile.iter().map(|name| format!(":{name}"));
        format!("login:{}{}", self.client, profile.collect::<String>())
    }

    pub(super) fn owner(&self) -> String {
        let title = self.client.facts().title;
        self.profile.as_ref().map_or(title.into(), |name| format!("{title} ({name})"))
    }
}

/// Where the client, and each of its profiles, would keep a login.
pub(super) fn places(client: Client, env: &Environment) -> Vec<PathBuf> {
    let place = &client.facts().login;
    let top = place.folder(env);
    let folders = std::iter::once(top.clone()).chain(client.profiles(&top));
    folders.map(|folder| folder.join(place.file)).collect()
}

/// The logins that exist and are in use.
pub(super) fn logins(client: Client, env: &Environment) -> Vec<Login> {
    let place = &client.facts().login;
    let login = |file: PathBuf| {
        let folder = file.parent()?;
        let is_profile = client == Client::Hermes && folder.parent()?.ends_with("profiles");
        let profile =
            folder.file_name().filter(|_| is_profile).map(|it| it.to_string_lossy().into_owned());
        let (state, command) = match (read(&file, Format::Json).transpose()?, client) {
            (Err(why), _) => (State::Unknown(why), None),
            (Ok(saved), Client::ClaudeCode) => {
                (claude_code(&saved[place.section], folder, env)?, Some("claude auth login".into()))
            }
            (Ok(saved), Client::Codex) => (codex(&saved)?, Some("codex login".into())),
            (Ok(saved), Client::Gemini) => (gemini(&saved, &file, env)?, None),
            (Ok(saved), Client::Hermes) => {
                let provider = hermes_provider(&saved, folder, env)?;
                let choice = profile.as_ref().map(|name| format!(" -p {}", shell_word(name)));
                let command = format!(
                    "hermes{} auth add {}",
                    choice.unwrap_or_default(),
                    shell_word(&provider)
                );
                (hermes(&saved, &provider)?, Some(command))
            }
        };
        Some(Login { client, profile, file, state, command })
    };
    places(client, env).into_iter().filter_map(login).collect()
}

/// `None` if there is no such file. The error never quotes the file.
fn read(path: &Path, format: Format) -> Result<Option<Value>, String> {
    if !path.exists() {
        return Ok(None);
    }
    let text = files::read_text(path, MAX_BYTES).map_err(|why| format!("cannot be read: {why}"))?;
    let document = Document::parse(&text, format, &[&[]]).map_err(|_| "cannot be parsed")?;
    Ok(Some(document.value().clone()))
}

fn settings(path: &Path, format: Format) -> Value {
    read(path, format).ok().flatten().unwrap_or_default()
}

fn is_set(value: &Value) -> bool {
    value.as_str().is_some_and(|text| !text.trim().is_empty())
}

fn from_millis(value: &Value) -> Option<DateTime<Utc>> {
    DateTime::from_timestamp_millis(value.as_f64().filter(|millis| *millis > 0.0)? as i64)
}

/// A login with no refresh token lasts as long as its access token.
fn state_of(refresh_token: &Value, access_end: Option<DateTime<Utc>>) -> State {
    match access_end {
        _ if is_set(refresh_token) => State::Renews,
        Some(end) => State::Until(end),
        None => State::Unknown("does not say when the login ends".into()),
    }
}

fn claude_code(saved: &Value, folder: &Path, env: &Environment) -> Option<State> {
    // The file may hold only the secrets of plugins and MCP servers.
    if !saved.is_object() || claude_code_has_another_credential(folder, env) {
        return None;
    }
    let access_end = from_millis(&saved["expiresAt"]);
    Some(
        match (
            state_of(&saved["refreshToken"], access_end),
            from_millis(&saved["refreshTokenExpiresAt"]),
        ) {
            _ if cfg!(target_os = "macos") => {
                State::Unknown("is only a fallback for the keychain, which is not opened".into())
            }
            (State::Renews, Some(end)) => State::Until(end.max(access_end.unwrap_or(end))),
            (State::Renews, None) => State::Renews,
            // Claude Code blanks both tokens when a refresh is refused.
            _ if saved["accessToken"] == "" => State::Refused,
            (state, _) => state,
        },
    )
}

fn claude_code_has_another_credential(folder: &Path, env: &Environment) -> bool {
    let own = settings(&folder.join("settings.json"), Format::Json);
    // The settings override the shell's variables, and an empty value there unsets one.
    let var = |name: &str| own["env"][name].as_str().or(env.var(name)).filter(|it| !it.is_empty());
    let is_on = |name: &str| {
        own["env"][name] == 1
            || own["env"][name] == true
            || var(name).is_some_and(|it| !["0", "false"].contains(&it))
    };
    is_set(&own["apiKeyHelper"])
        || CLAUDE_CREDENTIALS.into_iter().any(|name| var(name).is_some())
        || CLAUDE_CLOUDS.into_iter().any(is_on)
        || var("ANTHROPIC_API_KEY").is_some_and(|key| !claude_code_has_rejected(key, env))
}

/// Claude Code asks once whether to use a key that it finds, and records its last 20 characters.
fn claude_code_has_rejected(key: &str, env: &Environment) -> bool {
    const ANSWERS: &str = "customApiKeyResponses";
    let place = &Client::ClaudeCode.facts().servers;
    let Ok(Some(text)) = health_edit::read(&place.folder(env).join(place.file)) else {
        return false;
    };
    Document::parse(&text, Format::Json, &[&[ANSWERS]]).is_ok_and(|notes| {
        let refused = notes.value()[ANSWERS]["rejected"].as_array().into_iter().flatten();
        refused.filter_map(Value::as_str).any(|end| !end.is_empty() && key.trim().ends_with(end))
    })
}

/// Codex does not change its file when a refresh is refused, so a refusal cannot be detected.
fn codex(saved: &Value) -> Option<State> {
    let uses_login = match saved["auth_mode"].as_str() {
        Some(mode) => mode.starts_with("chatgpt"),
        None => !is_set(&saved["OPENAI_API_KEY"]),
    };
    let tokens = Some(&saved["tokens"]).filter(|tokens| uses_login && tokens.is_object())?;
    Some(state_of(&tokens["refresh_token"], tokens["access_token"].as_str().and_then(jwt_end)))
}

fn jwt_end(token: &str) -> Option<DateTime<Utc>> {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    DateTime::from_timestamp(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()?, 0)
}

fn gemini(saved: &Value, file: &Path, env: &Environment) -> Option<State> {
    let own = settings(&file.with_file_name("settings.json"), Format::Commented);
    let is_on = |name| env.var(name) == Some("true");
    let has_key =
        ["GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"].iter().any(|it| env.var(it).is_some());
    let uses_login = match own["security"]["auth"]["selectedType"].as_str() {
        Some(chosen) => chosen == "oauth-personal",
        None => is_on("GOOGLE_GENAI_USE_GCA") || !has_key && !is_on("GOOGLE_GENAI_USE_VERTEXAI"),
    };
    (uses_login && !is_on("GEMINI_FORCE_ENCRYPTED_FILE_STORAGE"))
        .then(|| state_of(&saved["refresh_token"], from_millis(&saved["expiry_date"])))
}

/// The provider in Hermes's settings. If none is set, an API key takes precedence over the provider
/// of the last login.
fn hermes_provider(saved: &Value, folder: &Path, env: &Environment) -> Option<String> {
    let own = settings(&folder.join("config.yaml"), Format::Yaml);
    if let Some(chosen) = own["model"]["provider"].as_str().filter(|it| !["", "auto"].contains(it))
    {
        return Some(chosen.into());
    }
    // Hermes's `.env` overrides the shell's variables.
    let own = dotenv::read(&folder.join(".env"), Dialect::Shell, env).unwrap_or_default();
    let value = |name: &str| own.get(name).map(String::as_str).or(env.var(name));
    let has_key = ["OPENAI_API_KEY", "OPENROUTER_API_KEY"]
        .into_iter()
        .filter_map(value)
        .any(|it| !it.is_empty());
    saved["active_provider"].as_str().filter(|_| !has_key).map(Into::into)
}

fn hermes(saved: &Value, provider: &str) -> Option<State> {
    let pool = saved["credential_pool"][provider].as_array().map_or(&[][..], Vec::as_slice);
    let own = &saved["providers"][provider];
    if !pool.is_empty() {
        // Hermes falls back to the next entry, so one working entry is enough.
        let lives = pool.iter().any(|entry| entry["last_status"] != "dead");
        let has_login = own.is_object() || pool.iter().any(|entry| entry["auth_type"] != "api_key");
        return has_login.then_some(if lives { State::Renews } else { State::Refused });
    }
    // Check the tokens first, since a new login does not clear the old one's error.
    let has_token = |it: &Value| is_set(&it["access_token"]) || is_set(&it["refresh_token"]);
    if has_token(own) || has_token(&own["tokens"]) {
        return Some(State::Renews);
    }
    (own["last_auth_error"]["relogin_required"] == true).then_some(State::Refused)
}
