//! How the client treats a server, besides the launch itself: timeouts, tool filters and variables.

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use super::typos::Typo;

#[derive(Clone, Debug, Default)]
pub(crate) struct ClientView {
    pub(crate) start_limit: Option<Duration>,
    /// The start limit, if the user set it.
    pub(crate) stated_start_limit: Option<Duration>,
    pub(crate) list_limit: Option<Duration>,
    pub(crate) included_tools: Vec<String>,
    pub(crate) excluded_tools: Vec<String>,
    /// Variables that the entry sets.
    pub(crate) own: BTreeSet<String>,
    /// Variables that the entry refers to.
    pub(crate) referred: BTreeSet<String>,
    /// The referenced variables that have no value.
    pub(crate) unset: BTreeSet<String>,
    /// The unset variables whose references no shell will expand either.
    pub(crate) unfilled: BTreeSet<String>,
    /// Variables that we have and that the client would not pass on.
    pub(crate) withheld: BTreeSet<String>,
    /// Variables that the entry sets and that the client does not let it set.
    pub(crate) ignored: BTreeSet<String>,
    pub(crate) slip: Option<Typo>,
    /// The program's path, if it is in a folder that an app started from the desktop may not
    /// search.
    pub(crate) beyond_desktop_path: Option<PathBuf>,
    /// Its program, script or folder is that of whichever project is open.
    pub(super) runs_project_code: bool,
}
