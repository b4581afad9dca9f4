//! VS Code.

use std::path::Path;

use serde_json::Value;

use crate::{
    config::{
        client::{Client, DEFAULTS},
        entry::{Entry, EntryResult, unverifiable},
        expand::Syntax::Editor,
        log_format::{Logs, editor_line},
        reader::Reader,
        rules::{DEFAULT_KEYS, DEFAULT_RULES, Keys, Rules, Tilde},
    },
    launch::Launch,
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "vscode",
    name: "VS Code",
    user_files: &[
        "~/Library/Application Support/Code/User/mcp.json",
        "${XDG_CONFIG_HOME:-~/.config}/Code/User/mcp.json",
    ],
    project_files: &[".vscode/mcp.json"],
    table: &["servers"],
    validate,
    adjust,
    unread_project_files: &[".vscode/.mcp.json"],
    logs: Some(Logs {
        folders: &[
            "~/Library/Application Support/Code/logs",
            "${XDG_CONFIG_HOME:-~/.config}/Code/logs",
        ],
        patterns: log_patterns,
        read: |line, _| editor_line(line, LOG_PHRASES),
    }),
    rules: Rules {
        keys: Keys { env_file: Some("envFile"), cwd: &["cwd"], ..DEFAULT_KEYS },
        syntax: &[Editor],
        unset_is_empty: true,
        tilde: Tilde::Everywhere,
        ..DEFAULT_RULES
    },
    ..DEFAULTS
};

fn validate(entry: &Entry) -> EntryResult {
    if entry.get("sandboxEnabled") == Some(&Value::Bool(true)) {
        return unverifiable("VS Code runs it in a sandbox, which a probe would not");
    }
    Ok(())
}

/// An entry's `PATH` is added to the editor's.
fn adjust(reader: &mut Reader, launch: &mut Launch) -> EntryResult {
    if let (Launch::Local(local), Some(inherited)) = (launch, reader.site.env.var("PATH"))
        && let Some(own) = reader.table("env")?.get("PATH")
    {
        local.env.insert("PATH".into(), format!("{inherited}:{own}"));
    }
    Ok(())
}

/// "Connection state: Running" comes before the handshake, and proves nothing.
const LOG_PHRASES: [&[&str]; 3] = [
    &["Connection state: Starting"],
    &["Discovered "],
    &["Connection state: Error", "Server exited before responding"],
];

/// The log of a workspace's server does not say which workspace, so only the user's are read.
fn log_patterns(name: &str, project: Option<&Path>) -> Vec<String> {
    let name = glob::Pattern::escape(name);
    let own = format!("*/window*/mcpServer.mcp.config.usrlocal.{name}.log");
    Vec::from_iter(project.is_none().then_some(own))
}
