//! Claude Code's plugins: which are installed and enabled, and the servers that each declares.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use health_core::support::text::shell_word;
use serde_json::Value;
use serde_json::json;

use super::settings::Settings;
use crate::config::{
    document::Document,
    entry::Unlaunchable,
    files::{FileError, Files, Owner, subfolders},
    manifest::{declared_tables, file_table, learn_option, path_variables},
    plugin::{Plugin, fill_words},
    site::Site,
    table::{Scope, Table},
};

const ROOT: [&str; 2] =
    ["${CLAUDE_CODE_PLUGIN_CACHE_DIR:-}", "${CLAUDE_CONFIG_DIR:-~/.claude}/plugins"];
const MANIFEST: &str = ".claude-plugin/plugin.json";

/// One plugin on disk.
struct Install {
    /// `<plugin>@<marketplace>`
    id: String,
    root: PathBuf,
    /// The project that it was installed for.
    folder: Option<PathBuf>,
    /// The servers that its marketplace declares for it.
    declared: Value,
    /// The plugin is in a `skills` folder, and needs no entry in `enabledPlugins`.
    is_loose: bool,
}

/// The folders of the projects that have plugins of their own.
pub(super) fn projects(files: &mut Files) -> Vec<PathBuf> {
    let index = files.json(in_root(files.site, "installed_plugins.json"), Owner::User);
    records(&index)
        .filter_map(|(_, record)| record["projectPath"].as_str().map(Into::into))
        .collect()
}

pub(super) fn tables(files: &mut Files, users: &[Table]) -> Vec<Table> {
    let mut installs = installed(files);
    let skills = files.site.locate("${CLAUDE_CONFIG_DIR:-~/.claude}/skills");
    installs.extend(loose(skills.as_deref(), None));
    let here = files.site.env.cwd().to_owned();
    let theirs = Some(here.join(".claude/skills")).filter(|it| Some(it) != skills.as_ref());
    let theirs = loose(theirs.as_deref(), Some(&here));
    if installs.is_empty() && theirs.is_empty() {
        return Vec::new();
    }
    let settings = Settings::read(files, users);
    installs.extend(theirs.into_iter().filter(|_| settings.is_trusted || files.site.trust_project));
    installs.iter().flat_map(|install| install.tables(files, &settings)).collect()
}

fn in_root(site: &Site, name: &str) -> Option<PathBuf> {
    ROOT.iter().find_map(|root| site.locate(root)).map(|root| root.join(name))
}

/// Each plugin's install records. Version 1 of the index has one per plugin, later ones a list.
fn records(index: &Document) -> impl Iterator<Item = (&String, &Value)> {
    index.root["plugins"].as_object().into_iter().flatten().flat_map(|(id, records)| {
        let records = records.as_array().map_or(std::slice::from_ref(records), Vec::as_slice);
        records.iter().map(move |record| (id, record))
    })
}

fn installed(files: &mut Files) -> Vec<Install> {
    let site = files.site;
    let index = files.json(in_root(site, "installed_plugins.json"), Owner::User);
    let mut installs = Vec::new();
    for (id, record) in records(&index) {
        let folder = record["projectPath"].as_str().map(PathBuf::from);
        // A local install is enabled at the repository's root, so it applies to the whole
        // repository.
        let is_here = |folder: &PathBuf| {
            site.folders.contains(folder)
                || record["scope"] == "local"
                    && folder.starts_with(site.root())
                    && site.moved_to(folder).root() == site.root()
        };
        let Some(copy) = record["installPath"].as_str() else { continue };
        if folder.as_ref().is_some_and(|folder| !is_here(folder)) {
            continue;
        }
        // A plugin from a marketplace that is a local folder runs in place, not from the cached
        // copy.
        let markets = files.json(in_root(site, "known_marketplaces.json"), Owner::User);
        let market = &markets.root[id.rsplit('@').next().unwrap_or_default()];
        let declared = &record["entryDeclarations"];
        let in_place = market["installLocation"].as_str().zip(declared["relativeSource"].as_str());
        let in_place = in_place.filter(|_| market["source"]["source"] == "directory");
        let in_place = in_place.map(|(top, source)| Path::new(top).join(source));
        let root = site.env.resolve(in_place.filter(|it| it.is_dir()).unwrap_or(copy.into()));
        let folder =
            folder.map(|it| if site.folders.contains(&it) { it } else { site.root().into() });
        let declared = declared["mcpServers"].clone();
        installs.push(Install { id: id.clone(), root, folder, declared, is_loose: false });
    }
    installs.sort_by_key(|install| install.folder.is_none());
    installs
}

