//! Searches every client's config files, from each relevant working folder.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use chrono::{DateTime, Utc};
use health_core::{Environment, Redactor};

use super::{
    client::{Client, KnownProject, Profile},
    clients::CLIENTS,
    expand::{Reference, Syntax, expand},
    files::{Cache, Files, Owner, identity},
    found::{Found, Problem, Server, Standing},
    misplaced, named, resolve,
    site::{Site, locate},
    table::{Scope, Table, users},
};

/// Which files to read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Search {
    pub(crate) discover: bool,
    pub(crate) named: Vec<PathBuf>,
    /// Trust the working folder's project, but no other.
    pub(crate) trust_project: bool,
    /// Further working folders, whose projects' entries are discovered too.
    pub(crate) projects: Vec<PathBuf>,
    /// Also reads the `.env` and settings of a client that has no server, for their secrets.
    pub(crate) all_secrets: bool,
    /// A file whose content is overridden, for trying out an edit.
    pub(crate) replaced: Option<(PathBuf, Arc<str>)>,
}

pub(crate) fn discover(search: &Search, env: &Environment, redactor: &Redactor) -> Found {
    let here = Site::new(env.clone(), redactor, search.trust_project);
    let mut named: Vec<_> = search.named.iter().map(|path| env.resolve(path)).collect();
    let mut approved = HashSet::new();
    named.retain(|path| approved.insert(identity(path)));
    let cache = Cache::new(search.replaced.clone());
    let mut walk = Walk { cache, approved, seen: HashSet::new(), found: Found::default() };

    for client in CLIENTS.iter().copied().filter(|_| search.discover) {
        for Profile { name: profile, env } in client.all_profiles(env) {
            walk.client(&Site { env, profile, ..here.clone() }, client, search);
        }
    }
    named.retain(|path| !walk.seen.contains(&identity(path)));
    named.iter().for_each(|path| walk.named_file(&here, path));
    for (path, is_read) in walk.cache.outcomes() {
        let Found { read, unreadable, .. } = &mut walk.found;
        if is_read { read } else { unreadable }.insert(path.into());
    }
    // A file that any client fails to parse counts as unreadable.
    walk.found.read.retain(|path| !walk.found.unreadable.contains(path));
    walk.found.deduplicated()
}

/// The folders and globs of the logs to which clients send their servers' stderr.
pub(crate) fn stderr_logs(env: &Environment) -> Vec<(PathBuf, &'static str)> {
    let logs = CLIENTS.iter().filter_map(|client| Some((client, client.stderr_logs?)));
    let logs = logs.flat_map(|(client, (folder, glob))| {
        let profiles = client.all_profiles(env).into_iter();
        profiles.filter_map(move |profile| Some((locate(&profile.env, folder)?, glob)))
    });
    logs.collect()
}

/// The variables that change where some client's files are.
pub(crate) fn place_variables() -> BTreeSet<String> {
    let others = CLIENTS.iter().flat_map(|client| client.place_variables);
    let mut names: BTreeSet<String> = others.map(|name| (*name).into()).collect();
    for template in CLIENTS.iter().flat_map(|client| client.user_files) {
        expand(template, &[Syntax::Fallback], |found| {
            if let Reference::Variable { name, .. } = found {
                names.insert(name.into());
            }
            None
        });
    }
    names
}

/// Which of the servers found from a working folder to keep.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Keep {
    All,
    /// Only project servers, since user-level ones were already found from the main folder.
    Projects,
    /// Only the user's servers for a project that the client lists, with when it was last used.
    Local(Option<DateTime<Utc>>),
}

struct Walk {
    cache: Cache,
    /// The files that the user named.
    approved: HashSet<PathBuf>,
    /// The existing config files that the search has visited.
    seen: HashSet<PathBuf>,
    found: Found,
}

impl Walk {
    fn client(&mut self, here: &Site, client: &'static Client, search: &Search) {
        let first = self.found.servers.len();
        let read = self.usual_files(here, client, Keep::All);
        self.mark_disabled_only_here(here, client, &users(&read), first);
        let mut files =
            Files { site: here, cache: &mut self.cache, only_named: false, flaws: Vec::new() };
        if search.all_secrets {
            (client.records)(&mut files, &users(&read));
        }
        let known = (client.projects)(&mut files, &users(&read));
        let known = known
            .into_iter()
            .map(|KnownProject { folder, last_used }| (folder, Keep::Local(last_used)));

        let mut visited = HashSet::from([here.env.cwd().to_owned()]);
        for (folder, keep) in
            search.projects.iter().map(|it| (it.clone(), Keep::Projects)).chain(known)
        {
            let site = here.moved_to(&folder);
            if site.env.cwd().is_dir() && visited.insert(site.env.cwd().into()) {
                self.usual_files(&site, client, keep);
            }
        }
    }

