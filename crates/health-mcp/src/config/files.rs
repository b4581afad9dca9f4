//! Reads and caches the clients' files, and collects their errors.

use std::{
    collections::{HashMap, HashSet},
    io,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use health_core::support::files;

use super::{
    document::{Document, Format, SyntaxError},
    dotenv::{self, Dialect},
    entry::Variables,
    site::Site,
};

/// Claude Code's file grows with its history. The other readers build the whole tree.
const MAX_JSON_BYTES: u64 = 256 << 20;
const MAX_OTHER_BYTES: usize = 8 << 20;

/// An error in a config file.
#[derive(Clone)]
pub(super) struct FileError {
    pub(super) file: PathBuf,
    pub(super) line: Option<usize>,
    /// Continues a sentence that starts with the file's name.
    pub(super) reason: String,
    pub(super) fix: Option<String>,
}

impl FileError {
    pub(super) fn new(file: &Path, line: Option<usize>, reason: impl Into<String>) -> Self {
        Self { file: file.into(), line, reason: reason.into(), fix: None }
    }

    pub(super) fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    User,
    Project,
}

/// `None` if there is no such file.
type Opened = Result<Option<Rc<Document>>, FileError>;

/// The files read during one discovery run.
#[derive(Default)]
pub(super) struct Cache {
    /// A file whose content is overridden, for trying out an edit.
    replaced: Option<(PathBuf, Arc<str>)>,
    documents: HashMap<(PathBuf, Format), Opened>,
    /// Files whose read error is already reported. A file may be read as both config and settings.
    failed: HashSet<PathBuf>,
}

impl Cache {
    pub(super) fn new(replaced: Option<(PathBuf, Arc<str>)>) -> Self {
        Self { replaced: replaced.map(|(file, text)| (identity(&file), text)), ..Self::default() }
    }

    /// `None` if there is no such file.
    pub(super) fn text(&self, path: &Path) -> Result<Option<String>, FileError> {
        match &self.replaced {
            Some((file, text)) if *file == identity(path) => {
                Ok(Some(text.trim_start_matches('\u{feff}').into()))
            }
            _ => found(path, files::read_text(path, MAX_JSON_BYTES)),
        }
    }

    pub(super) fn open(&mut self, path: &Path, format: Format) -> Opened {
        let key = (path.into(), format);
        if let Some(known) = self.documents.get(&key) {
            return known.clone();
        }
        let parsed = |text: String| parse(path, &text, format).map(Rc::new);
        let opened = self.text(path).and_then(|text| text.map(parsed).transpose());
        self.documents.insert(key, opened.clone());
        opened
    }

    /// Each file that is there, and whether it could be read.
    pub(super) fn outcomes(&self) -> impl Iterator<Item = (&Path, bool)> {
        self.documents.iter().filter_map(|((path, _), opened)| match opened {
            Ok(document) => Some((path.as_path(), !document.as_ref()?.is_blank)),
            Err(_) => Some((path, false)),
        })
    }
}

/// Access to the files of one client, from one working folder.
pub(super) struct Files<'a> {
    pub(super) site: &'a Site<'a>,
    pub(super) cache: &'a mut Cache,
    /// The user named a file, and wants no servers but those in it.
    pub(super) only_named: bool,
    pub(super) flaws: Vec<(FileError, Owner)>,
}

impl Files<'_> {
    /// `None` if the file is missing or broken.
    pub(super) fn open(
        &mut self,
        path: &Path,
        format: Format,
        owner: Owner,
    ) -> Option<Rc<Document>> {
        let opened = self.cache.open(path, format);
        self.noted(opened, owner)
    }

    /// Opens a plugin's JSON file. An empty one is reported as an error.
    pub(super) fn manifest(&mut self, path: &Path, owner: Owner) -> Option<Rc<Document>> {
        let opened = self.cache.open(path, Format::Json).and_then(|document| match document {
            Some(document) if document.is_blank => Err(FileError::new(path, None, "is empty")),
            document => Ok(document),
        });
        self.noted(opened, owner)
    }

    /// Opens a JSON settings file. A missing or invalid one reads as empty.
    pub(super) fn json(&mut self, path: Option<PathBuf>, owner: Owner) -> Rc<Document> {
        path.and_then(|path| self.open(&path, Format::Jsonc, owner)).unwrap_or_default()
    }

    /// The variables of the first of these `.env` files that can be read.
    pub(super) fn dotenv(
        &mut self,
        paths: impl IntoIterator<Item = PathBuf>,
        dialect: Dialect,
        owner: Owner,
    ) -> Option<Variables> {
        let site = self.site;
        // A folder of this name is a virtualenv.
        let mut paths = paths.into_iter().filter(|path| !path.is_dir());
        paths.find_map(|path| self.noted(found(&path, dotenv::read(site, &path, dialect)), owner))
    }

    fn noted<T>(&mut self, read: Result<Option<T>, FileError>, owner: Owner) -> Option<T> {
        read.unwrap_or_else(|flaw| {
            if self.cache.failed.insert(flaw.file.clone()) {
                self.flaws.push((flaw, owner));
            }
            None
        })
    }
}

/// The name and path of each folder in this one, by name.
pub(super) fn subfolders(folder: &Path) -> Vec<(String, PathBuf)> {
    let inside = folder.read_dir().into_iter().flatten().flatten();
    let named =
        inside.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())));
    let mut folders: Vec<_> = named.filter(|(_, path)| path.is_dir()).collect();
    folders.sort();
    folders
}

/// The canonical path, which is the same for every path to one file.
pub(super) fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn found<T>(path: &Path, read: io::Result<T>) -> Result<Option<T>, FileError> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match read {
        Ok(read) => Ok(Some(read)),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Err(error) => Err(FileError::new(path, None, format!("cannot be read: {error}"))),
    }
}

pub(super) fn parse(path: &Path, text: &str, format: Format) -> Result<Document, FileError> {
    let is_huge = text.len() > MAX_OTHER_BYTES;
    let has_history = is_huge || path.ends_with(".claude.json");
    let is_wanted = |keys: &[String]| !has_history || is_needed_key(keys);
    let parsed = match format {
        Format::Yaml | Format::Toml if is_huge => {
            let reason = format!("it is over the limit of {} MiB", MAX_OTHER_BYTES >> 20);
            Err(SyntaxError { line: None, reason })
        }
        _ if is_huge => Document::parse(text, Format::Json, &is_wanted),
        _ => Document::parse(text, format, &is_wanted).map_err(|mut error| {
            if format == Format::Json && Document::parse(text, Format::Jsonc, &is_wanted).is_ok() {
                error.reason += " (this file may have no comment and no trailing comma)";
            }
            error
        }),
    };
    parsed.map_err(|it| FileError::new(path, it.line, format!("cannot be parsed: {}", it.reason)))
}

/// Whether a key is needed, as opposed to prompt history. History is skipped because it is large
/// and may hold invalid Unicode escapes.
fn is_needed_key(path: &[String]) -> bool {
    let is_about_servers = |key: &str| {
        let key = key.to_lowercase();
        key.contains("mcp") || key.contains("servers")
    };
    match path {
        [key] => is_about_servers(key) || key == "projects" || key == "extensions",
        [key, _, note] if key == "projects" => {
            is_about_servers(note)
                || ["hasTrustDialogAccepted", "env", "lastStartTime"].contains(&&**note)
        }
        _ => true,
    }
}
