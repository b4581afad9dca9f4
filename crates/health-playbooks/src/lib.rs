//! Repair knowledge as data: for each check and each known kind of error, the symptom, the likely
//! causes and the steps.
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
mod diagnosis;
mod file;
mod playbook;
mod signs;

pub use collection::{Playbooks, diagnoser};
pub use diagnosis::{Diagnosis, LoggedError};
pub use file::PlaybookError;
pub use playbook::Playbook;
