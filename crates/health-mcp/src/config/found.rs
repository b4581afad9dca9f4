//! What discovery gives: servers, and problems with files.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use chrono::{DateTime, Utc};
use health_core::Environment;

use super::{
    client::Client, entry::Unlaunchable, files::FileError, table::Scope, view::ClientView,
};
use crate::launch::Launch;

#[derive(Default)]
pub(crate) struct Found {
    pub(crate) servers: Vec<Server>,
    pub(crate) problems: Vec<Problem>,
    /// The files that were parsed, spelt as in [`Server::file`].
    pub(crate) read: HashSet<PathBuf>,
    /// The files that exist but are invalid, or are empty as they are while being written.
    pub(crate) unreadable: HashSet<PathBuf>,
    /// The top folder of each project that was looked at.
    pub(crate) projects: HashSet<PathBuf>,
}

pub(crate) struct Server {
    /// Unique among the user's own servers, or among those of one project.
    pub(crate) id: String,
    pub(crate) client: &'static Client,
    pub(crate) name: String,
    pub(crate) scope: Scope,
    /// The top folder of the project that it is for, or whose code it runs.
    pub(crate) project: Option<PathBuf>,
    /// When its project was last used, if the project is known only from the client's own state.
    pub(crate) last_used: Option<DateTime<Utc>>,
    /// The client's profile, unless it is the default one.
    pub(crate) profile: Option<String>,
    /// The id of the plugin or extension that brings it.
    pub(crate) plugin: Option<String>,
    pub(crate) file: PathBuf,
    /// The path of keys to its entry in `file`, its own key last. `None` if the file is not the
    /// user's to edit.
    pub(crate) keys: Option<Vec<String>>,
    pub(crate) line: Option<usize>,
    /// A hash of the entry as it is written.
    pub(crate) digest: String,
    pub(crate) standing: Standing,
    /// It is a user-level server that is disabled only for this project.
    pub(crate) is_on_elsewhere: bool,
    pub(crate) launch: Result<Launch, Unlaunchable>,
    pub(crate) view: ClientView,
}

impl Server {
    /// Whether the entry comes from a project, so that someone else may have written it.
    pub(crate) fn is_projects(&self) -> bool {
        self.scope == Scope::Project || self.scope == Scope::Plugin && self.project.is_some()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    Enabled,
    Disabled,
    Untrusted,
    /// Another entry with the same name takes precedence.
    Shadowed,
}

/// A file from which some or all servers could not be read.
#[derive(Clone)]
pub(crate) struct Problem {
    pub(crate) client: &'static Client,
    /// The top folder of the project whose file it is.
    pub(crate) project: Option<PathBuf>,
    pub(crate) file: PathBuf,
    pub(crate) line: Option<usize>,
    /// Continues a sentence that starts with the file's name.
    pub(crate) reason: String,
    pub(crate) fix: Option<String>,
}

impl Problem {
    pub(super) fn new(client: &'static Client, project: Option<&Path>, flaw: FileError) -> Self {
        let FileError { file, line, reason, fix } = flaw;
        Self { client, project: project.map(Into::into), file, line, reason, fix }
    }
}

/// `~/.cursor/mcp.json line 4`
pub(crate) fn place(env: &Environment, file: &Path, line: Option<usize>) -> String {
    let file = env.show(file);
    line.map_or_else(|| file.clone(), |line| format!("{file} line {line}"))
}

impl Found {
    /// Removes duplicates found from several folders, and numbers repeated ids.
    pub(super) fn deduplicated(self) -> Self {
        let mut places = HashMap::new();
        let mut servers = Vec::<Server>::new();
        for server in self.servers {
            let Server { id, project, file, keys, .. } = &server;
            let entry = (id.clone(), project.clone(), file.clone(), keys.clone());
            let at = *places.entry(entry).or_insert(servers.len());
            match servers.get_mut(at) {
                None => servers.push(server),
                Some(first) if first.standing == Standing::Shadowed => *first = server,
                Some(_) => {}
            }
        }
        number_repeats(&mut servers);

        let mut seen = HashSet::new();
        let mut problems = self.problems;
        problems.retain(|it| seen.insert((it.file.clone(), it.line, it.reason.clone())));
        Self { servers, problems, ..self }
    }
}

/// The server that is in use keeps the plain id.
fn number_repeats(servers: &mut [Server]) {
    let mut in_order: Vec<_> = servers.iter_mut().collect();
    in_order.retain(|server| server.standing != Standing::Shadowed);
    in_order.sort_by_key(|server| server.standing != Standing::Enabled);
    let mut counts = HashMap::<_, usize>::new();
    for server in in_order {
        let count = counts.entry((server.id.clone(), server.project.clone())).or_default();
        *count += 1;
        if *count > 1 {
            server.id = format!("{}#{count}", server.id);
        }
    }
}
