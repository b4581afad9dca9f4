//! Zed.

use health_core::support::text::shell_word;
use serde_json::Value;

use crate::{
    config::{
        client::{Client, USUAL},
        entry::{Entry, Verdict, unverifiable},
        reader::Reader,
        rules::{KEYS, Keys, RULES, Rules, Tilde, seconds},
    },
    launch::Launch,
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "zed",
    name: "Zed",
    user_files: &["${XDG_CONFIG_HOME:-~/.config}/zed/settings.json"],
    project_files: &[".zed/settings.json"],
    table: &["context_servers"],
    vet,
    adjust,
    reshape,
    rules: Rules {
        keys: Keys { start_limit: &[("timeout", 1.0)], ..KEYS },
        tilde: Tilde::InCommand,
        start_limit: seconds(60),
        ..RULES
    },
    ..USUAL
};

/// Older files have `"command": {"path": ..., "args": ..., "env": ...}`.
fn reshape(entry: &mut Entry) {
    if let Some(Value::Object(inner)) = entry.get("command").cloned()
        && let Some(path) = inner.get("path").cloned()
    {
        entry.extend(inner);
        entry.insert("command".into(), path);
    }
}

fn vet(entry: &Entry) -> Verdict {
    let is_extension = entry.is_empty()
        || ["settings", "source", "enabled"].iter().any(|key| entry.contains_key(*key));
    if is_extension && !entry.contains_key("command") && !entry.contains_key("url") {
        return unverifiable("A Zed extension starts it, by a command that is not in the config");
    }
    Ok(())
}

/// Zed hands the command to a shell, which matters only when it is more than a program's name.
fn adjust(_: &mut Reader, launch: &mut Launch) -> Verdict {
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
