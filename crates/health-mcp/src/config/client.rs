//! The terms in which a client is described. The descriptions are in `clients/`.

use super::{
    document::Format,
    entry::Entry,
    files::Files,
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
    /// A project's files, from its folder. They win over the user's.
    pub(super) project_files: &'static [&'static str],
    /// Files that people put servers in, and that the client does not read them from.
    pub(super) unread_files: &'static [&'static str],
    pub(crate) format: Format,
    /// The path of keys to the table of servers.
    pub(super) table: &'static [&'static str],
    /// Paths of keys that only its files have, where others share its table's name.
    pub(super) marks: &'static [&'static [&'static str]],
    /// Tables of servers beside the one in each of its files, given those.
    pub(super) more_tables: fn(&mut Files, &[Table]) -> Vec<Table>,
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
}

/// What most clients do.
pub(super) const USUAL: Client = Client {
    id: "file",
    name: "the client",
    user_files: &[],
    project_files: &[],
    unread_files: &[],
    format: Format::Jsonc,
    table: &["mcpServers"],
    marks: &[],
    more_tables: |_, _| Vec::new(),
    merges: false,
    records: |_, _| Records::default(),
    reshape: |_| {},
    rules: RULES,
    vet: |_| Ok(()),
    is_strict: false,
    address: |reader, written| Ok(reader.expand(written)),
    adjust: |_, _| Ok(()),
};
