//! Zed.

use health_core::support::text::shell_word;
use serde_json::Value;

use crate::{
    config::{
        client::{Client, DEFAULTS},
        entry::{Entry, EntryResult, unverifiable},
        reader::Reader,
        rules::{DEFAULT_KEYS, DEFAULT_RULES, Keys, Rules, Tilde, seconds},
    },
    launch::Launch,
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "zed",
    name: "Zed",
    user_files: &["${XDG_CONFIG_HOME:-~/.config}/zed/settings.json"],
    project_files: &[".zed/settings.json"],
    table: &["context_servers"],
    validate,
    adjust,
    normalize,
    rules: Rules {
        keys: Keys { start_limit: &[("timeout", 1.0)], ..DEFAULT_KEYS },
        tilde: Tilde::InCommand,
        start_limit: seconds(60),
        ..DEFAULT_RULES
    },
    ..DEFAULTS
};

/// Older files have `"command": {"path": ..., "args": ..., "env": ...}`.
fn normalize(entry: &mut Entry) {
    if let Some(Value::Object(inner)) = entry.get("command").cloned()
        && let Some(path) = inner.get("path").cloned()
    {
        entry.extend(inner);
        entry.insert("command".into(), path);
    }
}

fn validate(entry: &Entry) -> EntryResult {
    let is_extension = entry.is_empty()
        || ["settings", "source", "enabled"].iter().any(|key| entry.contains_key(*key));
    if is_extension && !entry.contains_key("command") && !entry.contains_key("url") {
        return unverifiable("A Zed extension starts it, by a command that is not in the config");
    }
    Ok(())
}

/// Zed hands the command to a shell, which matters only when it is more than a program's name.
fn adjust(_: &mut Reader, launch: &mut Launch) -> EntryResult {
    if let Launch::Local(local) = launch
        && local.program.contains([' ', '$'])
        && local.executable().is_none()
    {
        let words =
            std::iter::once(local.program.clone()).chain(local.args.iter().map(|a| shell_word(a)));
        local.args = vec!["-c".into(), words.collect::<Vec<_>>().join(" ")];
        local.program = "/bin/sh".into();
    }
    Ok(())
}
