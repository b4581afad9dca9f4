//! Opens a config file and, for one that the user named, works out whose it is.

use std::{
    io,
    path::{Path, PathBuf},
};

use health_core::support::files;
use serde_json::Value;

use super::{
    Problem, Site,
    client::Client,
    clients::{BY_KEYS, CLIENTS, UNKNOWN},
    document::{Document, Format, SyntaxError},
};

/// Claude Code's file grows with its history. The other readers build the whole tree.
const MAX_JSON_BYTES: u64 = 256 << 20;
const MAX_OTHER_BYTES: usize = 8 << 20;

/// Where servers end up when an entry is copied from another client, or typed from memory.
const WRONG_TABLES: [&str; 6] =
    ["servers", "mcpServers", "mcp_servers", "mcpservers", "mcp-servers", "mcpServer"];

pub(super) struct ConfigFile {
    pub(super) path: PathBuf,
    pub(super) document: Document,
    /// The folder of the project whose file this is.
    pub(super) project: Option<PathBuf>,
}

/// `None` if there is no such file.
pub(super) fn open(
    site: &Site,
    client: &'static Client,
    path: &Path,
) -> Result<Option<Document>, Problem> {
    let Some(text) = read(client, path)? else { return Ok(None) };
    let parsed = parse(site, &text, client.format);
    parsed.map(Some).map_err(|error| Problem::unparsed(client, path, error))
}

fn read(client: &'static Client, path: &Path) -> Result<Option<String>, Problem> {
    found(client, path, files::read_text(path, MAX_JSON_BYTES))
}

/// What was read from `path`, or `None` if there is no such file.
pub(super) fn found<T>(
    client: &'static Client,
    path: &Path,
    read: io::Result<T>,
) -> Result<Option<T>, Problem> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match read {
        Ok(read) => Ok(Some(read)),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Err(error) => Err(Problem::new(client, path, None, format!("cannot be read: {error}"))),
    }
}

fn parse(site: &Site, text: &str, format: Format) -> Result<Document, SyntaxError> {
    let is_huge = text.len() > MAX_OTHER_BYTES;
    if is_huge && matches!(format, Format::Yaml | Format::Toml) {
        let reason = format!("it is over the limit of {} MiB", MAX_OTHER_BYTES >> 20);
        return Err(SyntaxError { line: None, reason });
    }
    let is_table =
        |key: &String| BY_KEYS.iter().any(|client| client.table.first() == Some(&&**key));
    let wanted = |path: &[String]| match path {
        [key] => key == "projects" || is_table(key) || WRONG_TABLES.contains(&&**key),
        [key, folder] if key == "projects" => site.folders.iter().any(|f| f == Path::new(folder)),
        // The rest is history, where a prompt may be cut in the middle of a character.
        [key, _, note] if key == "projects" => {
            note.to_lowercase().contains("mcp") || note == "hasTrustDialogAccepted" || note == "env"
        }
        _ => true,
    };
    if is_huge {
        return Document::parse(text, Format::Json, &wanted);
    }
    Document::parse(text, format, &wanted).map_err(|mut error| {
        if format == Format::Json && Document::parse(text, Format::Jsonc, &wanted).is_ok() {
            error.reason += " (this file may have no comment and no trailing comma)";
        }
        error
    })
}

