//! The terms in which a client is described. The descriptions are in `clients/`.

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use health_core::Environment;

use super::{
    document::Format,
    entry::Entry,
    files::Files,
    log_format::Logs,
    reader::{Address, Adjust, Vet},
    records::Records,
    rules::{RULES, Rules},
    table::Table,
};

pub(crate) struct Client {
    /// The middle of a check's id.
    pub(crate) id: &'static str,
    pub(crate) name: &'static str,

    /// The user's files, the one that wins first. `${VAR:-default}` and `~` are expanded.
    pub(super) user_files: &'static [&'static str],
    /// Only the first of them that has a place is read.
    pub(super) has_one_user_file: bool,
    /// Other variables than those in `user_files` on which it depends what the client reads.
    pub(super) place_variables: &'static [&'static str],
    /// Separate set-ups of the client, each with files of its own. None means just the one.
    pub(super) profiles: fn(&Environment) -> Vec<Profile>,
    /// A project's files, from its folder. They win over the user's.
    pub(crate) project_files: &'static [&'static str],
    /// Files that people put servers in, and that the client does not read them from.
    pub(super) unread_files: &'static [&'static str],
    /// Such files in a project.
    pub(super) unread_project_files: &'static [&'static str],
    pub(crate) format: Format,
    /// The path of keys to the table of servers.
    pub(super) table: &'static [&'static str],
    /// Paths of keys that only its files have, where others share its table's name.
    pub(super) marks: &'static [&'static [&'static str]],
    /// All its tables of servers, those that win first, given the usual one of each of its files.
    pub(super) tables: fn(&mut Files, Vec<Table>) -> Vec<Table>,
    /// Projects for which the user's own files have servers, given the tables of those files.
    pub(super) projects: fn(&mut Files, &[Table]) -> Vec<KnownProject>,
    /// Entries of one name are merged key by key, where others let the winner stand alone.
    pub(crate) merges: bool,
    /// What the client has noted elsewhere, given the tables of the user's own files.
    pub(super) records: fn(&mut Files, &[Table]) -> Records,

    /// Brings an entry of another shape that the client takes into the one that `rules` describe.
    pub(super) reshape: fn(&mut Entry),
    pub(crate) rules: Rules,
    pub(super) vet: Vet,
    /// It refuses the whole file for an entry that `vet` finds broken, even for a disabled one.
    pub(super) is_strict: bool,
    pub(super) address: Address,
    pub(super) adjust: Adjust,

    /// Where it logs the starts of a server.
    pub(crate) logs: Option<Logs>,
    /// A folder, and a glob for the files in it to which its servers' stderr goes.
    pub(super) stderr_logs: Option<(&'static str, &'static str)>,
}

pub(super) struct Profile {
    /// `None` for the default one.
    pub(super) name: Option<String>,
    /// In which the client's files are this profile's.
    pub(super) env: Environment,
}

pub(super) struct KnownProject {
    pub(super) folder: PathBuf,
    pub(super) last_used: Option<DateTime<Utc>>,
}

impl Client {
    pub(super) fn all_profiles(&self, env: &Environment) -> Vec<Profile> {
        let profiles = (self.profiles)(env);
        if profiles.is_empty() { vec![Profile { name: None, env: env.clone() }] } else { profiles }
    }
}

/// What most clients do.
pub(super) const USUAL: Client = Client {
    id: "file",
    name: "the client",
    user_files: &[],
    has_one_user_file: false,
    place_variables: &[],
    profiles: |_| Vec::new(),
    project_files: &[],
    unread_files: &[],
    unread_project_files: &[],
    format: Format::Jsonc,
    table: &["mcpServers"],
    marks: &[],
    tables: |_, read| read,
    projects: |_, _| Vec::new(),
    merges: false,
    records: |_, _| Records::default(),
    reshape: |_| {},
    rules: RULES,
    vet: |_| Ok(()),
    is_strict: false,
    address: |reader, written| Ok(reader.expand(written)),
    adjust: |_, _| Ok(()),
    logs: None,
    stderr_logs: None,
};
