//! The tools that let an agent diagnose its own system.
//!
//! [`Tools`] answers a model's calls to `health_check`, `error_log` and `config_doctor`, which
//! [`Tool`] describes. [`RecentErrors`] makes an issue of the errors whose cause is known, and a
//! [`Recorder`] logs a Rust host's errors and panics.
//!
//! ```
//! use health_core::{Engine, Environment, NewError};
//! use health_playbooks::Playbooks;
//! use health_store::ErrorStore;
//! use health_tools::Tools;
//!
//! # #[tokio::main] async fn main() -> Result<(), health_core::BoxError> {
//! # let scratch = health_testkit::Sandbox::new();
//! # let (home, path) = (scratch.home(), scratch.path("errors.jsonl"));
//! let errors = ErrorStore::builder(path).build();
//! errors.record(NewError::new("400 Your credit balance is too low"))?;
//!
//! let engine = Engine::builder(Environment::new(home)).build();
//! let tools = Tools::new(engine, errors, Playbooks::builtin());
//! let answer = tools.call("error_log", &serde_json::json!({"limit": 5})).await;
//! assert!(answer.text.contains("Fix: Add credit"));
//! # Ok(()) }
//! ```

mod definition;
mod recent_errors;
mod recorder;
#[cfg(feature = "mcp-server")]
mod server;
mod tools;

pub use definition::Tool;
pub use recent_errors::RecentErrors;
pub use recorder::{ErrorLayer, Recorder};
#[cfg(feature = "mcp-server")]
pub use server::serve_mcp;
pub use tools::{Answer, Checker, Tools};

use health_playbooks::{Diagnosis, LoggedError, Playbooks};
use health_store::ErrorEntry;

/// The likely cause of an entry of the log, if a playbook knows it.
pub fn diagnose<'a>(entry: &ErrorEntry, playbooks: &'a Playbooks) -> Option<Diagnosis<'a>> {
    playbooks.for_error(logged(entry))
}

/// Like [`diagnose`], but fills in the cause and the fix from the entry's text.
pub fn explain(entry: &ErrorEntry, playbooks: &Playbooks) -> Option<health_core::Diagnosis> {
    playbooks.explain(logged(entry))
}

fn logged(entry: &ErrorEntry) -> LoggedError<'_> {
    let error = LoggedError::new(&entry.message).source(&entry.source);
    error.traceback(&entry.traceback).context(&entry.context)
}
