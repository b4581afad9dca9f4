//! Windsurf, also called Devin Desktop.

use crate::{
    config::{
        client::{Client, USUAL},
        expand::Syntax::Editor,
        rules::{KEYS, Keys, RULES, Rules},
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
        keys: Keys { url: &[("serverUrl", HttpThenSse), ("url", HttpThenSse)], ..KEYS },
        syntax: &[Editor],
        unset_is_empty: true,
        ..RULES
    },
    ..USUAL
};
