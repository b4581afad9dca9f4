//! Windsurf, also called Devin Desktop.

use crate::{
    config::{
        client::{Client, DEFAULTS},
        expand::Syntax::Editor,
        rules::{DEFAULT_KEYS, DEFAULT_RULES, Keys, Rules},
    },
    launch::Transport::HttpThenSse,
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "windsurf",
    name: "Windsurf",
    user_files: &[
        "${XDG_CONFIG_HOME:-~/.config}/devin/mcp_config.json",
        "~/.codeium/windsurf/mcp_config.json",
        "~/.codeium/mcp_config.json",
    ],
    project_files: &[".devin/mcp_config.json"],
    rules: Rules {
        keys: Keys { url: &[("serverUrl", HttpThenSse), ("url", HttpThenSse)], ..DEFAULT_KEYS },
        syntax: &[Editor],
        unset_is_empty: true,
        ..DEFAULT_RULES
    },
    ..DEFAULTS
};