    /// Marks the user-level servers, from index `first` on, that are disabled only in this project.
    fn mark_disabled_only_here(
        &mut self,
        here: &Site,
        client: &'static Client,
        users: &[Table],
        first: usize,
    ) {
        let own = self.found.servers[first..].iter_mut().filter(|it| it.project.is_none());
        let disabled: Vec<_> = own.filter(|it| it.standing == Standing::Disabled).collect();
        if disabled.is_empty() {
            return;
        }
        let site = &Site { folders: Vec::new(), ..here.moved_to(here.env.home()) };
        let mut files =
            Files { site, cache: &mut self.cache, only_named: false, flaws: Vec::new() };
        let elsewhere = resolve::servers(&mut files, client, users, &|_| false, |_| true);
        let on = elsewhere.iter().filter(|it| it.standing == Standing::Enabled);
        let on: HashSet<_> = on.map(|it| (&it.file, &it.name)).collect();
        for server in disabled {
            server.is_on_elsewhere = on.contains(&(&server.file, &server.name));
        }
    }

    /// Reads the client's standard files, and returns the main table of each.
    fn usual_files(&mut self, site: &Site, client: &'static Client, keep: Keep) -> Vec<Table> {
        let users = client.user_files.iter().filter_map(|file| Some((site.locate(file)?, None)));
        let users = users.take(if client.has_one_user_file { 1 } else { usize::MAX });
        let folders = site.folders.iter().filter(|_| !matches!(keep, Keep::Local(_)));
        let projects = folders.flat_map(|folder| {
            client.project_files.iter().map(move |file| (folder.join(file), Some(folder.clone())))
        });
        let mut files =
            Files { site, cache: &mut self.cache, only_named: false, flaws: Vec::new() };
        let (mut read, mut seen) = (Vec::new(), HashSet::new());
        for (path, folder) in users.chain(projects) {
            let owner = if folder.is_some() { Owner::Project } else { Owner::User };
            // A file counts once: under cron the home is also the working folder.
            if seen.insert(identity(&path))
                && let Some(document) = files.open(&path, client.format, owner)
            {
                read.push(Table::new(path, document, client.table, folder));
            }
        }
        read.sort_by_key(|table| table.scope == Scope::User);
        self.seen.extend(seen.into_iter().filter(|path| path.exists()));
        if !matches!(keep, Keep::Local(_)) {
            misplaced::note(&mut files, client, &read);
        }
        let is_named = |path: &Path| self.approved.contains(&identity(path));
        add(&mut self.found, files, client, &read, &is_named, keep);
        read
    }

    fn named_file(&mut self, here: &Site, path: &Path) {
        let (client, table) = match named::open(here, &self.cache, path) {
            Ok(opened) => opened,
            Err(problem) => {
                self.found.unreadable.extend(path.exists().then(|| path.into()));
                return self.found.problems.push(problem);
            }
        };
        let Found { read, unreadable, .. } = &mut self.found;
        if table.document.is_blank { unreadable } else { read }.insert(path.into());
        let elsewhere = table.folder.as_ref().filter(|folder| !here.folders.contains(folder));
        let mut site = elsewhere.map_or_else(|| here.clone(), |folder| here.moved_to(folder));
        let has_file = |profile: &Profile| {
            client.user_files.iter().any(|it| locate(&profile.env, it).as_deref() == Some(path))
        };
        if let Some(profile) = (client.profiles)(&site.env).into_iter().find(has_file) {
            (site.env, site.profile) = (profile.env, profile.name);
        }
        let files =
            Files { site: &site, cache: &mut self.cache, only_named: true, flaws: Vec::new() };
        add(&mut self.found, files, client, &[table], &|_| true, Keep::All);
    }
}

fn add(
    found: &mut Found,
    mut files: Files,
    client: &'static Client,
    read: &[Table],
    is_named: &dyn Fn(&Path) -> bool,
    keep: Keep,
) {
    let (is_wanted, last_used): (fn(&Table) -> bool, _) = match keep {
        Keep::Local(last_used) => (|table| table.folder.is_some(), last_used),
        Keep::All | Keep::Projects => (|_| true, None),
    };
    let servers = resolve::servers(&mut files, client, read, is_named, is_wanted).into_iter();
    let servers = servers.filter(|server| keep == Keep::All || server.project.is_some());
    found.servers.extend(servers.map(|server| Server { last_used, ..server }));
    let root = files.site.root();
    found.projects.insert(root.into());
    found.problems.extend(files.flaws.into_iter().map(|(flaw, owner)| {
        Problem::new(client, (owner == Owner::Project).then_some(root), flaw)
    }));
}
