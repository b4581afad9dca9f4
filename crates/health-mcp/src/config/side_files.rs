//! The files beside a client's config: its notes, and `.env`.

use std::{
    io,
    path::{Path, PathBuf},
};

use health_core::support::files;
use serde_json::Value;

use super::{
    Client, Problem, Site,
    document::{Document, Format},
    dotenv::{self, Dialect},
    entry::Variables,
    file,
};

/// Reads them, and keeps what was wrong with them.
pub(super) struct SideFiles<'a> {
    pub(super) site: &'a Site<'a>,
    client: &'static Client,
    pub(super) problems: Vec<Problem>,
}

impl<'a> SideFiles<'a> {
    pub(super) fn new(site: &'a Site<'a>, client: &'static Client) -> Self {
        Self { site, client, problems: Vec::new() }
    }

    /// A file that is missing or broken records nothing.
    pub(super) fn json(&mut self, path: Option<PathBuf>) -> Value {
        let Some(path) = path else { return Value::Null };
        let text = self.found(&path, files::read_text(&path, 4 << 20)).unwrap_or_default();
        let document = Document::parse(&text, Format::Jsonc, &|_| true);
        let noted = |error| self.problems.push(Problem::unparsed(self.client, &path, error));
        document.map_err(noted).unwrap_or_default().root
    }

    /// The variables of the first of these `.env` files that can be read.
    pub(super) fn dotenv(
        &mut self,
        paths: impl IntoIterator<Item = PathBuf>,
        dialect: Dialect,
    ) -> Variables {
        // A folder of this name is a virtualenv.
        let mut paths = paths.into_iter().filter(|path| !path.is_dir());
        let read = |path: PathBuf| self.found(&path, dotenv::read(self.site, &path, dialect));
        paths.find_map(read).unwrap_or_default()
    }

    fn found<T>(&mut self, path: &Path, read: io::Result<T>) -> Option<T> {
        file::found(self.client, path, read).map_err(|problem| self.problems.push(problem)).ok()?
    }
}
