//! Repair knowledge as data: for each check and each known kind of error, the symptom, the likely
//! causes and the steps. [`Playbooks`] is the [`Diagnoser`](health_core::Diagnoser) that names the
//! cause of any failure from it.
//!
//! ```
//! let playbooks = health_playbooks::Playbooks::builtin();
//! let playbook = playbooks.for_check("config_permissions").unwrap();
//! assert!(playbook.auto_fixable);
//!
//! let error = health_playbooks::LoggedError::new("400 Your credit balance is too low");
//! assert_eq!(playbooks.for_error(error).unwrap().kind, "no_credit");
//! ```

mod collection;
mod error_patterns;
mod file;
mod launcher;
mod logged;
mod matching;
mod patterns;
mod playbook;
mod provider;
mod wording;

pub use collection::{Playbooks, diagnoser};
pub use file::PlaybookError;
pub use logged::{Diagnosis, LoggedError};
pub use matching::MAX_EVIDENCE_BYTES;
pub use playbook::Playbook;
