//! GitHub Copilot CLI.

use crate::config::{
    client::{Client, DEFAULTS},
    entry::string_set,
    expand::Syntax::{Bare, Braced, Fallback},
    files::{Files, Owner},
    records::Records,
    rules::{DEFAULT_KEYS, DEFAULT_RULES, Keys, Rules},
    table::Table,
};

/// VS Code reads this file too, but it has a shape of its own.
pub(in crate::config) static CLIENT: Client = Client {
    id: "copilot",
    name: "Copilot",
    user_files: &["${COPILOT_HOME:-~/.copilot}/mcp-config.json"],
    project_files: &[".github/mcp.json"],
    records,
    rules: Rules {
        keys: Keys { cwd: &["cwd"], ..DEFAULT_KEYS },
        syntax: &[Bare, Braced, Fallback],
        ..DEFAULT_RULES
    },
    ..DEFAULTS
};

fn records(files: &mut Files, _: &[Table]) -> Records {
    let settings =
        files.json(files.site.locate("${COPILOT_HOME:-~/.copilot}/settings.json"), Owner::User);
    Records { disabled: string_set(settings.get(&["disabledMcpServers"])), ..Records::default() }
}
