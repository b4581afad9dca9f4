//! Where each client keeps its servers and how it starts them. A new client is a new row.

use std::time::Duration;

use super::{
    client::{Client, Inherits, Keys, Tilde},
    document::Format,
    expand::Syntax::{Bare, Braced, Capitals, Curly, Editor, Fallback},
    quirks, records,
};
use crate::launch::Transport::{Http, HttpThenSse, Sse};

pub(super) static CLIENTS: [&Client; 13] = [
    &HERMES,
    &CLAUDE_CODE,
    &CLAUDE_DESKTOP,
    &CURSOR,
    &VS_CODE,
    &COPILOT,
    &CODEX,
    &GEMINI,
    &WINDSURF,
    &ZED,
    &OPENCODE,
    &GOOSE,
    &OPENCLAW,
];

/// Whose a file is when only its keys can tell, in the order that they are tried.
pub(super) static BY_KEYS: [&Client; 8] =
    [&UNKNOWN, &CODEX, &HERMES, &VS_CODE, &ZED, &OPENCLAW, &OPENCODE, &GOOSE];

/// What the TypeScript SDK passes on.
pub(super) const SDK_VARIABLES: &[&str] = &["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"];

const fn seconds(n: u64) -> Option<Duration> {
    Some(Duration::from_secs(n))
}

const KEYS: Keys = Keys {
    command: "command",
    command_is_list: false,
    env: "env",
    env_alias: None,
    env_file: None,
    cwd: &[],
    url: &[("url", HttpThenSse)],
    headers: "headers",
    start_limit: &[],
    tool_filter: None,
};

const USUAL: Client = Client {
    id: "file",
    name: "the client",
    user_files: &[],
    project_files: &[],
    unread_files: &[],
    format: Format::Jsonc,
    table: &["mcpServers"],
    marks: &[],
    has_local_scope: false,
    merges: false,
    records: |_, _| records::Records::default(),
    keys: KEYS,
    vet: |_| Ok(()),
    is_strict: false,
    address: |reader, written| Ok(reader.expand(written)),
    adjust: |_, _| Ok(()),
    syntax: &[],
    unset_is_empty: false,
    dotenv: None,
    tilde: Tilde::Nowhere,
    inherits: Inherits::All,
    start_limit: None,
};

/// Many clients share `mcpServers`, so this takes what any of them would.
pub(super) static UNKNOWN: Client = Client {
    format: Format::Json5,
    keys: Keys {
        env_file: Some("envFile"),
        cwd: &["cwd"],
        url: &[("url", HttpThenSse), ("httpUrl", Http), ("serverUrl", HttpThenSse)],
        ..KEYS
    },
    syntax: &[Braced, Fallback, Editor],
    tilde: Tilde::Everywhere,
    ..USUAL
};

static HERMES: Client = Client {
    id: "hermes",
    name: "Hermes",
    user_files: &["${HERMES_HOME:-~/.hermes}/config.yaml"],
    format: Format::Yaml,
    table: &["mcp_servers"],
    keys: Keys {
        url: &[("url", Http)],
        start_limit: &[("connect_timeout", 1.0)],
        tool_filter: Some(("/tools/include", "/tools/exclude")),
        ..KEYS
    },
    vet: quirks::vet_hermes,
    adjust: quirks::adjust_hermes,
    syntax: &[Braced, Editor],
    dotenv: Some(".env"),
    tilde: Tilde::InCommand,
    inherits: Inherits::Only(&[
        "PATH", "HOME", "USER", "LANG", "LC_ALL", "TERM", "SHELL", "TMPDIR", "XDG_",
    ]),
    start_limit: seconds(60),
    ..USUAL
};

static CLAUDE_CODE: Client = Client {
    id: "claude-code",
    name: "Claude Code",
    user_files: &["${CLAUDE_CONFIG_DIR:-~}/.claude.json"],
    project_files: &[".mcp.json"],
    unread_files: &["~/.claude/.mcp.json", "~/.claude/mcp.json", "~/.claude/settings.json"],
    format: Format::Json,
    marks: &[&["projects"]],
    has_local_scope: true,
    records: records::claude_code,
    keys: Keys { url: &[("url", Http)], ..KEYS },
    vet: quirks::vet_claude_code,
    adjust: quirks::adjust_claude_code,
    syntax: &[Braced, Fallback],
    start_limit: seconds(30),
    ..USUAL
};

