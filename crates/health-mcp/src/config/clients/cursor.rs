//! Cursor.

use crate::config::{
    client::{Client, USUAL},
    expand::Syntax::Editor,
    rules::{KEYS, Keys, RULES, Rules},
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "cursor",
    name: "Cursor",
    user_files: &["~/.cursor/mcp.json"],
    project_files: &[".cursor/mcp.json"],
    rules: Rules {
        keys: Keys { env_file: Some("envFile"), cwd: &["cwd"], ..KEYS },
        syntax: &[Editor],
        unset_is_empty: true,
        ..RULES
    },
    ..USUAL
};
