//! Goes through every client's files, from each folder that is to be looked at.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use health_core::{Environment, Redactor};

use super::{
    client::Client,
    clients::CLIENTS,
    expand::{Reference, Syntax, expand},
    files::{Cache, Files, Owner, identity},
    found::{Found, Problem},
    misplaced, named, resolve,
    site::Site,
    table::Table,
};

/// Which files to read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Search {
    pub(crate) discover: bool,
    pub(crate) named: Vec<PathBuf>,
    /// For the working folder's project alone.
    pub(crate) trust_project: bool,
    /// Further working folders, whose projects' entries are discovered too.
    pub(crate) projects: Vec<PathBuf>,
    /// A file, and the text to read in place of its own.
    pub(crate) replaced: Option<(PathBuf, Arc<str>)>,
}

pub(crate) fn discover(search: &Search, env: &Environment, redactor: &Redactor) -> Found {
    let here = Site::new(env.clone(), redactor, search.trust_project);
    let mut named: Vec<_> = search.named.iter().map(|path| env.resolve(path)).collect();
    let mut approved = HashSet::new();
    named.retain(|path| approved.insert(identity(path)));
    let cache = Cache::new(search.replaced.clone());
    let mut walk = Walk { cache, approved, seen: HashSet::new(), found: Found::default() };

    let others = search.projects.iter().map(|folder| here.moved_to(folder));
    let others: Vec<_> =
        others.filter(|it| it.env.cwd() != env.cwd() && it.env.cwd().is_dir()).collect();
    for client in CLIENTS.into_iter().filter(|_| search.discover) {
        walk.usual_files(&here, client, Keep::All);
        others.iter().for_each(|site| walk.usual_files(site, client, Keep::Projects));
    }
    named.retain(|path| !walk.seen.contains(&identity(path)));
    named.iter().for_each(|path| walk.named_file(&here, path));
    walk.found.settled()
}

/// The variables that move some client's files.
pub(crate) fn place_variables() -> BTreeSet<String> {
    let mut names = BTreeSet::new();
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

/// Which of the things that are seen from a site are kept.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Keep {
    All,
    /// The user's own were seen from the working folder.
    Projects,
}

struct Walk {
    cache: Cache,
    /// The files that the user named.
    approved: HashSet<PathBuf>,
    /// The config files that are there and were come across.
    seen: HashSet<PathBuf>,
    found: Found,
}

impl Walk {
    fn usual_files(&mut self, site: &Site, client: &'static Client, keep: Keep) {
        let users = client.user_files.iter().filter_map(|file| Some((site.locate(file)?, None)));
        let projects = site.folders.iter().flat_map(|folder| {
            client.project_files.iter().map(move |file| (folder.join(file), Some(folder.clone())))
        });
        let mut files = Files { site, cache: &mut self.cache, flaws: Vec::new() };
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
        self.seen.extend(seen.into_iter().filter(|path| path.exists()));
        misplaced::note(&mut files, client, &read);
        let is_named = |path: &Path| self.approved.contains(&identity(path));
        add(&mut self.found, files, client, &read, &is_named, keep);
    }

    fn named_file(&mut self, here: &Site, path: &Path) {
        match named::open(here, &self.cache, path) {
            Ok((client, table)) => {
                let own =
                    table.folder.as_deref().filter(|it| !here.folders.iter().any(|f| f == it));
                let site = &own.map_or_else(|| here.clone(), |folder| here.moved_to(folder));
                let files = Files { site, cache: &mut self.cache, flaws: Vec::new() };
                add(&mut self.found, files, client, &[table], &|_| true, Keep::All);
            }
            Err(problem) => self.found.problems.push(problem),
        }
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
    let servers = resolve::servers(&mut files, client, read, is_named).into_iter();
    found.servers.extend(servers.filter(|it| keep == Keep::All || it.project.is_some()));
    let root = files.site.root();
    found.problems.extend(files.flaws.into_iter().map(|(flaw, owner)| {
        Problem::new(client, (owner == Owner::Project).then_some(root), flaw)
    }));
}
