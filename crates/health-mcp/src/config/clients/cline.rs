//! Cline, whose CLI and editor extensions share one file.

use serde_json::Value;

use crate::{
    config::{
        client::{Client, DEFAULTS},
        document::Format,
        entry::{Entry, EntryResult, broken, kind, validate_strings},
        expand::Syntax::Editor,
        files::{Files, Owner},
        rules::{DEFAULT_KEYS, DEFAULT_RULES, Keys, Rules, seconds},
        table::Table,
    },
    launch::Transport::Sse,
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "cline",
    name: "Cline",
    user_files: &[
        "${CLINE_MCP_SETTINGS_PATH:-}",
        "${CLINE_DATA_DIR:-}/settings/cline_mcp_settings.json",
        "${CLINE_DIR:-~/.cline}/data/settings/cline_mcp_settings.json",
    ],
    has_one_user_file: true,
    format: Format::Json,
    tables,
    normalize,
    validate,
    rules: Rules {
        keys: Keys {
            cwd: &["cwd"],
            url: &[("url", Sse)],
            start_limit: &[("timeout", 1.0)],
            ..DEFAULT_KEYS
        },
        syntax: &[Editor],
        start_limit: seconds(10),
        ..DEFAULT_RULES
    },
    ..DEFAULTS
};

const APP_FOLDERS: [&str; 2] = ["~/Library/Application Support", "${XDG_CONFIG_HOME:-~/.config}"];
const EDITORS: [&str; 3] = ["Code", "Code - Insiders", "Cursor"];
const OLD_FILE: &str = "User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json";

/// Adds the editor extensions' legacy files, unless Cline has already migrated them.
fn tables(files: &mut Files, mut read: Vec<Table>) -> Vec<Table> {
    let site = files.site;
    let apps = APP_FOLDERS.iter().filter_map(|folder| site.locate(folder));
    let mut old: Vec<_> =
        apps.flat_map(|app| EDITORS.map(|it| app.join(it).join(OLD_FILE))).collect();
    old.retain(|path| path.exists() && !files.only_named);
    if old.is_empty() {
        return read;
    }
    let data = site.locate("${CLINE_DATA_DIR:-}").or(site.locate("${CLINE_DIR:-~/.cline}/data"));
    let state = files.json(data.map(|data| data.join("globalState.json")), Owner::User);
    if state.get(&["__vscodeLegacyMcpSettingsMigration"]).is_none() {
        for path in old {
            let document = files.open(&path, CLIENT.format, Owner::User);
            read.extend(document.map(|document| Table::new(path, document, CLIENT.table, None)));
        }
    }
    read
}

/// The fields may be under `transport`, and older files have `transportType`.
fn normalize(entry: &mut Entry) {
    if let Some(Value::Object(inner)) = entry.get("transport").cloned() {
        entry.remove("transport");
        entry.extend(inner);
    }
    if let Some(old) = entry.remove("transportType") {
        entry.entry("type").or_insert(if old == "http" { "streamableHttp".into() } else { old });
    }
}

fn validate(entry: &Entry) -> EntryResult {
    match kind(entry) {
        None | Some("stdio" | "sse" | "streamableHttp") => {
            validate_strings(entry, &["args", "env"])
        }
        Some(other) => {
            broken(format!("its `type` is `{other}`; Cline takes stdio, sse or streamableHttp"))
        }
    }
}
