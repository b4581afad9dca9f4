//! Sets a machine up to be watched, and takes that back.
//!
//! `SavedEnv` holds the variables that a scheduler lacks. An `Installation` says how other programs
//! start agent-health, and a `Setup` lists and applies the steps that make them do so. `compare`
//! finds out why a scheduler sees something else than a shell, and `Watching` whether anything runs.
//!
//! This is not public API: it may change in any release, which is why the crates pin each other's
//! exact version.

mod channel;
mod compare;
mod error;
mod installation;
mod program;
mod record;
mod saved_env;
mod scheduler;
mod setup;
mod step;
mod undo;
mod variables;
mod watching;

#[doc(hidden)]
pub use self::{
    compare::{Cause, Comparison, Difference, compare},
    error::SetupError,
    installation::{Installation, home_check},
    program::without_own_cache,
    saved_env::SavedEnv,
    scheduler::Scheduler,
    setup::{Setup, Wanted},
    step::{Plan, Step},
    variables::NETWORK_VARIABLES,
    watching::Watching,
};
