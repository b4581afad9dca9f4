//! OpenCode.

use std::{path::Path, time::Duration};

use serde_json::Value;

use crate::config::{
    client::{Client, DEFAULTS},
    entry::{Entry, EntryResult, unverifiable},
    expand::Syntax::Curly,
    files::Files,
    records::Records,
    rules::{DEFAULT_KEYS, DEFAULT_RULES, Keys, Rules, seconds},
    table::{Scope, Table},
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "opencode",
    name: "OpenCode",
    user_files: &[
        "${OPENCODE_CONFIG_DIR:-}/opencode.jsonc",
        "${OPENCODE_CONFIG_DIR:-}/opencode.json",
        "~/.opencode/opencode.jsonc",
        "~/.opencode/opencode.json",
        "${OPENCODE_CONFIG:-}",
        "${XDG_CONFIG_HOME:-~/.config}/opencode/opencode.jsonc",
        "${XDG_CONFIG_HOME:-~/.config}/opencode/opencode.json",
        "${XDG_CONFIG_HOME:-~/.config}/opencode/config.json",
    ],
    place_variables: &["OPENCODE_DISABLE_PROJECT_CONFIG"],
    project_files: &[
        ".opencode/opencode.jsonc",
        ".opencode/opencode.json",
        "opencode.jsonc",
        "opencode.json",
    ],
    unread_project_files: &[".opencode/mcp.json"],
    tables,
    records,
    normalize,
    table: &["mcp"],
    merges: true,
    validate,
    rules: Rules {
        keys: Keys {
            command_is_list: true,
            env: "environment",
            cwd: &["cwd"],
            start_limit: &[("timeout", 0.001)],
            ..DEFAULT_KEYS
        },
        syntax: &[Curly],
        unset_is_empty: true,
        start_limit: seconds(30),
        ..DEFAULT_RULES
    },
    ..DEFAULTS
};

fn tables(files: &mut Files, mut read: Vec<Table>) -> Vec<Table> {
    let site = files.site;
    let is_set = |value: &str| value == "1" || value.eq_ignore_ascii_case("true");
    if site.env.var("OPENCODE_DISABLE_PROJECT_CONFIG").is_some_and(is_set) && !files.only_named {
        read.retain(|table| table.scope == Scope::User);
    }
    // Config folders are loaded last, so they take precedence: the user's, then the outermost.
    let moved = site.locate("${OPENCODE_CONFIG_DIR:-}");
    read.sort_by_key(|table| {
        let is_its_folder = |it: &Path| it.ends_with(".opencode") || Some(it) == moved.as_deref();
        let depth = table.folder.as_ref().map_or(0, |folder| folder.components().count());
        if table.file.parent().is_some_and(is_its_folder) { depth } else { usize::MAX }
    });
    read.iter().flat_map(both_shapes).collect()
}

/// The newer shape has `mcp.servers` and `mcp.timeout`, where the older has only servers.
fn both_shapes(table: &Table) -> Vec<Table> {
    let is_setting = |key: &str| {
        let is_plain =
            |field| table.value()[key].get(field).is_some_and(|it: &Value| !it.is_object());
        table.value()[key].is_object() && !is_plain("type") && !is_plain("enabled")
    };
    if !is_setting("servers") && !is_setting("timeout") {
        return vec![table.clone()];
    }
    let mut flat = table.to_entries();
    flat.retain(|key, _| !(["servers", "timeout"].contains(&key.as_str()) && is_setting(key)));
    let nested = is_setting("servers").then(|| table.at(&["mcp", "servers"]));
    std::iter::once(table.with_entries(flat)).chain(nested).collect()
}

fn records(_: &mut Files, users: &[Table]) -> Records {
    let millis = users.iter().find_map(|table| one_timeout(&table.value()["timeout"])?.as_u64());
    Records { start_limit: millis.map(Duration::from_millis), ..Records::default() }
}

fn normalize(entry: &mut Entry) {
    if let Some(Value::Bool(disabled)) = entry.remove("disabled") {
        entry.entry("enabled").or_insert(Value::Bool(!disabled));
    }
    if let Some(timeout) = entry.get_mut("timeout").filter(|it| it.is_object()) {
        *timeout = one_timeout(timeout).cloned().unwrap_or_default();
    }
}

/// OpenCode honours a table of timeouts only if it amounts to a single value.
fn one_timeout(table: &Value) -> Option<&Value> {
    table.get("catalog").filter(|it| table.get("startup").is_none() && **it == table["execution"])
}

/// `{"enabled": true}` alone switches on a server that an organisation defines elsewhere.
fn validate(entry: &Entry) -> EntryResult {
    if entry.keys().eq(["enabled"]) {
        return unverifiable("It is defined outside the user's and the project's files");
    }
    Ok(())
}