static CLAUDE_DESKTOP: Client = Client {
    id: "claude-desktop",
    name: "Claude Desktop",
    user_files: &[
        "~/Library/Application Support/Claude/claude_desktop_config.json",
        "${XDG_CONFIG_HOME:-~/.config}/Claude/claude_desktop_config.json",
    ],
    format: Format::Json,
    vet: quirks::vet_claude_desktop,
    inherits: Inherits::Only(SDK_VARIABLES),
    start_limit: seconds(60),
    ..USUAL
};

static CURSOR: Client = Client {
    id: "cursor",
    name: "Cursor",
    user_files: &["~/.cursor/mcp.json"],
    project_files: &[".cursor/mcp.json"],
    keys: Keys { env_file: Some("envFile"), cwd: &["cwd"], ..KEYS },
    syntax: &[Editor],
    unset_is_empty: true,
    ..USUAL
};

static VS_CODE: Client = Client {
    id: "vscode",
    name: "VS Code",
    user_files: &[
        "~/Library/Application Support/Code/User/mcp.json",
        "${XDG_CONFIG_HOME:-~/.config}/Code/User/mcp.json",
    ],
    project_files: &[".vscode/mcp.json"],
    table: &["servers"],
    keys: Keys { env_file: Some("envFile"), cwd: &["cwd"], ..KEYS },
    vet: quirks::vet_vs_code,
    adjust: quirks::adjust_vs_code,
    syntax: &[Editor],
    unset_is_empty: true,
    tilde: Tilde::Everywhere,
    ..USUAL
};

/// VS Code reads this file too, but it has a shape of its own.
static COPILOT: Client = Client {
    id: "copilot",
    name: "Copilot",
    user_files: &["${COPILOT_HOME:-~/.copilot}/mcp-config.json"],
    project_files: &[".github/mcp.json"],
    records: records::copilot,
    keys: Keys { cwd: &["cwd"], ..KEYS },
    syntax: &[Bare, Braced, Fallback],
    ..USUAL
};

static CODEX: Client = Client {
    id: "codex",
    name: "Codex",
    user_files: &["${CODEX_HOME:-~/.codex}/config.toml"],
    project_files: &[".codex/config.toml"],
    format: Format::Toml,
    table: &["mcp_servers"],
    merges: true,
    records: records::codex,
    keys: Keys {
        cwd: &["cwd"],
        url: &[("url", Http)],
        headers: "http_headers",
        start_limit: &[("startup_timeout_sec", 1.0), ("startup_timeout_ms", 0.001)],
        tool_filter: Some(("/enabled_tools", "/disabled_tools")),
        ..KEYS
    },
    vet: quirks::codex::vet,
    is_strict: true,
    adjust: quirks::codex::adjust,
    inherits: Inherits::Only(&[
        "HOME",
        "LOGNAME",
        "PATH",
        "SHELL",
        "USER",
        "__CF_USER_TEXT_ENCODING",
        "LANG",
        "LC_ALL",
        "TERM",
        "TMPDIR",
        "TZ",
        "SSL_CERT_FILE",
        "NODE_EXTRA_CA_CERTS",
        "REQUESTS_CA_BUNDLE",
        "CURL_CA_BUNDLE",
        "PIP_CERT",
        "GIT_SSL_CAINFO",
        "CARGO_HTTP_CAINFO",
        "BUNDLE_SSL_CA_CERT",
        "CODEX_CA_CERTIFICATE",
        "NPM_CONFIG_CAFILE",
        "npm_config_cafile",
    ]),
    start_limit: seconds(30),
    ..USUAL
};

