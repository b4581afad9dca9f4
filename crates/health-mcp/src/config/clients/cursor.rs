//! Cursor.

use std::path::Path;

use crate::config::{
    client::{Client, DEFAULTS},
    expand::Syntax::Editor,
    log_format::{Logs, editor_line},
    rules::{DEFAULT_KEYS, DEFAULT_RULES, Keys, Rules},
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "cursor",
    name: "Cursor",
    user_files: &["~/.cursor/mcp.json"],
    project_files: &[".cursor/mcp.json"],
    unread_project_files: &[".cursor/.mcp.json"],
    logs: Some(Logs {
        folders: &[
            "~/Library/Application Support/Cursor/logs",
            "${XDG_CONFIG_HOME:-~/.config}/Cursor/logs",
        ],
        patterns: log_patterns,
        read: |line, _| editor_line(line, LOG_PHRASES),
    }),
    rules: Rules {
        keys: Keys { env_file: Some("envFile"), cwd: &["cwd"], ..DEFAULT_KEYS },
        syntax: &[Editor],
        unset_is_empty: true,
        ..DEFAULT_RULES
    },
    ..DEFAULTS
};

const LOG_PHRASES: [&[&str]; 3] = [
    &["Starting new stdio process", "Handling CreateClient action"],
    &["Successfully connected to"],
    &["Client error for command", "Connection failed: ", "MCP error -32000: Connection closed"],
];

fn log_patterns(name: &str, project: Option<&Path>) -> Vec<String> {
    let escape = glob::Pattern::escape;
    let folder = project.and_then(Path::file_name).map(|it| escape(&it.to_string_lossy()));
    let owner = folder.map_or("user".into(), |folder| format!("project-*-{folder}"));
    vec![format!("*/window*/exthost/anysphere.cursor-mcp/MCP {owner}-{}.log", escape(name))]
}
