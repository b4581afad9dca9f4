//! Hermes Agent.

use std::path::Path;

use serde_json::Value;

use crate::{
    config::{
        client::{Client, USUAL},
        document::Format,
        dotenv::Dialect,
        entry::{Entry, Verdict, unverifiable},
        expand::Syntax::{Braced, Editor},
        files::{Files, Owner},
        reader::Reader,
        records::Records,
        rules::{Inherits, KEYS, Keys, RULES, Rules, Tilde, seconds},
        table::Table,
    },
    launch::{DEFAULT_PATH, Launch, Transport::Http},
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "hermes",
    name: "Hermes",
    user_files: &["${HERMES_HOME:-~/.hermes}/config.yaml"],
    format: Format::Yaml,
    table: &["mcp_servers"],
    vet,
    adjust,
    records,
    rules: Rules {
        keys: Keys {
            url: &[("url", Http)],
            start_limit: &[("connect_timeout", 1.0)],
            tool_filter: Some(("/tools/include", "/tools/exclude")),
            ..KEYS
        },
        syntax: &[Braced, Editor],
        tilde: Tilde::InCommand,
        inherits: Inherits::Only(&[
            "PATH", "HOME", "USER", "LANG", "LC_ALL", "TERM", "SHELL", "TMPDIR", "XDG_",
        ]),
        start_limit: seconds(60),
        ..RULES
    },
    ..USUAL
};

/// Its `.env` is the one beside the file that was read, or else beside its usual file.
fn records(files: &mut Files, users: &[Table]) -> Records {
    let usual = CLIENT.user_files.iter().filter_map(|usual| files.site.locate(usual));
    let configs = users.first().map(|table| table.file.clone()).into_iter().chain(usual);
    let places: Vec<_> = configs.map(|config| config.with_file_name(".env")).collect();
    let private = files.dotenv(places, Dialect::Shell, Owner::User).unwrap_or_default();
    Records { private, ..Records::default() }
}

fn vet(entry: &Entry) -> Verdict {
    let own_trust = entry.get("ssl_verify").is_some_and(|verify| verify != true);
    let is_https =
        entry.get("url").and_then(Value::as_str).is_some_and(|u| !u.starts_with("http:"));
    if is_https && (own_trust || entry.contains_key("client_cert")) {
        return unverifiable("It has TLS settings of its own, which a probe does not apply");
    }
    Ok(())
}

/// Hermes finds Node outside `PATH` too, and puts the program's folder first in it.
fn adjust(reader: &mut Reader, launch: &mut Launch) -> Verdict {
    if !reader.view.included_tools.is_empty() {
        reader.view.excluded_tools.clear();
    }
    let Launch::Local(local) = launch else { return Ok(()) };
    local.program = local.program.trim().into();
    let mut program = local.executable();
    if program.is_none() && ["node", "npm", "npx"].contains(&local.program.as_str()) {
        let folders = ["${HERMES_HOME:-~/.hermes}/node/bin", "~/.local/bin", "/usr/local/bin"];
        let folders = folders.iter().filter_map(|folder| reader.site.locate(folder));
        program = folders.map(|folder| folder.join(&local.program)).find(|path| path.is_file());
    }
    if let Some(folder) = program.as_deref().and_then(Path::parent).and_then(Path::to_str) {
        let path = local.env.entry("PATH".into()).or_insert_with(|| DEFAULT_PATH.into());
        if !path.split(':').any(|known| known == folder) {
            path.insert_str(0, &format!("{folder}:"));
        }
    }
    Ok(())
}
