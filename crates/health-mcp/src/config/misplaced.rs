//! Servers that are in a file or under a key where the client does not look for them.

use serde_json::Value;

use super::{
    client::Client,
    document::{Document, Format},
    files::{FileError, Files, Owner},
    table::Table,
};

/// Where servers end up when an entry is copied from another client, or typed from memory.
const WRONG_TABLES: [&str; 6] =
    ["servers", "mcpServers", "mcp_servers", "mcpservers", "mcp-servers", "mcpServer"];

/// Reports misplaced servers. `read` has the table of each file that the client does read.
pub(super) fn note(files: &mut Files, client: &Client, read: &[Table]) {
    let site = files.site;
    let own = client.user_files.iter().find_map(|file| site.locate(file)).unwrap_or_default();
    let users = client
        .unread_files
        .iter()
        .filter_map(|file| Some((site.locate(file)?, own.clone(), Owner::User)));
    // The home folder is not a project, even though cron uses it as the working folder.
    let projects =
        site.folders.iter().filter(|folder| *folder != site.env.home()).flat_map(|folder| {
            let own = folder.join(client.project_files.first().unwrap_or(&""));
            client
                .unread_project_files
                .iter()
                .map(move |file| (folder.join(file), own.clone(), Owner::Project))
        });
    for (path, own, owner) in users.chain(projects) {
        let Ok(Some(document)) = files.cache.open(&path, Format::Jsonc) else { continue };
        let tables = WRONG_TABLES.each_ref().map(std::slice::from_ref);
        let table = tables.into_iter().chain([client.table]).find(|it| has_servers(&document, it));
        if let Some(table) = table {
            let reason = format!("has servers, but {} reads none from this file", client.name);
            let flaw = FileError::new(&path, document.line(table), reason);
            files.flaws.push((flaw.fix(format!("Move them to {}", site.env.show(own))), owner));
        }
    }
    for table @ Table { file, document, .. } in read {
        if document.get(client.table).is_some() {
            continue;
        }
        let is_entry = |value: &Value| value["command"].is_string() || value["url"].is_string();
        let mut outermost = document.root.as_object().into_iter().flatten();
        // That is the shape of a plugin's `.mcp.json`, and right only in a plugin.
        let is_plugin =
            [".claude-plugin", ".codex-plugin"].iter().any(|it| file.with_file_name(it).exists());
        let is_for_servers = file.ends_with(".mcp.json") && !is_plugin;
        let wrong = WRONG_TABLES.into_iter().find(|key| has_servers(document, &[key]));
        let (key, place) = match (wrong, outermost.find(|(_, it)| is_for_servers && is_entry(it))) {
            (Some(wrong), _) => (wrong, format!("under `{wrong}`")),
            (None, Some((bare, _))) => (bare.as_str(), "at its top level".into()),
            (None, None) => continue,
        };
        let right = client.table.join(".");
        let reason = format!("has servers {place}, but {} reads `{right}`", client.name);
        let flaw = FileError::new(file, document.line(&[key]), reason);
        files.flaws.push((flaw.fix(format!("Move them under `{right}`")), table.owner()));
    }
}

fn has_servers(document: &Document, table: &[&str]) -> bool {
    document.get(table).and_then(Value::as_object).is_some_and(|servers| !servers.is_empty())
}
