//! The rules by which a client turns a config entry into a command or an address.

use std::time::Duration;

use super::expand::Syntax;
use crate::launch::Transport::{self, HttpThenSse};

/// The variables that the TypeScript SDK passes on to a server.
pub(super) const SDK_VARIABLES: &[&str] = &["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"];

pub(crate) struct Rules {
    pub(crate) keys: Keys,
    pub(crate) syntax: &'static [Syntax],
    /// An unset variable expands to nothing, instead of the reference being left as written.
    pub(super) unset_is_empty: bool,
    pub(super) tilde: Tilde,
    pub(super) inherits: Inherits,
    /// How long it waits for a server to start.
    pub(super) start_limit: Option<Duration>,
}

/// The default rules.
pub(super) const DEFAULT_RULES: Rules = Rules {
    keys: DEFAULT_KEYS,
    syntax: &[],
    unset_is_empty: false,
    tilde: Tilde::Nowhere,
    inherits: Inherits::All,
    start_limit: None,
};

/// The default key names.
pub(super) const DEFAULT_KEYS: Keys = Keys {
    command: "command",
    command_is_list: false,
    env: "env",
    env_alias: None,
    env_file: None,
    cwd: &[],
    url: &[("url", HttpThenSse)],
    headers: "headers",
    start_limit: &[],
    tool_filter: None,
};

pub(super) const fn seconds(n: u64) -> Option<Duration> {
    Some(Duration::from_secs(n))
}

/// The names of an entry's fields.
pub(crate) struct Keys {
    pub(crate) command: &'static str,
    /// The command may be a list that holds its arguments too.
    pub(crate) command_is_list: bool,
    pub(crate) env: &'static str,
    /// Taken in place of `env` in an entry that has a command.
    pub(crate) env_alias: Option<&'static str>,
    pub(crate) env_file: Option<&'static str>,
    pub(crate) cwd: &'static [&'static str],
    /// The keys that can hold the URL, each with its default transport.
    pub(crate) url: &'static [(&'static str, Transport)],
    pub(crate) headers: &'static str,
    /// The keys that can hold the start timeout, each with its unit in seconds.
    pub(crate) start_limit: &'static [(&'static str, f64)],
    /// JSON pointers to the lists of tools that the client lets through, and that it hides.
    pub(crate) tool_filter: Option<(&'static str, &'static str)>,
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
