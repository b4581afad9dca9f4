//! Codex. Its config is strictly typed, so one wrong value makes it reject the whole file.

mod plugins;
mod shapes;

use serde_json::Value;

use crate::{
    config::{
        client::{Client, DEFAULTS},
        document::Format,
        dotenv::Dialect,
        entry::{Entry, EntryResult, Unlaunchable, broken, unverifiable},
        files::{Files, Owner},
        reader::Reader,
        records::{Records, project_notes},
        rules::{DEFAULT_KEYS, DEFAULT_RULES, Inherits, Keys, Rules, seconds},
        table::{Scope, Table},
    },
    launch::{
        Launch, Local, Remote,
        Transport::{self, Http},
    },
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "codex",
    name: "Codex",
    user_files: &["${CODEX_HOME:-~/.codex}/config.toml"],
    project_files: &[".codex/config.toml"],
    format: Format::Toml,
    table: &["mcp_servers"],
    unread_project_files: &[".codex/mcp.json", ".codex/.mcp.json", ".codex/config.json"],
    tables,
    merges: true,
    records,
    validate,
    is_strict: true,
    adjust,
    rules: Rules {
        keys: Keys {
            cwd: &["cwd"],
            url: &[("url", Http)],
            headers: "http_headers",
            start_limit: &[("startup_timeout_sec", 1.0), ("startup_timeout_ms", 0.001)],
            tool_filter: Some(("/enabled_tools", "/disabled_tools")),
            ..DEFAULT_KEYS
        },
        inherits: Inherits::Only(&[
            "HOME",
            "LOGNAME",
            "PATH",
            "SHELL",
            "USER",
            "__CF_USER_TEXT_ENCODING",
            "LANG",
            "LC_ALL",
            "TERM",
            "TMPDIR",
            "TZ",
            "SSL_CERT_FILE",
            "NODE_EXTRA_CA_CERTS",
            "REQUESTS_CA_BUNDLE",
            "CURL_CA_BUNDLE",
            "PIP_CERT",
            "GIT_SSL_CAINFO",
            "CARGO_HTTP_CAINFO",
            "BUNDLE_SSL_CA_CERT",
            "CODEX_CA_CERTIFICATE",
            "NPM_CONFIG_CAFILE",
            "npm_config_cafile",
        ]),
        start_limit: seconds(30),
        ..DEFAULT_RULES
    },
    ..DEFAULTS
};

fn tables(files: &mut Files, read: Vec<Table>) -> Vec<Table> {
    let users = read.iter().find(|table| table.scope == Scope::User && !files.only_named);
    let plugins = users.map(|users| plugins::tables(files, users)).unwrap_or_default();
    [read, plugins].concat()
}

fn records(files: &mut Files, users: &[Table]) -> Records {
    let site = files.site;
    let notes = project_notes(&site.folders, users);
    let nearest = notes.iter().find_map(|note| note.get("trust_level"));
    Records {
        approves_all: nearest.is_some_and(|level| level == "trusted"),
        overrides: files
            .dotenv(site.locate("${CODEX_HOME:-~/.codex}/.env"), Dialect::Shell, Owner::User)
            .unwrap_or_default(),
        ..Records::default()
    }
}

fn validate(entry: &Entry) -> EntryResult {
    if let Some(flaw) = shapes::flaw(entry) {
        return broken(format!("{flaw}. Codex loads none of its config until that is fixed"));
    }
    if entry.contains_key("http_headers_helper") {
        return unverifiable("Its headers come from a helper program, which a probe does not run");
    }
    if entry.get("environment_id").is_some_and(|id| id != "local") {
        return unverifiable("Codex starts it in another environment");
    }
    Ok(())
}

fn adjust(reader: &mut Reader, launch: &mut Launch) -> EntryResult {
    if !reader.name.chars().all(|c| c.is_ascii_alphanumeric() || "_:@/.-".contains(c)) {
        return broken("Codex takes only letters, digits and _:@/.- in a server's name");
    }
    // Codex's tool filters have no wildcards, and an empty allow list hides every tool.
    let view = &mut reader.view;
    for rule in view.included_tools.iter_mut().chain(&mut view.excluded_tools) {
        *rule = glob::Pattern::escape(rule);
    }
    if view.included_tools.is_empty() && reader.entry.contains_key("enabled_tools") {
        view.included_tools.push(String::new());
    }
    match launch {
        Launch::Local(local) => adjust_local(reader, local),
        Launch::Remote(remote) => adjust_remote(reader, remote),
    }
}

fn adjust_local(reader: &mut Reader, local: &mut Local) -> EntryResult {
    let entry = reader.entry;
    match entry.get("cwd").and_then(Value::as_str) {
        Some(cwd) if cwd.starts_with('~') => return broken("Codex does not expand `~` in `cwd`"),
        // A relative `cwd` is resolved against whichever folder the session has open.
        Some(cwd) if !cwd.starts_with('/') && reader.folder.is_none() => {
            reader.view.runs_project_code = true;
            local.cwd = reader.site.env.cwd().join(cwd);
        }
        _ => {}
    }
    let own_env = reader.table("env")?;
    let items = entry.get("env_vars").and_then(Value::as_array).into_iter().flatten();
    let names = items.filter_map(|item| item.get("name").unwrap_or(item).as_str());
    for name in names.filter(|name| !own_env.contains_key(*name)) {
        local.env.extend(passed_on(reader, name).map(|value| (name.into(), value)));
    }
    Ok(())
}

fn adjust_remote(reader: &mut Reader, remote: &mut Remote) -> EntryResult {
    // Codex has no `type` key, and does not support SSE.
    remote.transport = Transport::Http;
    for (header, name) in reader.table("env_http_headers")? {
        remote.headers.extend(passed_on(reader, &name).map(|value| (header, value)));
    }
    if let Some(name) = reader.entry.get("bearer_token_env_var").and_then(Value::as_str) {
        let token = passed_on(reader, name).ok_or_else(|| Unlaunchable::Unset(name.into()))?;
        remote.headers.insert("Authorization".into(), format!("Bearer {token}"));
    }
    Ok(())
}

/// Reads a variable that the entry asks Codex to pass on.
fn passed_on(reader: &mut Reader, name: &str) -> Option<String> {
    let value = reader.variable(name);
    reader.view.withheld.remove(name);
    reader.view.unset.extend(value.is_none().then(|| name.into()));
    value
}
