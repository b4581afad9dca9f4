//! Decides, among one client's tables, which entry of each name counts and whether it may run.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use serde_json::Value;

use super::{
    client::Client,
    entry::{Unlaunchable, fill_in, is_switched_off},
    files::{FileError, Files},
    found::{Server, Standing},
    plugin::Plugin,
    reader::Reader,
    records::Records,
    site::Site,
    table::{Scope, Table, users},
    view::ClientView,
};
use crate::launch::{Launch, digest};

const MAX_ENTRIES_IN_A_TABLE: usize = 1_000;

/// One entry, as it is written.
struct Written<'a> {
    key: &'a str,
    name: String,
    value: Value,
    table: &'a Table,
    /// The plugin that it is from, or that it has been merged with.
    plugin: Option<&'a Plugin>,
    line: Option<usize>,
}

/// Returns one client's servers. `read` has the table of each of its files. `is_named` says whether
/// the user named a file explicitly, which makes it trusted.
pub(super) fn servers(
    files: &mut Files,
    client: &'static Client,
    read: &[Table],
    is_named: &dyn Fn(&Path) -> bool,
    is_wanted: fn(&Table) -> bool,
) -> Vec<Server> {
    let site = files.site;
    let tables = (client.tables)(files, read.to_vec());
    let wanted = tables.iter().filter(|table| is_wanted(table));
    let mut entries: Vec<_> = wanted.flat_map(|table| written(files, client, table)).collect();
    if entries.is_empty() {
        return Vec::new();
    }
    let records = (client.records)(files, &users(read));
    let may_run = |entry: &Written| site.trust_project || is_named(&entry.table.file);
    let entry_states = entry_states(client, &mut entries, &records, &may_run);

    let (mut servers, mut targets) = (Vec::new(), HashSet::new());
    for (entry, standing) in entries.iter().zip(entry_states) {
        let mut server = server(site, client, entry, standing, &records);
        if client.is_strict
            && entry.plugin.is_none()
            && (standing, server.standing) == (Standing::Enabled, Standing::Disabled)
        {
            files
                .flaws
                .extend(invalid_disabled_entry(client, entry).map(|it| (it, entry.table.owner())));
        }
        // The entry is the user's, but it runs code from whichever project is open.
        let is_foreign = server.view.runs_project_code && entry.table.folder.is_none();
        if server.standing == Standing::Enabled && is_foreign && !may_run(entry) {
            server.standing = Standing::Untrusted;
        }
        if let (Standing::Enabled, Ok(launch)) = (server.standing, &server.launch)
            && !targets.insert(target(launch))
            && entry.plugin.is_some_and(|plugin| plugin.drops_duplicates)
        {
            server.standing = Standing::Shadowed;
        }
        if !matches!(server.launch, Err(Unlaunchable::BuiltIn)) {
            servers.push(server);
        }
    }
    servers
}

fn target(launch: &Launch) -> Vec<String> {
    match launch {
        Launch::Local(local) => local.words().cloned().collect(),
        Launch::Remote(remote) => vec![remote.url.to_string()],
    }
}

/// Decides each entry's state. Also merges entries of the same name, if the client does.
fn entry_states(
    client: &Client,
    entries: &mut [Written],
    records: &Records,
    may_run: &dyn Fn(&Written) -> bool,
) -> Vec<Standing> {
    // An untrusted entry shadows nothing, so that a project cannot stop a server from being
    // checked.
    let mut winners = HashMap::<String, usize>::new();
    let mut entry_states = Vec::new();
    for index in 0..entries.len() {
        let Written { table, plugin, .. } = entries[index];
        let name = &entries[index].name.clone();
        let in_project_file = table.scope == Scope::Project;
        let is_trusted = !in_project_file || records.approves(name) || may_run(&entries[index]);
        entry_states.push(match winners.get(name) {
            _ if plugin.is_some_and(|plugin| plugin.is_disabled) => Standing::Disabled,
            Some(&winner) => {
                let merge = match plugin {
                    Some(plugin) => plugin.merge.filter(|_| entries[winner].plugin.is_none()),
                    None => (client.merges && is_trusted).then_some(fill_in as fn(&mut _, _)),
                };
                if let Some(merge) = merge {
                    let loser = entries[index].value.clone();
                    merge(&mut entries[winner].value, loser);
                    entries[winner].plugin = plugin;
                }
                Standing::Shadowed
            }
            None if records.disables(name, in_project_file) => Standing::Disabled,
            None if !is_trusted => Standing::Untrusted,
            None => {
                winners.insert(name.clone(), index);
                Standing::Enabled
            }
        });
    }
    entry_states
}

/// Reports a disabled but invalid entry as an error in its file, since the client rejects the whole
/// file and a disabled server's own check never fails.
fn invalid_disabled_entry(client: &Client, written: &Written) -> Option<FileError> {
    let Err(Unlaunchable::Broken(flaw)) = (client.validate)(written.value.as_object()?) else {
        return None;
    };
    let reason = format!("has an invalid entry for the disabled server {}: {flaw}", written.name);
    Some(FileError::new(&written.table.file, written.line, reason))
}

fn written<'a>(files: &mut Files, client: &Client, table: &'a Table) -> Vec<Written<'a>> {
    let Table { file, document, .. } = table;
    let keys: Vec<_> = table.keys.iter().map(String::as_str).collect();
    let mut refuse = |reason: String| {
        files.flaws.push((FileError::new(file, document.line(&keys), reason), table.owner()));
    };
    let entries = match table.value() {
        Value::Null => return Vec::new(),
        Value::Array(items) if items.is_empty() => return Vec::new(),
        Value::Object(entries) => entries,
        _ => {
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
    let entries = entries.filter(|(name, value)| !is_note(name, value)).map(|(key, value)| {
        let line = document.line(&[keys.as_slice(), &[key.as_str()]].concat());
        let (mut value, plugin) = (value.clone(), table.plugin.as_deref());
        value.as_object_mut().into_iter().for_each(client.normalize);
        let name = format!("{}{key}", plugin.map_or("", |plugin| &plugin.prefix));
        Written { key, name, value, table, plugin, line }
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
    let Written { key, ref name, table, plugin, line, .. } = *written;
    let entry = written.value.as_object();
    let is_off = entry.is_some_and(is_switched_off) && standing != Standing::Shadowed;
    let standing = if is_off { Standing::Disabled } else { standing };
    let (launch, view) = match entry {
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
                plugin,
                view: ClientView::default(),
                blocker: plugin.and_then(|plugin| plugin.blockers.get(key).cloned()),
            };
            (reader.launch(client.validate, client.address, client.adjust), reader.view)
        }
        None => (
            Err(Unlaunchable::Broken("it must be a table of fields".into())),
            ClientView::default(),
        ),
    };
    let mut canonical = written.value.clone();
    canonical.sort_all_objects();
    let profile = site.profile.as_ref().map(|profile| format!("{profile}/")).unwrap_or_default();
    let keys = table.keys.iter().cloned().chain([key.into()]);
    Server {
        id: format!("mcp:{}:{profile}{name}", client.id),
        client,
        name: name.into(),
        scope: table.scope,
        project: (table.folder.is_some() || view.runs_project_code).then(|| site.root().into()),
        file: table.file.clone(),
        keys: table.plugin.is_none().then(|| keys.collect()),
        is_on_elsewhere: false,
        last_used: None,
        profile: site.profile.clone(),
        plugin: table.plugin.as_ref().map(|plugin| plugin.id.clone()),
        line,
        digest: digest(canonical.to_string()),
        standing,
        launch,
        view,
    }
}
