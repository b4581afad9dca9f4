//! Decides, among one client's tables, which entry of each name counts and whether it may run.

use std::{collections::HashMap, path::Path};

use serde_json::Value;

use super::{
    client::Client,
    entry::{Entry, Refusal, fill_in, is_switched_off},
    files::{Files, Flaw},
    found::{Server, Standing},
    reader::Reader,
    records::Records,
    site::Site,
    table::{Scope, Table},
    view::ClientView,
};
use crate::launch::digest;

const MAX_ENTRIES_IN_A_TABLE: usize = 1_000;

/// One entry, as it is written.
struct Written<'a> {
    name: &'a str,
    value: Value,
    table: &'a Table,
    line: Option<usize>,
}

/// `read` has the table of each of the client's files. `is_named` tells the files that the user
/// pointed us to, and so trusts.
pub(super) fn servers(
    files: &mut Files,
    client: &'static Client,
    read: &[Table],
    is_named: &dyn Fn(&Path) -> bool,
) -> Vec<Server> {
    let site = files.site;
    let mut tables = [read.to_vec(), (client.more_tables)(files, read)].concat();
    tables.sort_by_key(|table| table.scope);
    let mut entries: Vec<_> = tables.iter().flat_map(|table| written(files, table)).collect();
    if entries.is_empty() {
        return Vec::new();
    }
    let users: Vec<_> = read.iter().filter(|table| table.scope == Scope::User).cloned().collect();
    let records = (client.records)(files, &users);
    let may_run = |entry: &Written| site.trust_project || is_named(&entry.table.file);
    let standings = standings(client, &mut entries, &records, &may_run);

    let mut servers = Vec::new();
    for (entry, standing) in entries.iter().zip(standings) {
        let mut server = server(site, client, entry, standing, &records);
        if client.is_strict
            && (standing, server.standing) == (Standing::Enabled, Standing::Disabled)
        {
            files.flaws.extend(spoils_its_file(client, entry).map(|it| (it, entry.table.owner())));
        }
        // The user's entry, but the code of whatever checkout we stand in.
        let is_foreign = server.view.runs_project_code && entry.table.folder.is_none();
        if server.standing == Standing::Enabled && is_foreign && !may_run(entry) {
            server.standing = Standing::Untrusted;
        }
        if !matches!(server.launch, Err(Refusal::BuiltIn)) {
            servers.push(server);
        }
    }
    servers
}

/// Also merges the entries of one name, for a client that does.
fn standings(
    client: &Client,
    entries: &mut [Written],
    records: &Records,
    may_run: &dyn Fn(&Written) -> bool,
) -> Vec<Standing> {
    // An entry that is not trusted hides no other: a checkout must not blind the watchdog.
    let mut winners = HashMap::<&str, usize>::new();
    let mut standings = Vec::new();
    for index in 0..entries.len() {
        let Written { name, table, .. } = entries[index];
        let in_project_file = table.scope == Scope::Project;
        let is_trusted = !in_project_file || records.approves(name) || may_run(&entries[index]);
        standings.push(match winners.get(name) {
            Some(&winner) => {
                if client.merges && is_trusted {
                    let loser = entries[index].value.clone();
                    fill_in(&mut entries[winner].value, loser);
                }
                Standing::Shadowed
            }
            None if records.disables(name, in_project_file) => Standing::Disabled,
            None if !is_trusted => Standing::Untrusted,
            None => {
                winners.insert(name, index);
                Standing::Enabled
            }
        });
    }
    standings
}

/// A disabled server never fails, so the harm that its entry does is told of its file.
fn spoils_its_file(client: &Client, written: &Written) -> Option<Flaw> {
    let Err(Refusal::Broken(flaw)) = (client.vet)(written.value.as_object()?) else { return None };
    let reason = format!("has an invalid entry for the disabled server {}: {flaw}", written.name);
    Some(Flaw::new(&written.table.file, written.line, reason))
}

fn written<'a>(files: &mut Files, table: &'a Table) -> Vec<Written<'a>> {
    let Table { file, document, .. } = table;
    let keys: Vec<_> = table.keys.iter().map(String::as_str).collect();
    let mut refuse = |reason: String| {
        files.flaws.push((Flaw::new(file, document.line(&keys), reason), table.owner()));
    };
    let entries = match document.get(&keys) {
        None | Some(Value::Null) => return Vec::new(),
        Some(Value::Array(items)) if items.is_empty() => return Vec::new(),
        Some(Value::Object(entries)) => entries,
        Some(_) => {
            refuse(format!("must map names to servers under `{}`", keys.join(".")));
            return Vec::new();
        }
    };
    if entries.len() > MAX_ENTRIES_IN_A_TABLE {
        refuse(format!("has over {MAX_ENTRIES_IN_A_TABLE} servers; the rest are not read"));
    }
    // `"//": "a note"` is how people comment in JSON.
    let is_note = |name: &str, it: &Value| it.is_string() && name.starts_with(['/', '_', '$', '#']);
    let entries = entries.iter().take(MAX_ENTRIES_IN_A_TABLE);
    let entries = entries.filter(|(name, value)| !is_note(name, value)).map(|(name, value)| {
        let line = document.line(&[keys.as_slice(), &[name.as_str()]].concat());
        Written { name, value: value.clone(), table, line }
    });
    entries.collect()
}

fn server(
    site: &Site,
    client: &'static Client,
    written: &Written,
    standing: Standing,
    records: &Records,
) -> Server {
    let Written { name, table, line, .. } = *written;
    let mut entry: Option<Entry> = written.value.as_object().cloned();
    entry.iter_mut().for_each(client.reshape);
    let is_off = entry.as_ref().is_some_and(is_switched_off) && standing != Standing::Shadowed;
    let standing = if is_off { Standing::Disabled } else { standing };
    let (launch, view) = match &entry {
        Some(entry) => {
            let mut reader = Reader {
                site,
                client: client.name,
                rules: &client.rules,
                name,
                entry,
                file: &table.file,
                folder: table.folder.as_deref(),
                trusted: standing == Standing::Enabled,
                records,
                view: ClientView::default(),
                obstacle: None,
            };
            (reader.launch(client.vet, client.address, client.adjust), reader.view)
        }
        None => {
            (Err(Refusal::Broken("it must be a table of fields".into())), ClientView::default())
        }
    };
    let mut canonical = written.value.clone();
    canonical.sort_all_objects();
    Server {
        id: format!("mcp:{}:{name}", client.id),
        client,
        name: name.into(),
        scope: table.scope,
        project: (table.folder.is_some() || view.runs_project_code).then(|| site.root().into()),
        file: table.file.clone(),
        keys: Some(table.keys.iter().cloned().chain([name.into()]).collect()),
        line,
        digest: digest(canonical.to_string()),
        standing,
        launch,
        view,
    }
}
