//! Adds our entries to one settings file, and removes them.

use std::path::Path;

use health_edit::{Change, Document, Format, Refusal};
use serde_json::Value;

use super::{
    Installer,
    entries::{Entry, NAME},
};
use crate::Client;

/// Edits versions of one settings file.
pub(super) struct Settings<'a> {
    installer: &'a Installer,
    format: Format,
    /// What belongs in this file.
    wanted: Vec<Entry>,
}

impl<'a> Settings<'a> {
    pub(super) fn new(installer: &'a Installer, path: &Path, wanted: Vec<Entry>) -> Self {
        // Parse the file as the client does, so that nothing is installed in a file that it would
        // reject.
        let format = match path.extension().and_then(|extension| extension.to_str()) {
            Some("toml") => Format::Toml,
            Some("yaml") => Format::Yaml,
            _ if installer.client == Client::Gemini => Format::Commented,
            _ => Format::Json,
        };
        Self { installer, format, wanted }
    }

    pub(super) fn parse<'t>(&self, text: &'t str) -> Result<Document<'t>, Refusal> {
        let facts = self.installer.client.facts();
        Document::parse(text, self.format, &[&[facts.hooks.section], &[facts.servers.section]])
    }

    /// Our entries in `document`.
    pub(super) fn found(&self, document: &Document) -> Vec<Entry> {
        self.installer.find(document.value()).into_iter().map(|(entry, _)| entry).collect()
    }

    /// `document` with what belongs in it, in place of any other entries of ours.
    pub(super) fn installed<'t>(&self, document: &Document<'t>) -> Result<Document<'t>, Refusal> {
        if self.is_complete(&self.found(document)) {
            return Ok(document.clone());
        }
        let rest = self.uninstalled(document)?;
        let changes = self.wanted.iter().map(|entry| self.addition(rest.value(), entry));
        let mut changes = changes.collect::<Result<Vec<_>, _>>()?;
        // In YAML each entry is inserted at the top of its block, so reverse them to keep the
        // order.
        if self.format == Format::Yaml {
            changes.reverse();
        }
        rest.changed(&changes)
    }

    /// `document` with no entry of ours.
    pub(super) fn uninstalled<'t>(&self, document: &Document<'t>) -> Result<Document<'t>, Refusal> {
        // Remove from the end, so that the remaining indexes stay valid.
        let found = self.installer.find(document.value()).into_iter().rev();
        let mut changes: Vec<_> = found.map(|(_, path)| Change::Remove(path)).collect();
        changes.dedup();
        document.changed(&changes)
    }

    /// Whether `document` is `original` with nothing but our entries added.
    pub(super) fn grew_from(&self, document: &Document, original: &str) -> bool {
        let Ok(original) = self.parse(original) else { return false };
        let trace = || self.uninstalled(&self.installed(&original)?);
        self.found(&original).is_empty()
            && matches!((trace(), self.uninstalled(document)), (Ok(a), Ok(b)) if a == b)
    }

    fn is_complete(&self, found: &[Entry]) -> bool {
        found.len() == self.wanted.len()
            && self.wanted.iter().all(|wanted| found.iter().any(|it| wanted.is_met_by(it)))
    }

    fn addition(&self, rest: &Value, entry: &Entry) -> Result<Change, Refusal> {
        let Entry { section, key, value } = entry;
        let (path, value) = (vec![(*section).to_owned(), key.clone()], value.clone());
        let reason = match (&rest[section], &rest[section][key]) {
            (Value::Null | Value::Object(_), Value::Null) if entry.is_hook() => {
                return Ok(Change::Insert(path, 0, value));
            }
            (Value::Null | Value::Object(_), Value::Null) => return Ok(Change::Set(path, value)),
            (_, Value::Array(hooks)) if entry.is_hook() => {
                // In YAML, insert at the top. At the end, the entry could become part of a
                // multi-line scalar.
                let index = if self.format == Format::Yaml { 0 } else { hooks.len() };
                return Ok(Change::Insert(path, index, value));
            }
            (Value::Object(_), _) if entry.is_hook() => format!("`{section}.{key}` is not a list"),
            (Value::Object(_), _) => {
                format!("it has another server named {NAME}; rename or remove it")
            }
            _ => format!("`{section}` is not a map"),
        };
        Err(Refusal::Layout(reason))
    }
}
