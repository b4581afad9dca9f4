//! Claude Desktop's extensions, each an unpacked MCP bundle with one server.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
};

use serde_json::Value;

use crate::config::{
    entry::{Entry, Unlaunchable},
    files::{Files, Owner, subfolders},
    manifest::{learn_option, path_variables},
    plugin::{Plugin, fill_words},
    table::{Scope, Table},
};

const PLATFORM: &str = if cfg!(target_os = "macos") { "darwin" } else { "linux" };

/// `app` is the folder of its config file.
pub(super) fn tables(files: &mut Files, app: &Path) -> Vec<Table> {
    let folders = subfolders(&app.join("Claude Extensions"));
    folders.into_iter().filter_map(|(id, root)| of_extension(files, app, id, root)).collect()
}

fn of_extension(files: &mut Files, app: &Path, id: String, root: PathBuf) -> Option<Table> {
    let site = files.site;
    let path = root.join("manifest.json");
    let manifest = files.manifest(&path, Owner::User)?;
    let settings = app.join("Claude Extensions Settings").join(format!("{id}.json"));
    let settings = files.json(Some(settings), Owner::User);
    let name = manifest.root["name"].as_str().unwrap_or(&id).to_owned();

    let server = &manifest.root["server"];
    let mut entry = server["mcp_config"].as_object().cloned().unwrap_or_default();
    let own = server["mcp_config"]["platform_overrides"][PLATFORM].as_object();
    entry.extend(own.cloned().unwrap_or_default());
    entry.remove("platform_overrides");
    let program = entry.get("command").and_then(Value::as_str).unwrap_or_default();
    // The app bundles these runtimes, so we cannot run them.
    let is_built_in = server["type"] == "uv"
        || server["type"] == "node" && program == "node" && site.env.which(program).is_none();
    let mut lack = is_built_in.then(|| "It runs in a runtime that only Claude Desktop has".into());

    let mut options = Entry::new();
    for (key, declared) in manifest.root["user_config"].as_object().into_iter().flatten() {
        let value = settings.root["userConfig"].get(key).or(declared.get("default"));
        let is_set = |it: &&Value| {
            !it.is_null() && *it != "" && it.as_array().is_none_or(|it| !it.is_empty())
        };
        match value.filter(is_set) {
            Some(value) if value.to_string().contains("\"__encrypted__:") => {
                lack = Some(format!("It needs the secret {key}, which only Claude Desktop has"));
            }
            Some(value) => {
                learn_option(site, key, value, declared["sensitive"] == true);
                options.insert(key.clone(), value.clone());
            }
            None if declared["required"] == true => {
                lack = Some(format!(
                    "Its setting {key} is not set, so Claude Desktop does not start it"
                ));
            }
            None => {}
        }
    }

    let home = site.env.home();
    let places = path_variables([
        ("__dirname", &root),
        ("HOME", home),
        ("DESKTOP", &home.join("Desktop")),
        ("DOCUMENTS", &home.join("Documents")),
        ("DOWNLOADS", &home.join("Downloads")),
        ("/", Path::new("/")),
        ("pathSeparator", Path::new("/")),
    ]);
    let mut entry = Value::Object(entry);
    // Options come first, since an option's default may refer to a path variable.
    fill_words(&mut entry, &mut |word| options.get(word.strip_prefix("user_config.")?).cloned());
    fill_words(&mut entry, &mut |word| places.get(word).map(|path| path.as_str().into()));

    let plugin = Plugin {
        is_disabled: settings.root["isEnabled"] == false,
        blockers: lack
            .map(|why| (name.clone(), Unlaunchable::Unverifiable(why)))
            .into_iter()
            .collect(),
        id,
        ..Plugin::default()
    };
    let table = Table::new(path, Rc::clone(&manifest), &["server"], None);
    Some(table.of_plugin(Scope::Extension, plugin, Entry::from_iter([(name, entry)])))
}
