//! A table of servers in a config file, and its scope.

use std::{path::PathBuf, rc::Rc};

use serde_json::Value;

use super::{document::Document, entry::Entry, files::Owner, plugin::Plugin};

/// Where an entry is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// The user's own entry for one project.
    Local,
    /// In a project's file, and so untrusted until the user approves it.
    Project,
    User,
    Plugin,
    Extension,
}

impl Scope {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Project => "project",
            Self::User => "user",
            Self::Plugin => "plugin",
            Self::Extension => "extension",
        }
    }
}

#[derive(Clone)]
pub(super) struct Table {
    pub(super) file: PathBuf,
    pub(super) document: Rc<Document>,
    /// The path of keys to it.
    pub(super) keys: Vec<String>,
    pub(super) scope: Scope,
    /// The folder of the project that it is for.
    pub(super) folder: Option<PathBuf>,
    pub(super) plugin: Option<Rc<Plugin>>,
    /// The entries as the client interprets them, if that differs from what is written.
    pub(super) entries: Option<Rc<Value>>,
}

impl Table {
    /// The table of a project's file if `folder` is given, and else of the user's.
    pub(super) fn new(
        file: PathBuf,
        document: Rc<Document>,
        keys: &[&str],
        folder: Option<PathBuf>,
    ) -> Self {
        let scope = if folder.is_some() { Scope::Project } else { Scope::User };
        let keys = keys.iter().map(|key| (*key).into()).collect();
        Self { file, document, keys, scope, folder, plugin: None, entries: None }
    }

    /// Whether an error in this table belongs to the user or to a project.
    pub(super) fn owner(&self) -> Owner {
        if self.folder.is_some() { Owner::Project } else { Owner::User }
    }

    /// Another table of the same file.
    pub(super) fn at(&self, keys: &[&str]) -> Self {
        Self { keys: keys.iter().map(|key| (*key).into()).collect(), entries: None, ..self.clone() }
    }

    pub(super) fn with_entries(&self, entries: Entry) -> Self {
        Self { entries: Some(Rc::new(entries.into())), ..self.clone() }
    }

    pub(super) fn of_plugin(&self, scope: Scope, plugin: Plugin, entries: Entry) -> Self {
        Self { scope, plugin: Some(plugin.into()), ..self.with_entries(entries) }
    }

    /// The value at the table's key path. In an invalid file it may not be a table.
    pub(super) fn value(&self) -> &Value {
        let written = || self.keys.iter().fold(&self.document.root, |value, key| &value[key]);
        self.entries.as_deref().unwrap_or_else(written)
    }

    pub(super) fn to_entries(&self) -> Entry {
        self.value().as_object().cloned().unwrap_or_default()
    }
}

/// The tables of the user's own files.
pub(super) fn users(tables: &[Table]) -> Vec<Table> {
    tables.iter().filter(|table| table.scope == Scope::User).cloned().collect()
}
