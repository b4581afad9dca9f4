//! What an app's `agent_backend` means: which provider it talks to, and what it needs installed.

use super::app::{App, Config, Dependency};
use crate::{Credential, Environment, Provider, ProviderKind};

enum Needs {
    /// A module, and the PyPI package that holds it.
    Module(&'static str, &'static str),
    /// A program, and the command that installs it.
    Program(&'static str, &'static str),
}

struct Backend {
    name: &'static str,
    needs: Needs,
    /// The setting that selects the provider, and its default. `None`: it signs in by itself.
    provider: Option<(&'static str, &'static str)>,
    model_setting: Option<&'static str>,
}

const CLAUDE_SDK: &str = "claude_agent_sdk";

const BACKENDS: [Backend; 8] = [
    Backend {
        name: CLAUDE_SDK,
        needs: Needs::Module("claude_agent_sdk", "claude-agent-sdk"),
        provider: Some(("claude_sdk_provider", "anthropic")),
        model_setting: Some("claude_sdk_model"),
    },
    Backend {
        name: "openai_agents",
        needs: Needs::Module("agents", "openai-agents"),
        provider: Some(("openai_agents_provider", "openai")),
        model_setting: Some("openai_agents_model"),
    },
    Backend {
        name: "google_adk",
        needs: Needs::Module("google.adk", "google-adk"),
        provider: Some(("google_adk_provider", "gemini")),
        model_setting: Some("google_adk_model"),
    },
    Backend {
        name: "codex_cli",
        needs: Needs::Program("codex", "npm install -g @openai/codex"),
        provider: None,
        model_setting: None,
    },
    Backend {
        name: "opencode",
        needs: Needs::Program("opencode", "npm install -g opencode-ai"),
        provider: None,
        model_setting: None,
    },
    Backend {
        name: "copilot_sdk",
        needs: Needs::Program("copilot", "npm install -g @github/copilot"),
        provider: None,
        model_setting: None,
    },
    Backend {
        name: "open_interpreter",
        needs: Needs::Module("interpreter", "open-interpreter"),
        provider: Some(("llm_provider", "auto")),
        model_setting: None,
    },
    Backend {
        name: "Mudabbir_native",
        needs: Needs::Module("interpreter", "open-interpreter"),
        provider: Some(("llm_provider", "auto")),
        model_setting: None,
    },
];

/// The backend and the config that selects it, or why it is not known.
fn selected<'a>(app: &App, env: &'a Environment) -> Result<(&'static Backend, Config<'a>), String> {
    let config = app.config(env).map_err(|_| "The backend is not known: its config is broken")?;
    let name = config.get("agent_backend").unwrap_or(CLAUDE_SDK);
    match BACKENDS.iter().find(|backend| backend.name.eq_ignore_ascii_case(name)) {
        Some(backend) => Ok((backend, config)),
        None => Err(format!("Unknown backend \"{name}\", so its needs are not known")),
    }
}

/// Returns the name of the app or backend, and its dependencies.
pub(super) fn dependencies(
    app: &App,
    env: &Environment,
) -> Result<(&'static str, Vec<Dependency>), String> {
    if !app.dependencies.is_empty() {
        return Ok(("the app", app.dependencies.clone()));
    }
    let (backend, _) = selected(app, env)?;
    let dependency = match backend.needs {
        Needs::Module(name, package) => {
            Dependency::Module { name: name.into(), package: package.into() }
        }
        Needs::Program(name, install) => {
            Dependency::Program { name: name.into(), install: Some(install) }
        }
    };
    Ok((backend.name, vec![dependency]))
}

