//! The projects that the user has given servers of their own, and when each was last used.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use chrono::{DateTime, Utc};
use serde_json::Value;

use super::plugins;
use crate::config::{
    client::KnownProject,
    files::{Files, subfolders},
    records::project_notes,
    table::Table,
};

pub(super) fn known(files: &mut Files, users: &[Table]) -> Vec<KnownProject> {
    let notes = users.iter().filter_map(|table| table.document.root["projects"].as_object());
    let has_servers =
        |note: &Value| note["mcpServers"].as_object().is_some_and(|it| !it.is_empty());
    let with_servers = notes.flatten().filter(|(_, note)| has_servers(note));
    let mut folders: BTreeSet<PathBuf> = with_servers.map(|(folder, _)| folder.into()).collect();
    folders.extend(plugins::projects(files));
    folders.retain(|folder| folder.is_absolute());
    if folders.is_empty() {
        return Vec::new();
    }

    let sessions = files.site.locate("${CLAUDE_CONFIG_DIR:-~/.claude}/projects");
    let sessions = sessions.as_deref().map(subfolders).unwrap_or_default();
    let project = |folder: PathBuf| {
        let noted = project_notes(std::slice::from_ref(&folder), users).into_iter();
        let noted =
            noted.filter_map(|it| DateTime::from_timestamp_millis(it["lastStartTime"].as_i64()?));
        // Sessions that were started in a subfolder count too.
        let own = slug(&folder.to_string_lossy());
        let from = sessions.partition_point(|(name, _)| *name < own);
        let inner = sessions[from..].iter().take_while(|(name, _)| name.starts_with(&own));
        let inner = inner.filter(|(name, _)| *name == own || name[own.len()..].starts_with('-'));
        let last_used = inner.filter_map(|(_, path)| last_session(path)).chain(noted).max();
        KnownProject { folder, last_used }
    };
    folders.into_iter().map(project).collect()
}

/// Converts a path or a server name to the folder name that Claude Code uses for it.
pub(super) fn slug(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect()
}

/// The time of the newest transcript or, when all have been cleared away, of their folder.
fn last_session(folder: &Path) -> Option<DateTime<Utc>> {
    let changed = |path: &Path| path.metadata().and_then(|meta| meta.modified()).ok();
    let inside = folder.read_dir().ok()?.flatten().map(|entry| entry.path());
    let transcripts = inside.filter(|path| path.extension().is_some_and(|it| it == "jsonl"));
    transcripts.filter_map(|path| changed(&path)).max().or(changed(folder)).map(Into::into)
}
