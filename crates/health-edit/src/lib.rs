//! The one editor through which agent-health changes another program's files.
//!
//! A `Document` applies each `Change` to a text and verifies that nothing else has changed. A
//! `FileEdit` shows the result as a diff and writes it. A `Journal` records it, so that it can be
//! undone.
//!
//! This is not public API: it may change in any release, which is why the crates pin each other's
//! exact version.

mod diff;
mod document;
mod error;
mod file;
mod journal;
mod repair;

#[doc(hidden)]
pub use self::{
    document::{Change, Document, Format, Refusal, json_options, yaml_options},
    error::EditError,
    file::{FileEdit, read},
    journal::{Journal, Transaction},
    repair::{EntryEdit, Repair},
};
