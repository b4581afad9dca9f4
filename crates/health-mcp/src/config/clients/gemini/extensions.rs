//! Gemini CLI's extensions.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
};

use serde_json::Value;

use crate::config::{
    dotenv::Dialect,
    entry::{Unlaunchable, Variables, fill_in, strings},
    files::{FileError, Files, Owner, subfolders},
    manifest::{learn_option, path_variables},
    plugin::{Plugin, fill_words},
    table::{Scope, Table},
};

pub(super) fn tables(files: &mut Files) -> Vec<Table> {
    let top = files.site.locate("${GEMINI_CLI_HOME:-~}/.gemini/extensions").unwrap_or_default();
    subfolders(&top).iter().filter_map(|(_, folder)| of_extension(files, &top, folder)).collect()
}

fn of_extension(files: &mut Files, top: &Path, folder: &Path) -> Option<Table> {
    let site = files.site;
    let install = files.json(Some(folder.join(".gemini-extension-install.json")), Owner::User);
    let link = install.root["source"].as_str().filter(|_| install.root["type"] == "link");
    let root = link.map_or(folder.into(), PathBuf::from);
    let path = root.join("gemini-extension.json");
    let manifest = files.manifest(&path, Owner::User)?;
    let Some(name) = manifest.root["name"].as_str().filter(|name| !name.is_empty()) else {
        let reason = "has no `name`, so Gemini CLI does not load the extension";
        files.flaws.push((FileError::new(&path, None, reason), Owner::User));
        return None;
    };
    let switches = files.json(Some(top.join("extension-enablement.json")), Owner::User);

    // A secret setting is in the keychain, and any other in the extension's `.env`.
    let stored =
        files.dotenv([folder.join(".env")], Dialect::Node, Owner::User).unwrap_or_default();
    let (mut exported, mut secret) = (Variables::new(), None);
    for setting in manifest.root["settings"].as_array().into_iter().flatten() {
        let Some(variable) = setting["envVar"].as_str() else { continue };
        match stored.get(variable).map(String::as_str).or(site.env.var(variable)) {
            Some(value) => {
                learn_option(site, variable, &value.into(), setting["sensitive"] == true);
                exported.insert(variable.into(), value.into());
            }
            None if setting["sensitive"] == true => secret = Some(variable),
            None => {}
        }
    }

    let table = Table::new(path, Rc::clone(&manifest), &["mcpServers"], None);
    let mut entries = table.to_entries();
    for entry in entries.values_mut() {
        fill_words(entry, &mut |word| matches!(word, "/" | "pathSeparator").then(|| "/".into()));
    }
    let lacking = secret.map(|variable| {
        Unlaunchable::Unverifiable(format!(
            "It needs the secret {variable}, which only Gemini CLI has"
        ))
    });
    let plugin = Plugin {
        id: name.into(),
        is_disabled: !is_enabled(&switches.root[name]["overrides"], site.env.cwd()),
        words: path_variables([("extensionPath", &root), ("workspacePath", site.root())]),
        exported,
        blockers: entries.keys().filter_map(|key| Some((key.clone(), lacking.clone()?))).collect(),
        merge: Some(merge),
        ..Plugin::default()
    };
    Some(table.of_plugin(Scope::Extension, plugin, entries))
}

/// The last rule that covers the folder decides. `!` disables, and a final `*` covers all below.
fn is_enabled(rules: &Value, folder: &Path) -> bool {
    let covering = strings(Some(rules)).filter(|rule| {
        let rule = rule.trim_start_matches('!');
        rule.strip_suffix('*').map_or(folder == Path::new(rule), |top| folder.starts_with(top))
    });
    covering.last().is_none_or(|rule| !rule.starts_with('!'))
}

/// Merges an extension's entry into the user's. A tool must pass both entries' filters.
fn merge(users: &mut Value, extensions: Value) {
    if let Some(Value::Array(included)) = users.get_mut("includeTools")
        && let Some(theirs) = extensions["includeTools"].as_array()
    {
        included.retain(|tool| theirs.contains(tool));
    }
    if let Some(Value::Array(excluded)) = users.get_mut("excludeTools") {
        excluded.extend(extensions["excludeTools"].as_array().into_iter().flatten().cloned());
    }
    fill_in(users, extensions);
}
