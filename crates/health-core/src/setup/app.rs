//! An agent app's data folder, in the layout of PocketPaw and Mudabbir.

use std::{
    io,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value};

use crate::{ApiKey, Environment, support::files};

const USUAL_DIRS: [&str; 3] = [".pocketpaw", ".mudabbir", ".Mudabbir"];
const VARIABLE_PREFIXES: [&str; 2] = ["POCKETPAW_", "MUDABBIR_"];
const MAX_CONFIG_BYTES: u64 = 16 << 20;

/// An agent app's files and dependencies. Paths are relative to its folder unless absolute.
#[derive(Clone, Debug)]
#[must_use]
pub struct App {
    dir: PathBuf,
    pub(super) config_file: PathBuf,
    pub(super) secrets_file: PathBuf,
    pub(super) audit_log: PathBuf,
    pub(super) memory_dir: PathBuf,
    pub(super) python: Option<PathBuf>,
    pub(super) dependencies: Vec<Dependency>,
}

/// A program or Python module that an app needs.
#[derive(Clone, Debug)]
pub(super) enum Dependency {
    Program { name: String, install: Option<&'static str> },
    Module { name: String, package: String },
}

impl App {
    /// The app whose data folder is `dir`.
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        let dir = dir.into();
        Self {
            config_file: dir.join("config.json"),
            secrets_file: dir.join("secrets.enc"),
            audit_log: dir.join("audit.jsonl"),
            memory_dir: dir.join("memory"),
            python: None,
            dependencies: Vec::new(),
            dir,
        }
    }

    /// The first of `~/.pocketpaw`, `~/.mudabbir` and `~/.Mudabbir` that is there.
    pub fn find(env: &Environment) -> Option<Self> {
        // A dangling symlink counts as an app, so that the checks report it as broken.
        let is_there = |dir: &PathBuf| dir.is_dir() || dir.is_symlink();
        USUAL_DIRS.iter().map(|name| env.home().join(name)).find(is_there).map(Self::at)
    }

    /// Its data folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Replaces `config.json`.
    pub fn with_config_file(self, path: impl AsRef<Path>) -> Self {
        Self { config_file: self.dir.join(path), ..self }
    }

    /// Replaces `secrets.enc`.
    pub fn with_secrets_file(self, path: impl AsRef<Path>) -> Self {
        Self { secrets_file: self.dir.join(path), ..self }
    }

    /// Replaces `audit.jsonl`.
    pub fn with_audit_log(self, path: impl AsRef<Path>) -> Self {
        Self { audit_log: self.dir.join(path), ..self }
    }

    /// Replaces `memory/`.
    pub fn with_memory_dir(self, path: impl AsRef<Path>) -> Self {
        Self { memory_dir: self.dir.join(path), ..self }
    }

    /// Names the interpreter that runs the app: a path, or a name on `PATH`. Without it, Python
    /// modules cannot be checked.
    pub fn with_python(self, interpreter: impl Into<PathBuf>) -> Self {
        Self { python: Some(interpreter.into()), ..self }
    }

    /// Requires a program on `PATH`. Dependencies given here replace those of the backend.
    pub fn with_program(mut self, name: impl Into<String>) -> Self {
        self.dependencies.push(Dependency::Program { name: name.into(), install: None });
        self
    }

    /// Requires a Python module, which the PyPI `package` provides. Dependencies given here
    /// replace those of the backend.
    pub fn with_module(mut self, name: impl Into<String>, package: impl Into<String>) -> Self {
        self.dependencies.push(Dependency::Module { name: name.into(), package: package.into() });
        self
    }

    /// The config as it is now. A missing file is an empty one: the app then uses its defaults.
    pub(super) fn config<'a>(&self, env: &'a Environment) -> Result<Config<'a>, ConfigError> {
        let text = files::optional(files::read_text(&self.config_file, MAX_CONFIG_BYTES))?;
        let name = self.config_file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        match text.as_deref().map(serde_json::from_str).transpose()? {
            None => Ok(Config { fields: Map::new(), env, name }),
            Some(Value::Object(fields)) => Ok(Config { fields, env, name }),
            Some(_) => Err(ConfigError::NotAnObject),
        }
    }
}

/// Each message is written to follow the file's name.
#[derive(Debug, thiserror::Error)]
pub(super) enum ConfigError {
    #[error("cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    #[error("is not valid JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("holds JSON that is not an object")]
    NotAnObject,
}

/// The app's settings as the app sees them: its file first, then its prefixed variables.
pub(super) struct Config<'a> {
    fields: Map<String, Value>,
    env: &'a Environment,
    name: String,
}

impl Config<'_> {
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.lookup(key).map(|(value, _)| value)
    }

    pub(super) fn api_key(&self, key: &str) -> Option<ApiKey> {
        self.lookup(key).map(|(value, source)| ApiKey::new(value, source))
    }

    /// The file's own text settings that are not empty.
    pub(super) fn strings(&self) -> impl Iterator<Item = (&str, &str)> {
        let fields = self.fields.iter();
        fields
            .filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
            .filter(|(_, value)| !value.is_empty())
    }

    fn lookup(&self, key: &str) -> Option<(&str, String)> {
        let in_file = self.fields.get(key).and_then(Value::as_str).filter(|v| !v.is_empty());
        in_file.map(|value| (value, format!("{key} in {}", self.name))).or_else(|| {
            VARIABLE_PREFIXES.iter().find_map(|prefix| {
                let variable = format!("{prefix}{}", key.to_uppercase());
                Some((self.env.var(&variable)?, variable))
            })
        })
    }
}

/// Whether this variable can override one of the app's settings for its provider.
pub(super) fn is_provider_variable(name: &str) -> bool {
    const ENDINGS: [&str; 6] =
        ["_API_KEY", "_BACKEND", "_BASE_URL", "_HOST", "_MODEL", "_PROVIDER"];
    VARIABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        && ENDINGS.iter().any(|ending| name.ends_with(ending))
}
