//! The terms in which a client is described. The descriptions are in [`super::clients`].

use std::time::Duration;

use super::{
    document::{Document, Format},
    entry::{Entry, Reader, Refusal},
    expand::Syntax,
    records::Records,
    side_files::SideFiles,
};
use crate::launch::{Launch, Transport};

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
    pub(super) format: Format,
    /// The path of keys to the table of servers.
    pub(super) table: &'static [&'static str],
    /// Paths of keys that only its files have, where others share its table's name.
    pub(super) marks: &'static [&'static [&'static str]],
    /// The user's file also has `projects.<folder>.<table>`, which wins over all.
    pub(super) has_local_scope: bool,
    /// Entries of one name are merged key by key, where others let the winner stand alone.
    pub(crate) merges: bool,
    /// What the client has noted elsewhere about disabled and approved servers.
    pub(super) records: fn(&mut SideFiles, &[&Document]) -> Records,

    pub(super) keys: Keys,
    /// Turns away entries that the client does not start, before they are read.
    pub(super) vet: fn(&Entry) -> Result<(), Refusal>,
    /// It refuses the whole file for an entry that `vet` finds broken, even for a disabled one.
    pub(super) is_strict: bool,
    /// Fills in the variables of an address.
    pub(super) address: fn(&mut Reader, &str) -> Result<String, Refusal>,
    /// What the client does to a launch that no field here can say.
    pub(super) adjust: fn(&mut Reader, &mut Launch) -> Result<(), Refusal>,

    pub(super) syntax: &'static [Syntax],
    /// A variable that is not set becomes nothing, where others leave the reference as it is.
    pub(super) unset_is_empty: bool,
    /// A file beside the config, whose variables come before the process's.
    pub(super) dotenv: Option<&'static str>,
    pub(super) tilde: Tilde,
    pub(super) inherits: Inherits,

    /// How long it waits for a server to start.
    pub(super) start_limit: Option<Duration>,
}

/// The names of an entry's fields.
pub(super) struct Keys {
    pub(super) command: &'static str,
    /// The command may be a list that holds its arguments too.
    pub(super) command_is_list: bool,
    pub(super) env: &'static str,
    /// Taken in place of `env` in an entry that has a command.
    pub(super) env_alias: Option<&'static str>,
    pub(super) env_file: Option<&'static str>,
    pub(super) cwd: &'static [&'static str],
    /// Each with the transport that it means when the entry names none.
    pub(super) url: &'static [(&'static str, Transport)],
    pub(super) headers: &'static str,
    /// Each with the seconds in its unit.
    pub(super) start_limit: &'static [(&'static str, f64)],
    /// JSON pointers to the lists of tools that the client lets through, and that it hides.
    pub(super) tool_filter: Option<(&'static str, &'static str)>,
}

/// Where `~` means the home.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tilde {
    Nowhere,
    InCommand,
    Everywhere,
}

/// Which of its own variables a client passes on.
#[derive(Clone, Copy)]
pub(super) enum Inherits {
    All,
    /// All but those whose name holds one of `words`, or is one of `names`.
    AllBut {
        words: &'static [&'static str],
        names: &'static [&'static str],
    },
    /// A name that ends in `_` is a prefix.
    Only(&'static [&'static str]),
}

impl Inherits {
    pub(super) fn passes(self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::AllBut { words, names } => {
                let name = name.to_uppercase();
                !words.iter().any(|word| name.contains(word)) && !is_among(&name, names)
            }
            Self::Only(names) => is_among(name, names),
        }
    }
}

pub(super) fn is_among(name: &str, names: &[&str]) -> bool {
    names.iter().any(|known| name == *known || known.ends_with('_') && name.starts_with(known))
}
