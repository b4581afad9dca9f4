//! Claude Code.

mod plugins;
mod projects;
mod settings;

use std::{path::Path, time::Duration};

use serde_json::Value;

use self::settings::Settings;
use crate::{
    config::{
        client::{Client, DEFAULTS},
        document::Format,
        entry::{Entry, EntryResult, broken, kind, string_set, validate_strings},
        expand::Syntax::{Braced, Fallback},
        files::Files,
        log_format::{Event, Logged, Logs},
        reader::Reader,
        records::{Records, variables_in},
        rules::{DEFAULT_KEYS, DEFAULT_RULES, Keys, Rules, SDK_VARIABLES, seconds},
        table::{Scope, Table, users},
    },
    launch::{Launch, Transport::HttpThenSse},
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "claude-code",
    name: "Claude Code",
    user_files: &["${CLAUDE_CONFIG_DIR:-~}/.claude.json"],
    place_variables: &["CLAUDE_CODE_PLUGIN_CACHE_DIR", "XDG_CACHE_HOME"],
    project_files: &[".mcp.json"],
    unread_files: &["~/.claude/.mcp.json", "~/.claude/mcp.json", "~/.claude/settings.json"],
    format: Format::Json,
    marks: &[&["projects"]],
    records,
    validate,
    adjust,
    tables,
    projects: projects::known,
    unread_project_files: &[
        ".claude/.mcp.json",
        ".claude/mcp.json",
        ".claude/settings.json",
        ".claude/settings.local.json",
    ],
    logs: Some(Logs {
        folders: &[
            "${XDG_CACHE_HOME:-~/.cache}/claude-cli-nodejs",
            "~/Library/Caches/claude-cli-nodejs",
        ],
        patterns: log_patterns,
        read: read_log,
    }),
    rules: Rules {
        keys: Keys { url: &[("url", HttpThenSse)], ..DEFAULT_KEYS },
        syntax: &[Braced, Fallback],
        start_limit: seconds(30),
        ..DEFAULT_RULES
    },
    ..DEFAULTS
};

/// The user-level file also has per-project servers, which take precedence over all others.
fn tables(files: &mut Files, read: Vec<Table>) -> Vec<Table> {
    let (site, users) = (files.site, users(&read));
    let mut local = Vec::new();
    for key in settings::project_keys(site) {
        let folder = if site.folders.contains(&key) { &key } else { site.root() };
        local.extend(users.iter().map(|file| {
            let table = file.at(&["projects", key.to_str().unwrap_or_default(), "mcpServers"]);
            Table { scope: Scope::Local, folder: Some(folder.into()), ..table }
        }));
    }
    let plugins = if files.only_named { Vec::new() } else { plugins::tables(files, &users) };
    [local, read, plugins].concat()
}

fn records(files: &mut Files, users: &[Table]) -> Records {
    let site = files.site;
    let Settings { user, projects, is_trusted } = Settings::read(files, users);
    let notes = settings::notes(site, users);

    let mut records = Records::default();
    let own = notes.into_iter().chain([&user.root]).map(|settings| (settings, true));
    for (settings, may_approve) in
        own.chain(projects.iter().map(|theirs| (&theirs.root, is_trusted)))
    {
        records.rejected.extend(string_set(settings.get("disabledMcpjsonServers")));
        if may_approve {
            records.disabled.extend(string_set(settings.get("disabledMcpServers")));
            records.approved.extend(string_set(settings.get("enabledMcpjsonServers")));
            records.approves_all |= settings["enableAllProjectMcpServers"] == true;
            records.overrides.extend(variables_in(site, &settings["env"]));
        }
    }
    records
}

fn validate(entry: &Entry) -> EntryResult {
    if entry.contains_key("url") && !entry.contains_key("command") && kind(entry).is_none() {
        return broken(r#"a `url` needs `"type": "http"` or `"type": "sse"` beside it"#);
    }
    validate_strings(entry, &["args", "env"])
}

fn adjust(reader: &mut Reader, launch: &mut Launch) -> EntryResult {
    if let Some(millis) = reader.variable("MCP_TIMEOUT").and_then(|text| text.parse().ok()) {
        reader.view.stated_start_limit = Some(Duration::from_millis(millis));
        reader.view.start_limit = reader.view.stated_start_limit;
    }
    let Launch::Local(local) = launch else { return Ok(()) };
    if reader.variable("CLAUDE_CODE_MCP_ALLOWLIST_ENV").as_deref() == Some("1") {
        let own = reader.table("env")?;
        let stays = |name: &str| name == "BROWSER" || SDK_VARIABLES.contains(&name);
        let withheld = local.env.extract_if(.., |name, _| !stays(name) && !own.contains_key(name));
        reader.view.withheld.extend(withheld.map(|(name, _)| name));
    }
    local.env.insert("CLAUDE_PROJECT_DIR".into(), local.cwd.to_string_lossy().into());
    Ok(())
}

/// Logs are in one folder per working directory, with a subfolder per server.
fn log_patterns(name: &str, project: Option<&Path>) -> Vec<String> {
    let folder = project.map_or("*".into(), |top| projects::slug(&top.to_string_lossy()));
    vec![format!("{folder}/mcp-logs-{}/*.jsonl", projects::slug(name))]
}

fn read_log(line: &str, _: &str) -> Option<Logged> {
    let entry: Value = serde_json::from_str(line).ok()?;
    let event = match (entry["error"].as_str(), entry["debug"].as_str()) {
        (Some(error), _) if error.starts_with("Connection failed") => Event::Failed(error.into()),
        (Some(error), _) => Event::Stderr(error.strip_prefix("Server stderr: ")?.into()),
        (_, Some(debug)) if debug.starts_with("Starting connection") => Event::Started,
        (_, Some(debug)) if debug.starts_with("Successfully connected") => Event::Connected,
        (_, Some(debug)) if debug.starts_with("Connection timeout") => Event::Failed(debug.into()),
        _ => return None,
    };
    let time = entry["timestamp"].as_str().and_then(|time| time.parse().ok());
    Some(Logged { event, time, folder: entry["cwd"].as_str().map(Into::into) })
}
