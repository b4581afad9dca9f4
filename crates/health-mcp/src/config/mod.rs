//! Discovery: from the clients' files to a list of servers, and of what could not be read.
//!
//! `clients/` describes each client, using the types in `client` and `rules`. `search` opens their
//! files, `resolve` picks the entries that apply, and `reader` turns each into a launch.
//!
//! Nothing here starts a process or writes a file.

mod client;
mod clients;
mod document;
mod dotenv;
mod entry;
mod expand;
mod files;
mod found;
mod log_format;
mod manifest;
mod misplaced;
mod named;
mod plugin;
mod reader;
mod records;
mod resolve;
mod rules;
mod search;
mod site;
mod table;
mod typos;
mod view;

pub(crate) use self::{
    entry::Unlaunchable,
    expand::Syntax,
    found::{Found, Problem, Server, Standing, place},
    log_format::{Event, Logged, STDERR_MARK},
    rules::Keys,
    search::{Search, discover, place_variables, stderr_logs},
    site::locate,
    table::Scope,
    typos::Typo,
    view::ClientView,
};
