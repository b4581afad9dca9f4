//! Servers that are in a file or under a key where the client does not look for them.

use serde_json::Value;

use super::{
    client::Client,
    document::Document,
    files::{Files, Flaw, Owner},
    table::Table,
};

/// Where servers end up when an entry is copied from another client, or typed from memory.
const WRONG_TABLES: [&str; 6] =
    ["servers", "mcpServers", "mcp_servers", "mcpservers", "mcp-servers", "mcpServer"];

/// `read` has the table of each file that the client does read.
pub(super) fn note(files: &mut Files, client: &Client, read: &[Table]) {
    let site = files.site;
    for path in client.unread_files.iter().filter_map(|file| site.locate(file)) {
        if let Ok(Some(document)) = files.cache.open(&path, client.format)
            && has_servers(&document, client.table)
        {
            let reason = format!("has servers, but {} reads none from this file", client.name);
            let own = client.user_files.iter().find_map(|file| site.locate(file));
            let fix = format!("Move them to {}", site.env.show(own.unwrap_or_default()));
            let flaw = Flaw::new(&path, document.line(client.table), reason);
            files.flaws.push((flaw.fix(fix), Owner::User));
        }
    }
    for table @ Table { file, document, .. } in read {
        let wrong = WRONG_TABLES.into_iter().find(|key| has_servers(document, &[key]));
        if let (Some(wrong), None) = (wrong, document.get(client.table)) {
            let right = client.table.join(".");
            let reason =
                format!("has servers under `{wrong}`, but {} reads `{right}`", client.name);
            let flaw = Flaw::new(file, document.line(&[wrong]), reason);
            files.flaws.push((flaw.fix(format!("Move them under `{right}`")), table.owner()));
        }
    }
}

fn has_servers(document: &Document, table: &[&str]) -> bool {
    document.get(table).and_then(Value::as_object).is_some_and(|servers| !servers.is_empty())
}
