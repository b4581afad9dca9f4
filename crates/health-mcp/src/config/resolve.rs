//! Decides, among one client's files, which entry of each name counts and whether it may run.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    Client, ClientView, Found, Problem, Server, Site, Standing,
    dotenv::Dialect,
    entry::{Entry, Reader, Refusal, Variables, is_switched_off},
    file::ConfigFile,
    records::Records,
    side_files::SideFiles,
};
use crate::launch::digest;

const MAX_ENTRIES_IN_A_TABLE: usize = 1_000;

/// One entry, as it is written.
struct Written<'a> {
    name: &'a str,
    value: Value,
    file: &'a ConfigFile,
    line: Option<usize>,
    scope: &'static str,
    project: Option<&'a Path>,
}

/// `is_named` tells the files that the user pointed us to, and so trusts.
pub(super) fn servers(
    site: &Site,
    client: &'static Client,
    files: &[ConfigFile],
    is_named: &dyn Fn(&Path) -> bool,
    found: &mut Found,
) {
    let mut entries = written(site, client, files, &mut found.problems);
    if entries.is_empty() {
        return;
    }
    let users = files.iter().filter(|file| file.project.is_none());
    let mut side = SideFiles::new(site, client);
    let users: Vec<_> = users.map(|file| &file.document).collect();
    let records = (client.records)(&mut side, &users);
    let dotenv = side.dotenv(dotenv_places(site, client, files), Dialect::Shell);
    for problem in side.problems {
        // A side file may be a config file too.
        if found.problems.iter().all(|known| known.file != problem.file) {
            found.problems.push(problem);
        }
    }

    // An entry that is not trusted hides no other: a checkout must not blind the watchdog.
    let mut winners = HashMap::<&str, usize>::new();
    let mut standings = Vec::new();
    for index in 0..entries.len() {
        let Written { name, file, scope, .. } = entries[index];
        let is_trusted = || site.trust_project || records.approves(name) || is_named(&file.path);
        standings.push(match winners.get(name) {
            Some(&winner) if scope != "project" || is_trusted() => {
                if client.merges {
                    let loser = entries[index].value.clone();
                    fill_in(&mut entries[winner].value, loser);
                }
                Standing::Shadowed
            }
            Some(_) => Standing::Shadowed,
            None if records.disables(name, scope == "project") => Standing::Disabled,
            None if scope == "project" && !is_trusted() => Standing::Untrusted,
            None => {
                winners.insert(name, index);
                Standing::Enabled
            }
        });
    }
    for (entry, standing) in entries.iter().zip(standings) {
        let mut server = read(site, client, entry, standing, &records, &dotenv);
        if client.is_strict
            && (standing, server.standing) == (Standing::Enabled, Standing::Disabled)
        {
            found.problems.extend(spoils_its_file(client, entry));
        }
        // The user's entry, but the code of whatever checkout we stand in.
        let is_foreign = server.view.runs_project_code && entry.project.is_none();
        let may_run = site.trust_project || is_named(&entry.file.path);
        if server.standing == Standing::Enabled && is_foreign && !may_run {
            server.standing = Standing::Untrusted;
        }
        if !matches!(server.launch, Err(Refusal::BuiltIn)) {
            found.servers.push(server);
        }
    }
}

/// A disabled server never fails, so the harm that its entry does is told of its file.
fn spoils_its_file(client: &'static Client, written: &Written) -> Option<Problem> {
    let Err(Refusal::Broken(flaw)) = (client.vet)(written.value.as_object()?) else { return None };
    let reason = format!("has an invalid entry for the disabled server {}: {flaw}", written.name);
    Some(Problem::new(client, &written.file.path, written.line, reason))
}

