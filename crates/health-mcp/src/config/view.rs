//! What a client gives a server and asks of it, beside the launch itself.

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use super::slips::Slip;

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
    /// Those of them that have no value.
    pub(crate) unset: BTreeSet<String>,
    /// Those of them that a reference leaves as a gap, which no shell will fill either.
    pub(crate) unfilled: BTreeSet<String>,
    /// Variables that we have and that the client would not pass on.
    pub(crate) withheld: BTreeSet<String>,
    /// Variables that the entry sets and that the client does not let it set.
    pub(crate) ignored: BTreeSet<String>,
    pub(crate) slip: Option<Slip>,
    /// Its program is in a folder that an app started from the desktop may not search.
    pub(crate) beyond_desktop_path: Option<PathBuf>,
    /// Its program, script or folder is that of whichever project is open.
    pub(super) runs_project_code: bool,
}