/// Opens a file that the user named. Its place says whose it is, if its keys agree.
pub(super) fn open_named(
    site: &Site,
    path: &Path,
) -> Result<(&'static Client, ConfigFile), Problem> {
    let placed = CLIENTS.iter().find_map(|client| Some((*client, place(site, client, path)?)));
    let (owner, project) = placed.map_or((None, None), |(client, at)| (Some(client), at));
    let blamed = owner.unwrap_or(&UNKNOWN);
    let text = read(blamed, path)?;
    let text = text.ok_or_else(|| Problem::new(blamed, path, None, "does not exist".into()))?;

    let format = owner.map_or_else(|| guess_format(path, &text), |client| client.format);
    let document = parse(site, &text, format).map_err(|e| Problem::unparsed(blamed, path, e))?;
    let fits = |client: &Client| (client.format == Format::Toml) == (format == Format::Toml);
    let has_table = |client: &&'static Client| {
        let table = document.get(client.table);
        fits(client) && table.is_some_and(|table| table.is_object() || table.is_null())
    };
    let has_mark = |client: &&'static Client| {
        fits(client) && client.marks.iter().any(|mark| document.get(mark).is_some())
    };
    let by_keys =
        CLIENTS.into_iter().find(has_mark).or_else(|| BY_KEYS.into_iter().find(has_table));
    let client = owner.filter(has_table).or(by_keys).or(owner);
    let client = client.ok_or_else(|| {
        let mut keys: Vec<_> = BY_KEYS.iter().map(|client| client.table.join(".")).collect();
        keys.dedup();
        let reason = format!("has no table of servers under any of {}", keys.join(", "));
        Problem::new(blamed, path, None, reason)
    })?;
    Ok((client, ConfigFile { path: path.into(), document, project }))
}

/// Whether `path` is where this client keeps a file, and if so of which project.
fn place(site: &Site, client: &Client, path: &Path) -> Option<Option<PathBuf>> {
    if client.user_files.iter().any(|file| site.locate(file).as_deref() == Some(path)) {
        return Some(None);
    }
    if let Some(file) = client.project_files.iter().find(|file| path.ends_with(file)) {
        return Some(path.ancestors().nth(Path::new(file).components().count()).map(Into::into));
    }
    // A copy, or another user's.
    let own_name = |file: &&str| ["claude_desktop_config.json", ".claude.json"].contains(file);
    let names = client.user_files.iter().filter_map(|file| file.rsplit('/').next());
    names.filter(own_name).any(|name| path.ends_with(name)).then_some(None)
}

fn guess_format(path: &Path, text: &str) -> Format {
    match path.extension().and_then(|ending| ending.to_str()) {
        Some("yaml" | "yml") => Format::Yaml,
        Some("toml") => Format::Toml,
        Some("json" | "jsonc" | "json5") => Format::Json5,
        _ if text.trim_start().starts_with(['{', '/']) => Format::Json5,
        _ if text.lines().any(|line| line.starts_with('[')) => Format::Toml,
        _ => Format::Yaml,
    }
}

/// Servers that are in a file or under a key where the client does not look for them.
pub(super) fn misplaced(site: &Site, client: &'static Client, read: &[ConfigFile]) -> Vec<Problem> {
    let has_servers = |document: &Document, table: &[&str]| {
        document.get(table).and_then(Value::as_object).is_some_and(|servers| !servers.is_empty())
    };
    let mut problems = Vec::new();
    for path in client.unread_files.iter().filter_map(|file| site.locate(file)) {
        if let Ok(Some(document)) = open(site, client, &path)
            && has_servers(&document, client.table)
        {
            let reason = format!("has servers, but {} reads none from this file", client.name);
            let own =
                client.user_files.iter().find_map(|file| site.locate(file)).unwrap_or_default();
            let problem = Problem::new(client, &path, document.line(client.table), reason);
            problems.push(Problem {
                fix: Some(format!("Move them to {}", site.env.show(own))),
                ..problem
            });
        }
    }
    for ConfigFile { path, document, .. } in read {
        let wrong = WRONG_TABLES.into_iter().find(|key| has_servers(document, &[key]));
        if let (Some(wrong), None) = (wrong, document.get(client.table)) {
            let right = client.table.join(".");
            let reason =
                format!("has servers under `{wrong}`, but {} reads `{right}`", client.name);
            let problem = Problem::new(client, path, document.line(&[wrong]), reason);
            problems.push(Problem { fix: Some(format!("Move them under `{right}`")), ..problem });
        }
    }
    problems
}