/// Every entry, those that win first.
fn written<'a>(
    site: &'a Site,
    client: &'static Client,
    files: &'a [ConfigFile],
    problems: &mut Vec<Problem>,
) -> Vec<Written<'a>> {
    let (projects, users): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.project.is_some());
    let mut tables = Vec::new();
    for &file in users.iter().filter(|_| client.has_local_scope) {
        for folder in &site.folders {
            let keys = [&["projects", folder.to_str().unwrap_or_default()], client.table].concat();
            tables.push((file, keys, "local", Some(folder.as_path())));
        }
    }
    for file in projects.into_iter().chain(users) {
        let scope = if file.project.is_some() { "project" } else { "user" };
        tables.push((file, client.table.to_vec(), scope, file.project.as_deref()));
    }

    let mut entries = Vec::new();
    for (file, keys, scope, project) in tables {
        let mut refuse = |reason| {
            problems.push(Problem::new(client, &file.path, file.document.line(&keys), reason));
        };
        let table = match file.document.get(&keys) {
            None | Some(Value::Null) => continue,
            Some(Value::Array(items)) if items.is_empty() => continue,
            Some(Value::Object(table)) => table,
            Some(_) => {
                refuse(format!("must map names to servers under `{}`", client.table.join(".")));
                continue;
            }
        };
        if table.len() > MAX_ENTRIES_IN_A_TABLE {
            refuse(format!("has over {MAX_ENTRIES_IN_A_TABLE} servers; the rest are not read"));
        }
        for (name, value) in table.iter().take(MAX_ENTRIES_IN_A_TABLE) {
            // `"//": "a note"` is how people comment in JSON.
            if !(value.is_string() && name.starts_with(['/', '_', '$', '#'])) {
                let line = file.document.line(&[keys.as_slice(), &[name.as_str()]].concat());
                entries.push(Written { name, value: value.clone(), file, line, scope, project });
            }
        }
    }
    entries
}

fn read(
    site: &Site,
    client: &'static Client,
    written: &Written,
    standing: Standing,
    records: &Records,
    dotenv: &Variables,
) -> Server {
    let entry = written.value.as_object().map(flattened);
    let is_off = entry.as_ref().is_some_and(is_switched_off) && standing != Standing::Shadowed;
    let standing = if is_off { Standing::Disabled } else { standing };
    let (launch, view) = match &entry {
        Some(entry) => {
            let mut reader = Reader {
                site,
                client,
                name: written.name,
                entry,
                file: &written.file.path,
                project: written.project,
                trusted: standing == Standing::Enabled,
                dotenv,
                records,
                view: ClientView::default(),
                obstacle: None,
            };
            (reader.launch(), reader.view)
        }
        None => {
            (Err(Refusal::Broken("it must be a table of fields".into())), ClientView::default())
        }
    };
    let mut canonical = written.value.clone();
    canonical.sort_all_objects();
    Server {
        id: format!("mcp:{}:{}", client.id, written.name),
        client,
        name: written.name.into(),
        scope: written.scope,
        file: written.file.path.clone(),
        line: written.line,
        digest: digest(canonical.to_string()),
        standing,
        launch,
        view,
    }
}

/// Older Zed files have `"command": {"path": ..., "args": ..., "env": ...}`.
fn flattened(entry: &Entry) -> Entry {
    let mut flat = entry.clone();
    if let Some(Value::Object(inner)) = entry.get("command")
        && let Some(path) = inner.get("path")
    {
        flat.extend(inner.clone());
        flat.insert("command".into(), path.clone());
    }
    flat
}

fn fill_in(winner: &mut Value, loser: Value) {
    if let (Value::Object(winner), Value::Object(loser)) = (winner, loser) {
        for (key, value) in loser {
            match winner.get_mut(&key) {
                Some(own) => fill_in(own, value),
                None => drop(winner.insert(key, value)),
            }
        }
    }
}

/// The client's `.env`: the one beside the file that was read, or else beside its usual file.
fn dotenv_places(site: &Site, client: &Client, files: &[ConfigFile]) -> Vec<PathBuf> {
    let Some(name) = client.dotenv else { return Vec::new() };
    let usual = client.user_files.iter().filter_map(|usual| site.locate(usual));
    let configs = files.first().map(|file| file.path.clone()).into_iter().chain(usual);
    configs.map(|config| config.with_file_name(name)).collect()
}
