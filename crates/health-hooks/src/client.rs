//! The clients, and the facts in which they differ.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
    str::FromStr,
};

use health_core::Environment;

/// An agent client that can run our hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Client {
    /// Anthropic's Claude Code.
    ClaudeCode,
    /// OpenAI's Codex CLI.
    Codex,
    /// Google's Gemini CLI.
    Gemini,
    /// Nous Research's Hermes Agent.
    Hermes,
}

/// The name is not that of a [`Client`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no client {0:?}; there are claude-code, codex, gemini and hermes")]
pub struct UnknownClient(String);

/// Where a client keeps one kind of setting.
pub(crate) struct Place {
    /// The variable that moves the folder.
    dir_var: &'static str,
    dir: &'static str,
    pub(crate) file: &'static str,
    /// The top-level key, if the setting is not the whole file.
    pub(crate) section: &'static str,
}

impl Place {
    pub(crate) fn folder(&self, env: &Environment) -> PathBuf {
        env.resolve(env.var(self.dir_var).unwrap_or(self.dir))
    }
}

pub(crate) struct Facts {
    name: &'static str,
    program: &'static str,
    /// For people.
    pub(crate) title: &'static str,
    /// The events that we ask for.
    pub(crate) events: &'static [&'static str],
    pub(crate) hooks: Place,
    pub(crate) servers: Place,
    pub(crate) login: Place,
    next_step: &'static str,
}

const fn place(
    dir_var: &'static str,
    dir: &'static str,
    file: &'static str,
    section: &'static str,
) -> Place {
    Place { dir_var, dir, file, section }
}

const CLAUDE_CODE: Facts = Facts {
    name: "claude-code",
    program: "claude",
    title: "Claude Code",
    events: &[
        "SessionStart",
        "UserPromptSubmit",
        "PostToolUse",
        "PostToolUseFailure",
        "Notification",
        "Stop",
        "StopFailure",
        "Interrupt",
        "SessionEnd",
    ],
    hooks: place("CLAUDE_CONFIG_DIR", "~/.claude", "settings.json", "hooks"),
    servers: place("CLAUDE_CONFIG_DIR", "~", ".claude.json", "mcpServers"),
    login: place("CLAUDE_CONFIG_DIR", "~/.claude", ".credentials.json", "claudeAiOauth"),
    next_step: "Restart Claude Code. It asks before the agent first uses one of the tools.",
};

const CODEX: Facts = Facts {
    name: "codex",
    program: "codex",
    title: "Codex",
    events: &[
        "SessionStart",
        "UserPromptSubmit",
        "PostToolUse",
        "PermissionRequest",
        "Stop",
        "Interrupt",
        "SessionEnd",
    ],
    hooks: place("CODEX_HOME", "~/.codex", "hooks.json", "hooks"),
    servers: place("CODEX_HOME", "~/.codex", "config.toml", "mcp_servers"),
    login: place("CODEX_HOME", "~/.codex", "auth.json", ""),
    next_step: "Codex runs no hook until you trust it: restart Codex, and review them in /hooks.",
};

const GEMINI: Facts = Facts {
    name: "gemini",
    program: "gemini",
    title: "Gemini CLI",
    events: &[
        "SessionStart",
        "BeforeAgent",
        "AfterTool",
        "Notification",
        "AfterAgent",
        "SessionEnd",
    ],
    hooks: place("GEMINI_CLI_HOME", "~", ".gemini/settings.json", "hooks"),
    servers: place("GEMINI_CLI_HOME", "~", ".gemini/settings.json", "mcpServers"),
    login: place("GEMINI_CLI_HOME", "~", ".gemini/oauth_creds.json", ""),
    next_step: "Restart Gemini CLI. It runs hooks and MCP servers only in a folder that you trust.",
};

const HERMES: Facts = Facts {
    name: "hermes",
    program: "hermes",
    title: "Hermes",
    events: &[
        "on_session_start",
        "pre_llm_call",
        "post_tool_call",
        "api_request_error",
        "on_session_end",
        "on_session_finalize",
    ],
    hooks: place("HERMES_HOME", "~/.hermes", "config.yaml", "hooks"),
    servers: place("HERMES_HOME", "~/.hermes", "config.yaml", "mcp_servers"),
    login: place("HERMES_HOME", "~/.hermes", "auth.json", ""),
    next_step: "Hermes asks about each new hook at its next start in a terminal. \
                Without a terminal, start it once with HERMES_ACCEPT_HOOKS=1.",
};

impl Client {
    /// Every client.
    pub const ALL: &[Self] = &[Self::ClaudeCode, Self::Codex, Self::Gemini, Self::Hermes];

    /// Its name on the command line, which is also that of its team.
    pub fn as_str(self) -> &'static str {
        self.facts().name
    }

    /// Its name for people, such as `Claude Code`.
    pub fn title(self) -> &'static str {
        self.facts().title
    }

    /// Whether the user has it: its settings are there, or its program is on `PATH`.
    pub fn is_present(self, env: &Environment) -> bool {
        let Facts { hooks, servers, program, .. } = self.facts();
        hooks.folder(env).join(hooks.file).parent().is_some_and(Path::is_dir)
            || servers.folder(env).join(servers.file).exists()
            || env.which(program).is_some()
    }

    /// What the user must do before the client runs newly installed hooks.
    pub fn next_step(self) -> &'static str {
        self.facts().next_step
    }

    /// The folders under its own that are each a whole home of their own. Any of them may have a
    /// gateway running, whichever is the active one.
    pub(crate) fn profiles(self, folder: &Path) -> Vec<PathBuf> {
        if self != Self::Hermes {
            return Vec::new();
        }
        let is_name = |name: &str| {
            !name.starts_with(['_', '-'])
                && name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'))
        };
        let entries = fs::read_dir(folder.join("profiles")).into_iter().flatten().flatten();
        let named = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_name));
        let mut profiles: Vec<_> = named.map(|it| it.path()).filter(|it| it.is_dir()).collect();
        profiles.sort();
        profiles
    }

    pub(crate) fn facts(self) -> &'static Facts {
        match self {
            Self::ClaudeCode => &CLAUDE_CODE,
            Self::Codex => &CODEX,
            Self::Gemini => &GEMINI,
            Self::Hermes => &HERMES,
        }
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Client {
    type Err = UnknownClient;

    fn from_str(name: &str) -> Result<Self, UnknownClient> {
        let found = Self::ALL.iter().find(|client| client.as_str() == name);
        found.copied().ok_or_else(|| UnknownClient(name.into()))
    }
}
