//! How a plugin's manifest declares servers, in the format that Claude Code and Codex share.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{
    entry::{Variables, scalar},
    files::{FileError, Files, Owner},
    site::Site,
    table::Table,
};
use crate::secrets;

/// `declared` is a table of servers, the path of a JSON file, or a list of those in which the last
/// wins. `inline` says where it is written.
pub(super) fn declared_tables(
    files: &mut Files,
    root: &Path,
    inline: &Table,
    declared: &Value,
    owner: Owner,
) -> Vec<Table> {
    let items = declared.as_array().map_or(std::slice::from_ref(declared), Vec::as_slice);
    let tables = items.iter().rev().filter_map(|item| match item {
        Value::Object(entries) => Some(inline.with_entries(entries.clone())),
        // A bundle is an archive, which only the client unpacks.
        Value::String(path) if path.ends_with(".mcpb") || path.ends_with(".dxt") => None,
        Value::String(path) if !root.join(path).exists() => {
            let reason = format!("has its servers in {path}, which does not exist");
            files.flaws.push((FileError::new(&inline.file, None, reason), owner));
            None
        }
        Value::String(path) => file_table(files, root.join(path).components().collect(), owner),
        _ => None,
    });
    tables.collect()
}

/// The servers of a plugin's JSON file, with or without `mcpServers` around them.
pub(super) fn file_table(files: &mut Files, path: PathBuf, owner: Owner) -> Option<Table> {
    let document = files.manifest(&path, owner)?;
    let keys: &[&str] = if document.get(&["mcpServers"]).is_some() { &["mcpServers"] } else { &[] };
    Some(Table::new(path, document, keys, None))
}

pub(super) fn path_variables<const N: usize>(paths: [(&str, &Path); N]) -> Variables {
    paths.into_iter().map(|(name, path)| (name.into(), path.to_string_lossy().into())).collect()
}

/// Registers a plugin option's value for redaction, if it is a secret.
pub(super) fn learn_option(site: &Site, name: &str, value: &Value, is_sensitive: bool) {
    match scalar(value) {
        Some(value) if is_sensitive => site.redactor.learn(&value),
        Some(value) => secrets::learn(name, &value, site.redactor),
        None => {}
    }
}