static GEMINI: Client = Client {
    id: "gemini",
    name: "Gemini CLI",
    user_files: &["${GEMINI_CLI_HOME:-~}/.gemini/settings.json"],
    project_files: &[".gemini/settings.json"],
    format: Format::Commented,
    marks: &[&["mcp", "excluded"], &["mcp", "allowed"]],
    records: records::gemini,
    keys: Keys {
        cwd: &["cwd"],
        url: &[("httpUrl", Http), ("url", HttpThenSse)],
        start_limit: &[("timeout", 0.001)],
        tool_filter: Some(("/includeTools", "/excludeTools")),
        ..KEYS
    },
    adjust: quirks::adjust_gemini,
    syntax: &[Bare, Braced, Fallback],
    inherits: Inherits::AllBut {
        words: &[
            "TOKEN",
            "SECRET",
            "PASSWORD",
            "PASSWD",
            "KEY",
            "AUTH",
            "CREDENTIAL",
            "CREDS",
            "PRIVATE",
            "CERT",
        ],
        names: &[
            "CLIENT_ID",
            "DB_URI",
            "DATABASE_URL",
            "CONNECTION_STRING",
            "AWS_DEFAULT_REGION",
            "AZURE_CLIENT_ID",
            "AZURE_TENANT_ID",
            "SLACK_WEBHOOK_URL",
            "TWILIO_ACCOUNT_SID",
            "GOOGLE_CLOUD_PROJECT",
            "GOOGLE_CLOUD_ACCOUNT",
            "FIREBASE_PROJECT_ID",
        ],
    },
    start_limit: seconds(600),
    ..USUAL
};

static WINDSURF: Client = Client {
    id: "windsurf",
    name: "Windsurf",
    user_files: &[
        "${XDG_CONFIG_HOME:-~/.config}/devin/mcp_config.json",
        "~/.codeium/windsurf/mcp_config.json",
        "~/.codeium/mcp_config.json",
    ],
    project_files: &[".devin/mcp_config.json"],
    keys: Keys { url: &[("serverUrl", HttpThenSse), ("url", HttpThenSse)], ..KEYS },
    syntax: &[Editor],
    unset_is_empty: true,
    ..USUAL
};

static ZED: Client = Client {
    id: "zed",
    name: "Zed",
    user_files: &["${XDG_CONFIG_HOME:-~/.config}/zed/settings.json"],
    project_files: &[".zed/settings.json"],
    table: &["context_servers"],
    keys: Keys { start_limit: &[("timeout", 1.0)], ..KEYS },
    vet: quirks::vet_zed,
    adjust: quirks::adjust_zed,
    tilde: Tilde::InCommand,
    start_limit: seconds(60),
    ..USUAL
};

static OPENCODE: Client = Client {
    id: "opencode",
    name: "OpenCode",
    user_files: &[
        "${OPENCODE_CONFIG:-}",
        "${XDG_CONFIG_HOME:-~/.config}/opencode/opencode.jsonc",
        "${XDG_CONFIG_HOME:-~/.config}/opencode/opencode.json",
    ],
    project_files: &["opencode.jsonc", "opencode.json"],
    table: &["mcp"],
    merges: true,
    keys: Keys {
        command_is_list: true,
        env: "environment",
        cwd: &["cwd"],
        start_limit: &[("timeout", 0.001)],
        ..KEYS
    },
    vet: quirks::vet_opencode,
    syntax: &[Curly],
    unset_is_empty: true,
    start_limit: seconds(30),
    ..USUAL
};

static GOOSE: Client = Client {
    id: "goose",
    name: "Goose",
    user_files: &["${XDG_CONFIG_HOME:-~/.config}/goose/config.yaml"],
    format: Format::Yaml,
    table: &["extensions"],
    records: records::goose,
    keys: Keys {
        command: "cmd",
        env: "envs",
        env_alias: Some("env"),
        url: &[("uri", Http)],
        start_limit: &[("timeout", 1.0)],
        ..KEYS
    },
    vet: quirks::goose::vet,
    address: quirks::goose::address,
    adjust: quirks::goose::adjust,
    start_limit: seconds(300),
    ..USUAL
};

static OPENCLAW: Client = Client {
    id: "openclaw",
    name: "OpenClaw",
    user_files: &["${OPENCLAW_CONFIG_PATH:-}", "${OPENCLAW_STATE_DIR:-~/.openclaw}/openclaw.json"],
    format: Format::Json5,
    table: &["mcp", "servers"],
    records: records::openclaw,
    keys: Keys {
        cwd: &["cwd", "workingDirectory"],
        url: &[("url", Sse)],
        start_limit: &[("connectionTimeoutMs", 0.001)],
        ..KEYS
    },
    adjust: quirks::adjust_openclaw,
    syntax: &[Capitals],
    inherits: Inherits::Only(SDK_VARIABLES),
    start_limit: seconds(30),
    ..USUAL
};
