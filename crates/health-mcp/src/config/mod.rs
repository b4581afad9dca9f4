//! Discovery: from the clients' files to a list of servers, and of what could not be read.
//!
//! Nothing here starts a process or writes a file.

mod client;
mod clients;
mod document;
mod dotenv;
mod entry;
mod expand;
mod file;
mod quirks;
mod records;
mod resolve;
mod side_files;
mod slips;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    time::Duration,
};

use health_core::{Environment, Redactor};

pub(crate) use self::{client::Client, entry::Refusal, slips::Slip};
use self::{
    clients::CLIENTS,
    document::SyntaxError,
    expand::{Reference, Syntax},
    file::ConfigFile,
};
use crate::launch::Launch;

/// Which files to read.
#[derive(Clone, Debug)]
pub(crate) struct Search {
    pub(crate) discover: bool,
    pub(crate) named: Vec<PathBuf>,
    pub(crate) trust_project: bool,
}

#[derive(Default)]
pub(crate) struct Found {
    pub(crate) servers: Vec<Server>,
    pub(crate) problems: Vec<Problem>,
}

pub(crate) struct Server {
    pub(crate) id: String,
    pub(crate) client: &'static Client,
    pub(crate) name: String,
    pub(crate) scope: &'static str,
    pub(crate) file: PathBuf,
    pub(crate) line: Option<usize>,
    /// Of the entry as it is written.
    pub(crate) digest: String,
    pub(crate) standing: Standing,
    pub(crate) launch: Result<Launch, Refusal>,
    pub(crate) view: ClientView,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    Enabled,
    Disabled,
    Untrusted,
    /// An entry of the same name wins over it.
    Shadowed,
}

/// What the client gives a server and asks of it, beside the launch itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct ClientView {
    pub(crate) start_limit: Option<Duration>,
    /// The start limit, if the user set it.
    pub(crate) stated_start_limit: Option<Duration>,
    pub(crate) list_limit: Option<Duration>,
    pub(crate) included_tools: Vec<String>,
    pub(crate) excluded_tools: Vec<String>,
    /// Variables that the entry refers to.
    pub(crate) referred: BTreeSet<String>,
    /// Those of them that have no value.
    pub(crate) unset: BTreeSet<String>,
    /// Variables that we have and that the client would not pass on.
    pub(crate) withheld: BTreeSet<String>,
    /// Variables that the entry sets and that the client does not let it set.
    pub(crate) ignored: BTreeSet<String>,
    pub(crate) slip: Option<Slip>,
    /// Its program, script or folder is that of whichever project is open.
    runs_project_code: bool,
}

/// A file that gave no servers, or not all of them.
#[derive(Clone)]
pub(crate) struct Problem {
    pub(crate) client: &'static Client,
    pub(crate) file: PathBuf,
    pub(crate) line: Option<usize>,
    /// Continues a sentence that starts with the file's name.
    pub(crate) reason: String,
    pub(crate) fix: Option<String>,
}

impl Problem {
    fn new(client: &'static Client, file: &Path, line: Option<usize>, reason: String) -> Self {
        Self { client, file: file.into(), line, reason, fix: None }
    }

    fn unparsed(client: &'static Client, file: &Path, error: SyntaxError) -> Self {
        Self::new(client, file, error.line, format!("cannot be parsed: {}", error.reason))
    }
}

/// `~/.cursor/mcp.json line 4`
pub(crate) fn place(env: &Environment, file: &Path, line: Option<usize>) -> String {
    let file = env.show(file);
    line.map_or_else(|| file.clone(), |line| format!("{file} line {line}"))
}

/// Where discovery takes place.
#[derive(Clone)]
struct Site<'a> {
    env: &'a Environment,
    redactor: &'a Redactor,
    /// The working folder, and those above it as far as the top of its repository.
    folders: Vec<PathBuf>,
    trust_project: bool,
}

impl Site<'_> {
    fn root(&self) -> &Path {
        self.folders.last().map_or(self.env.cwd(), PathBuf::as_path)
    }

    fn locate(&self, template: &str) -> Option<PathBuf> {
        let path = expand::expand(template, &[Syntax::Fallback], |found| match found {
            Reference::Variable { name, default } => self.env.var(name).or(default).map(Into::into),
            _ => None,
        });
        (!path.is_empty()).then(|| self.env.resolve(path))
    }
}

/// The variables that move some client's files.
pub(crate) fn place_variables() -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for template in CLIENTS.iter().flat_map(|client| client.user_files) {
        expand::expand(template, &[Syntax::Fallback], |found| {
            if let Reference::Variable { name, .. } = found {
                names.insert(name.into());
            }
            None
        });
    }
    names
}

fn project_folders(env: &Environment) -> Vec<PathBuf> {
    // A home that is a repository of dotfiles is not the project of all that is in it.
    let mut below_home = env.cwd().ancestors().take_while(|folder| *folder != env.home());
    let top = below_home.position(|folder| folder.join(".git").exists()).unwrap_or(0);
    env.cwd().ancestors().take(top + 1).map(Into::into).collect()
}

pub(crate) fn discover(search: &Search, env: &Environment, redactor: &Redactor) -> Found {
    let folders = project_folders(env);
    let site = Site { env, redactor, folders, trust_project: search.trust_project };
    let mut found = Found::default();
    let identity = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let mut named: Vec<_> = search.named.iter().map(|path| env.resolve(path)).collect();
    let mut approved = HashSet::new();
    named.retain(|path| approved.insert(identity(path)));

    // A file is read once: under cron the home is also the working folder.
    let mut seen = HashSet::new();
    for client in CLIENTS.into_iter().filter(|_| search.discover) {
        let users = client.user_files.iter().filter_map(|file| Some((site.locate(file)?, None)));
        let projects = site.folders.iter().flat_map(|folder| {
            client.project_files.iter().map(move |file| (folder.join(file), Some(folder.clone())))
        });
        let mut files = Vec::new();
        for (path, project) in users.chain(projects) {
            if seen.insert((client.id, identity(&path))) {
                match file::open(&site, client, &path) {
                    Ok(read) => {
                        files.extend(read.map(|document| ConfigFile { path, document, project }))
                    }
                    Err(problem) => found.problems.push(problem),
                }
            }
        }
        found.problems.extend(file::misplaced(&site, client, &files));
        let is_named = |path: &Path| approved.contains(&identity(path));
        resolve::servers(&site, client, &files, &is_named, &mut found);
    }

    let seen: HashSet<_> =
        seen.into_iter().filter(|(_, path)| path.exists()).map(|it| it.1).collect();
    for path in named.iter().filter(|path| !seen.contains(&identity(path))) {
        match file::open_named(&site, path) {
            Ok((client, file)) => resolve::servers(&site, client, &[file], &|_| true, &mut found),
            Err(problem) => found.problems.push(problem),
        }
    }
    number_repeats(&mut found.servers);
    found
}

/// The server that is in use keeps the plain id.
fn number_repeats(servers: &mut [Server]) {
    let mut in_order: Vec<_> = servers.iter_mut().collect();
    in_order.retain(|server| server.standing != Standing::Shadowed);
    in_order.sort_by_key(|server| server.standing != Standing::Enabled);
    let mut counts = HashMap::<String, usize>::new();
    for server in in_order {
        let count = counts.entry(server.id.clone()).and_modify(|n| *n += 1).or_insert(1);
        if *count > 1 {
            server.id = format!("{}#{count}", server.id);
        }
    }
}
