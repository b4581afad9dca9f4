//! Stores the current results and their ages.
//!
//! A [`Submission`] goes in and transitions come out; a report is derived when it is read.
//! `merge` and `age` are the pure rules, and `store` is the shell that locks, loads and saves.

mod age;
mod disk;
mod entry;
mod history;
mod merge;
mod projects;
mod reader;
mod store;
mod submission;
mod transition;

pub use age::CHECKS_FRESH;
pub(crate) use disk::report_file;
pub(crate) use entry::Results;
pub use projects::Projects;
pub use reader::{Issues, ResultReader};
pub use store::ResultStore;
pub(crate) use submission::Coverage;
pub use submission::{ANONYMOUS_OBSERVER, DAEMON_OBSERVER, Submission};
pub use transition::Transition;