fn loose(skills: Option<&Path>, folder: Option<&Path>) -> Vec<Install> {
    let found = skills.map(subfolders).unwrap_or_default().into_iter();
    let plugins =
        found.filter(|(_, root)| root.join(MANIFEST).exists()).map(|(name, root)| Install {
            id: format!("{name}@skills-dir"),
            root,
            folder: folder.map(Into::into),
            declared: Value::Null,
            is_loose: true,
        });
    plugins.collect()
}

impl Install {
    /// The plugin's server tables, highest precedence first.
    fn tables(&self, files: &mut Files, settings: &Settings) -> Vec<Table> {
        let manifest_file = self.root.join(MANIFEST);
        let is_enabled = settings.enables(&self.id, self.folder.is_some());
        let owner = if self.folder.is_some() { Owner::Project } else { Owner::User };
        let flaws_before = files.flaws.len();
        let manifest = files.manifest(&manifest_file, owner).unwrap_or_default();
        let by_default = self.is_loose && manifest.root["defaultEnabled"] != false;
        let is_enabled = is_enabled.unwrap_or(by_default);

        let inline = Table::new(manifest_file, Rc::clone(&manifest), &["mcpServers"], None);
        let mut tables = declared_tables(files, &self.root, &inline, &self.declared, owner);
        tables.extend(declared_tables(
            files,
            &self.root,
            &inline,
            &manifest.root["mcpServers"],
            owner,
        ));
        tables.extend(file_table(files, self.root.join(".mcp.json"), owner));
        if !is_enabled {
            files.flaws.truncate(flaws_before);
        } else if !self.root.is_dir() {
            let reason = format!("is gone, though the plugin {} is enabled", self.id);
            let fix = format!("Run: claude plugin install {}", shell_word(&self.id));
            files.flaws.push((FileError::new(&self.root, None, reason).fix(fix), owner));
        }
        let finished = |table| self.finish(files.site, table, &manifest.root, settings, is_enabled);
        tables.into_iter().map(finished).collect()
    }

    fn finish(
        &self,
        site: &Site,
        table: Table,
        manifest: &Value,
        settings: &Settings,
        is_enabled: bool,
    ) -> Table {
        let safe = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
        let data = format!("data/{}", self.id.chars().map(safe).collect::<String>());
        let data = in_root(site, &data).unwrap_or_default();
        // Plugins often install their server's dependencies in the data folder, from a hook in the
        // first session. Until then the server cannot start.
        let awaits_hook = self.root.join("hooks/hooks.json").exists()
            && data.read_dir().map_or(true, |mut inside| inside.next().is_none());

        let (mut entries, mut blockers) = (table.to_entries(), BTreeMap::new());
        let options = &settings.user.root["pluginConfigs"][&self.id]["options"];
        for (key, entry) in &mut entries {
            let mut lacks =
                |what: String| blockers.insert(key.clone(), Unlaunchable::Unverifiable(what));
            if awaits_hook && entry.to_string().contains("${CLAUDE_PLUGIN_DATA}") {
                lacks("Its data folder is empty, as before the plugin's first session".into());
            }
            fill_words(entry, &mut |word| {
                let name = word.strip_prefix("user_config.")?;
                let declared = &manifest["userConfig"][name];
                let value = options.get(name).or(declared.get("default"));
                match value {
                    _ if declared["sensitive"] == true && options.get(name).is_none() => {
                        lacks(format!(
                            "It needs the secret option {name}, which only Claude Code has"
                        ));
                    }
                    None if declared["required"] == true => {
                        lacks(format!(
                            "Its option {name} is not set, so Claude Code does not start it"
                        ));
                    }
                    _ => {}
                }
                let value = value.cloned().unwrap_or_else(|| json!(""));
                learn_option(site, name, &value, declared["sensitive"] == true);
                Some(value)
            });
        }
        let project = self.folder.as_deref().unwrap_or(site.env.home());
        let name = manifest["name"].as_str().or(self.id.split('@').next()).unwrap_or_default();
        let plugin = Plugin {
            id: self.id.clone(),
            prefix: format!("plugin:{name}:"),
            is_disabled: !is_enabled,
            exported: path_variables([
                ("CLAUDE_PLUGIN_ROOT", &self.root),
                ("CLAUDE_PLUGIN_DATA", &data),
                ("CLAUDE_PROJECT_DIR", project),
            ]),
            blockers,
            drops_duplicates: true,
            ..Plugin::default()
        };
        Table { folder: self.folder.clone(), ..table.of_plugin(Scope::Plugin, plugin, entries) }
    }
}
