//! A table of servers in some file, and whose it is.

use std::{path::PathBuf, rc::Rc};

use super::{document::Document, files::Owner};

/// Whose an entry is. Of two with one name, the earlier scope wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    /// The user's own entry for one project.
    Local,
    /// In a project's file, and so someone else's until it is approved.
    Project,
    User,
}

impl Scope {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Project => "project",
            Self::User => "user",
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
        Self { file, document, keys: keys.iter().map(|key| (*key).into()).collect(), scope, folder }
    }

    /// Whose concern a flaw in it is.
    pub(super) fn owner(&self) -> Owner {
        if self.folder.is_some() { Owner::Project } else { Owner::User }
    }

    /// Another table of the same file.
    pub(super) fn at(&self, keys: &[&str]) -> Self {
        Self { keys: keys.iter().map(|key| (*key).into()).collect(), ..self.clone() }
    }
}
