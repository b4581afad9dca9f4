//! Codex's plugins: those that its config names, in the version that is active.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use serde_json::Value;

use super::shapes::flaw;
use crate::config::{
    entry::{Entry, Unlaunchable, Variables},
    files::{Files, Owner, subfolders},
    manifest::{declared_tables, file_table, path_variables},
    plugin::{Plugin, fill_words},
    table::{Scope, Table},
};

const MANIFESTS: [&str; 3] =
    [".codex-plugin/plugin.json", ".claude-plugin/plugin.json", ".cursor-plugin/plugin.json"];
/// The keys of a plugin's server that the user's config can override.
const OVERRIDES: [&str; 3] = ["enabled", "enabled_tools", "disabled_tools"];

pub(super) fn tables(files: &mut Files, users: &Table) -> Vec<Table> {
    let Some(top) = files.site.locate("${CODEX_HOME:-~/.codex}/plugins") else { return Vec::new() };
    let named = users.document.root["plugins"].as_object().into_iter().flatten();
    // Of two servers with one name, that of the plugin which sorts first wins.
    let named: BTreeMap<_, _> = named.collect();
    named.into_iter().flat_map(|(id, own)| of_plugin(files, &top, id, own)).flatten().collect()
}

fn of_plugin(files: &mut Files, top: &Path, id: &str, own: &Value) -> Option<Vec<Table>> {
    let (name, market) = id.rsplit_once('@')?;
    let versions = subfolders(&top.join("cache").join(market).join(name));
    let (_, root) = versions.into_iter().max_by_key(|(version, _)| rank(version))?;
    let (is_disabled, flaws_before) = (own["enabled"] == false, files.flaws.len());

    let portable = files.manifest(&root.join("plugin.json"), Owner::User);
    let is_portable = portable.is_some_and(|it| {
        it.root["$schema"].as_str().is_some_and(|it| it.contains("agent-plugins.org"))
    });
    let data = ring::digest::digest(&ring::digest::SHA256, format!("{market}\0{name}").as_bytes());
    let data = top.join("data/agent-plugins").join(const_hex::encode(data));
    let (tables, exported) = if is_portable {
        let table = file_table(files, root.join("mcp.json"), Owner::User);
        (Vec::from_iter(table), path_variables([("PLUGIN_ROOT", &root), ("PLUGIN_DATA", &data)]))
    } else {
        (usual_tables(files, &root).unwrap_or_default(), Variables::new())
    };
    if is_disabled {
        files.flaws.truncate(flaws_before);
    }

    let finished = tables.into_iter().map(|table| {
        let (mut entries, mut blockers) = (table.to_entries(), BTreeMap::new());
        for (key, value) in &mut entries {
            fill_words(value, &mut |word| exported.get(word).map(|path| path.as_str().into()));
            let Some(entry) = value.as_object_mut() else { continue };
            let stated =
                OVERRIDES.map(|it| Some((it.into(), own["mcp_servers"][key].get(it)?.clone())));
            entry.extend(stated.into_iter().flatten());
            place(entry, &root, is_portable);
            // In a plugin, a wrong value breaks only that server.
            blockers.extend(flaw(entry).map(|flaw| (key.clone(), Unlaunchable::Broken(flaw))));
        }
        let (id, exported) = (id.into(), exported.clone());
        let plugin = Plugin { id, is_disabled, exported, blockers, ..Plugin::default() };
        table.of_plugin(Scope::Plugin, plugin, entries)
    });
    Some(finished.collect())
}

fn usual_tables(files: &mut Files, root: &Path) -> Option<Vec<Table>> {
    let path = MANIFESTS.iter().map(|name| root.join(name)).find(|path| path.exists())?;
    let manifest = files.manifest(&path, Owner::User)?;
    let inline = Table::new(path, Rc::clone(&manifest), &["mcpServers"], None);
    Some(match manifest.get(&["mcpServers"]) {
        Some(declared) => declared_tables(files, root, &inline, declared, Owner::User),
        None => Vec::from_iter(file_table(files, root.join(".mcp.json"), Owner::User)),
    })
}

/// Makes an entry's paths absolute, and converts the portable format's keys to Codex's own.
fn place(entry: &mut Entry, root: &Path, is_portable: bool) {
    let whole =
        |path: &str| Value::from(root.join(path).components().collect::<PathBuf>().to_str());
    let text = |entry: &Entry, key| entry.get(key).and_then(Value::as_str).map(String::from);
    if is_portable && let Some(command) = text(entry, "command") {
        entry.entry("cwd").or_insert(".".into());
        if command.starts_with("./") {
            entry.insert("command".into(), whole(&command));
        }
    }
    if let Some(cwd) = text(entry, "cwd") {
        entry.insert("cwd".into(), whole(&cwd));
    }
    if is_portable && let Some(headers) = entry.remove("headers") {
        entry.insert("http_headers".into(), headers);
    }
}

/// A sort key for versions: `local` wins over any version, and a release over its previews.
fn rank(version: &str) -> (bool, Vec<u64>, bool, String) {
    let release = version.split(['-', '+']).next().unwrap_or_default();
    let numbers = release.split('.').map_while(|part| part.parse().ok()).collect();
    (version == "local", numbers, !version.contains('-'), version.into())
}
