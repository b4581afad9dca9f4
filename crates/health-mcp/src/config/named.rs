//! Identifies the client of a config file that the user named explicitly.

use std::path::{Path, PathBuf};

use super::{
    client::Client,
    clients::{BY_KEYS, CLIENTS, UNKNOWN},
    document::Format,
    files::{self, Cache, FileError},
    found::Problem,
    site::Site,
    table::Table,
};

/// Opens a file that the user named. Its path identifies the client, unless its keys disagree.
pub(super) fn open(
    site: &Site,
    cache: &Cache,
    path: &Path,
) -> Result<(&'static Client, Table), Problem> {
    let placed = CLIENTS.iter().find_map(|client| Some((*client, place(site, client, path)?)));
    let (owner, project) = placed.map_or((None, None), |(client, at)| (Some(client), at));
    let top = project.as_deref().map(|folder| site.moved_to(folder).root().to_owned());
    let problem = |flaw| Problem::new(owner.unwrap_or(&UNKNOWN), top.as_deref(), flaw);
    let text = cache.text(path).map_err(problem)?;
    let text = text.ok_or_else(|| problem(FileError::new(path, None, "does not exist")))?;

    let format = owner.map_or_else(|| guess_format(path, &text), |client| client.format);
    let document = files::parse(path, &text, format).map_err(problem)?;
    let fits = |client: &Client| (client.format == Format::Toml) == (format == Format::Toml);
    let has_table = |client: &&'static Client| {
        let table = document.get(client.table);
        fits(client) && table.is_some_and(|table| table.is_object() || table.is_null())
    };
    let has_mark = |client: &&'static Client| {
        fits(client) && client.marks.iter().any(|mark| document.get(mark).is_some())
    };
    let by_keys =
        CLIENTS.iter().copied().find(has_mark).or_else(|| BY_KEYS.into_iter().find(has_table));
    let client = owner.filter(has_table).or(by_keys).or(owner);
    let client = client.ok_or_else(|| {
        let mut keys: Vec<_> = BY_KEYS.iter().map(|client| client.table.join(".")).collect();
        keys.dedup();
        let reason = format!("has no table of servers under any of {}", keys.join(", "));
        problem(FileError::new(path, None, reason))
    })?;
    Ok((client, Table::new(path.into(), document.into(), client.table, project)))
}

/// `Some` if this client keeps a file at `path`, with the project's folder for a project file.
fn place(site: &Site, client: &Client, path: &Path) -> Option<Option<PathBuf>> {
    if client.user_files.iter().any(|file| site.locate(file).as_deref() == Some(path)) {
        return Some(None);
    }
    if let Some(file) = client.project_files.iter().find(|file| path.ends_with(file)) {
        return Some(path.ancestors().nth(Path::new(file).components().count()).map(Into::into));
    }
    // Match a distinctive file name anywhere, as for a copy or another user's file.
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
