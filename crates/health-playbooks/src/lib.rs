//! Repair knowledge as data: for each check, the symptom, the likely causes and the steps.
//!
//! ```
//! let playbooks = health_playbooks::Playbooks::builtin();
//! let playbook = playbooks.for_check("config_permissions").unwrap();
//! assert!(playbook.auto_fixable);
//! ```

mod collection;
mod file;
mod playbook;

pub use collection::Playbooks;
pub use file::PlaybookError;
pub use playbook::Playbook;