/// The provider that the app will talk to, or why it is not known.
pub(super) fn provider(app: &App, env: &Environment) -> Result<Provider, String> {
    let (backend, config) = selected(app, env)?;
    let Some((setting, default)) = backend.provider else {
        return Err(format!("{} signs in by itself, and its login is never read", backend.name));
    };
    let has_vault = app.secrets_file.metadata().is_ok_and(|meta| meta.len() > 0);
    let name = match config.get(setting).unwrap_or(default) {
        "auto" => automatic_choice(&config, env, has_vault)?,
        name => name,
    };
    let mut provider =
        named(name, &config).ok_or_else(|| format!("Unknown provider \"{name}\" in {setting}"))?;
    if provider.kind().needs_key() {
        let model = match backend.model_setting {
            Some(setting) => config.get(setting),
            None => config.get(&format!("{}_model", provider.kind().as_str())),
        };
        // Claude Code's short names, such as "sonnet", are not model ids.
        if let Some(model) = model.filter(|model| model.contains(['-', '/'])) {
            provider = provider.with_model(model);
        }
    }

    let in_vault = "A key may be in the encrypted secrets file, which is never opened";
    let unseen = match provider.credential(env) {
        Credential::Missing(_) if has_vault => in_vault,
        Credential::NotNeeded if has_vault && provider.kind() != ProviderKind::Ollama => in_vault,
        Credential::Missing(_)
            if backend.name == CLAUDE_SDK && name == "anthropic" && has_claude_login(env) =>
        {
            "Claude Code has a login of its own, which this check does not test"
        }
        _ => return Ok(provider),
    };
    Ok(provider.with_credential(Credential::Unseen(unseen.into())))
}

/// The provider that the app calls `name`, with the app's settings for it.
pub(super) fn named(name: &str, config: &Config<'_>) -> Option<Provider> {
    use ProviderKind::*;
    let (kind, prefix, base_url) = match name {
        "anthropic" => (Anthropic, name, None),
        "openai" => (OpenAi, name, None),
        "gemini" | "google" => (Gemini, "google", None),
        "openrouter" => (OpenRouter, name, None),
        "ollama" => (Ollama, name, config.get("ollama_host").map(String::from)),
        "openai_compatible" => {
            (OpenAiCompatible, name, config.get("openai_compatible_base_url").map(String::from))
        }
        "litellm" => {
            let base = config.get("litellm_api_base").unwrap_or("http://localhost:4000");
            let root = base.trim_end_matches('/').trim_end_matches("/v1");
            (OpenAiCompatible, name, Some(format!("{root}/v1")))
        }
        _ => return None,
    };
    let mut provider = Provider::new(kind);
    if let Some(url) = base_url {
        provider = provider.with_base_url(url);
    }
    if let Some(model) = config.get(&format!("{prefix}_model")).filter(|_| !kind.needs_key()) {
        provider = provider.with_model(model);
    }
    if let Some(key) = config.api_key(&format!("{prefix}_api_key")) {
        provider = provider.with_credential(Credential::Key(key));
    }
    Some(provider)
}

/// The app takes the first provider that has a key, and Ollama when none has.
fn automatic_choice(
    config: &Config<'_>,
    env: &Environment,
    has_vault: bool,
) -> Result<&'static str, &'static str> {
    let has_key = |name: &&str| {
        named(name, config).is_some_and(|found| matches!(found.credential(env), Credential::Key(_)))
    };
    let order = ["anthropic", "openai", "gemini", "openrouter", "openai_compatible", "litellm"];
    match order.into_iter().find(has_key) {
        Some(name) => Ok(name),
        None if has_vault => Err("llm_provider is \"auto\", and the keys that decide it may be \
                                  in the encrypted secrets file, which is never opened"),
        None => Ok("ollama"),
    }
}

fn has_claude_login(env: &Environment) -> bool {
    const SIGNS: [&str; 6] = [
        "CLAUDE_CODE_OAUTH_TOKEN",
        "POCKETPAW_CLAUDE_CODE_OAUTH_TOKEN",
        "ANTHROPIC_PROFILE",
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
        "CLAUDE_CODE_USE_FOUNDRY",
    ];
    let dir = env.resolve(env.var("CLAUDE_CONFIG_DIR").unwrap_or("~/.claude"));
    SIGNS.iter().any(|name| env.var(name).is_some())
        || dir.join(".credentials.json").exists()
        // On macOS the login is in the Keychain, so having used Claude Code is the only sign.
        || (cfg!(target_os = "macos") && dir.exists())
}
