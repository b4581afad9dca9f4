//! Claude Code.

use std::time::Duration;

use crate::{
    config::{
        client::{Client, USUAL},
        document::Format,
        entry::{Entry, Verdict, broken, kind, string_set},
        expand::Syntax::{Braced, Fallback},
        files::{Files, Owner},
        reader::Reader,
        records::{Records, project_notes, variables_in},
        rules::{KEYS, Keys, RULES, Rules, SDK_VARIABLES, seconds},
        table::{Scope, Table},
    },
    launch::{Launch, Transport::Http},
};

pub(in crate::config) static CLIENT: Client = Client {
    id: "claude-code",
    name: "Claude Code",
    user_files: &["${CLAUDE_CONFIG_DIR:-~}/.claude.json"],
    project_files: &[".mcp.json"],
    unread_files: &["~/.claude/.mcp.json", "~/.claude/mcp.json", "~/.claude/settings.json"],
    format: Format::Json,
    marks: &[&["projects"]],
    records,
    vet,
    adjust,
    more_tables: local_scope,
    rules: Rules {
        keys: Keys { url: &[("url", Http)], ..KEYS },
        syntax: &[Braced, Fallback],
        start_limit: seconds(30),
        ..RULES
    },
    ..USUAL
};

/// The user's file also has servers for single projects.
fn local_scope(files: &mut Files, read: &[Table]) -> Vec<Table> {
    let mut tables = Vec::new();
    for users in read.iter().filter(|table| table.scope == Scope::User) {
        for folder in &files.site.folders {
            let table = users.at(&["projects", folder.to_str().unwrap_or_default(), "mcpServers"]);
            tables.push(Table { scope: Scope::Local, folder: Some(folder.clone()), ..table });
        }
    }
    tables
}

fn records(files: &mut Files, users: &[Table]) -> Records {
    let site = files.site;
    let notes = project_notes(site, users);
    let is_trusted = notes.iter().any(|note| note["hasTrustDialogAccepted"] == true);
    let settings =
        files.json(site.locate("${CLAUDE_CONFIG_DIR:-~/.claude}/settings.json"), Owner::User);
    let names = [".claude/settings.json", ".claude/settings.local.json"];
    let paths = site.folders.iter().flat_map(|folder| names.map(|name| folder.join(name)));
    let projects: Vec<_> = paths.map(|path| files.json(Some(path), Owner::Project)).collect();

    let mut records = Records::default();
    let own = notes.into_iter().chain([&settings.root]).map(|settings| (settings, true));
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

fn vet(entry: &Entry) -> Verdict {
    if entry.contains_key("url") && !entry.contains_key("command") && kind(entry).is_none() {
        return broken(r#"a `url` needs `"type": "http"` or `"type": "sse"` beside it"#);
    }
    Ok(())
}

fn adjust(reader: &mut Reader, launch: &mut Launch) -> Verdict {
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
