//! The [`Client`] type, which describes an MCP client. The descriptions are in `clients/`.

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use health_core::Environment;

use super::{
    document::Format,
    entry::Entry,
    files::Files,
    log_format::Logs,
    reader::{Address, Adjust, Validate},
    records::Records,
    rules::{DEFAULT_RULES, Rules},
    table::Table,
};

pub(crate) struct Client {
    /// The client's part of a check id, as in `mcp:<client>:<server>`.
    pub(crate) id: &'static str,
    pub(crate) name: &'static str,

    /// The user-level config files, highest precedence first. `${VAR:-default}` and `~` are
    /// expanded.
    pub(super) user_files: &'static [&'static str],
    /// Read only the first of `user_files` whose variables are set.
    pub(super) has_one_user_file: bool,
    /// Variables that affect which files the client reads, other than those in `user_files`.
    pub(super) place_variables: &'static [&'static str],
    /// Lists the client's profiles, each with its own files. Empty if it has only the default one.
    pub(super) profiles: fn(&Environment) -> Vec<Profile>,
    /// The project-level config files, relative to the project. They override user-level files.
    pub(crate) project_files: &'static [&'static str],
    /// Files where people put servers by mistake. The client does not read servers from them.
    pub(super) unread_files: &'static [&'static str],
    /// Like `unread_files`, relative to the project.
    pub(super) unread_project_files: &'static [&'static str],
    pub(crate) format: Format,
    /// The path of keys to the table of servers.
    pub(super) table: &'static [&'static str],
    /// Key paths that identify this client's files, when other clients use the same `table`.
    pub(super) marks: &'static [&'static [&'static str]],
    /// Given the main table of each file, returns all server tables, highest precedence first.
    pub(super) tables: fn(&mut Files, Vec<Table>) -> Vec<Table>,
    /// Lists the projects for which the user-level files define servers.
    pub(super) projects: fn(&mut Files, &[Table]) -> Vec<KnownProject>,
    /// Entries with the same name are merged key by key, instead of one replacing the other.
    pub(crate) merges: bool,
    /// Reads what the client stores outside the entries, such as approvals and disabled servers.
    pub(super) records: fn(&mut Files, &[Table]) -> Records,

    /// Converts an entry in an alternative format to the format that `rules` describes.
    pub(super) normalize: fn(&mut Entry),
    pub(crate) rules: Rules,
    pub(super) validate: Validate,
    /// The client rejects the whole file if any entry fails `validate`, even a disabled one.
    pub(super) is_strict: bool,
    pub(super) address: Address,
    pub(super) adjust: Adjust,

    /// Where the client logs its attempts to start a server.
    pub(crate) logs: Option<Logs>,
    /// A folder, and a glob for the files in it to which its servers' stderr goes.
    pub(super) stderr_logs: Option<(&'static str, &'static str)>,
}

pub(super) struct Profile {
    /// `None` for the default one.
    pub(super) name: Option<String>,
    /// An environment in which the client's file paths resolve to this profile's.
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

/// The defaults, which suit most clients.
pub(super) const DEFAULTS: Client = Client {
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
    normalize: |_| {},
    rules: DEFAULT_RULES,
    validate: |_| Ok(()),
    is_strict: false,
    address: |reader, written| Ok(reader.expand(written)),
    adjust: |_, _| Ok(()),
    logs: None,
    stderr_logs: None,
};
