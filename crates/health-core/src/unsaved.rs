//! The warning that state cannot be saved.

use crate::{Category, CheckInfo, Outcome};

pub(crate) const ID: &str = "state_writable";

/// The check and outcome that report state that cannot be saved.
pub fn unsaved_state(message: &str) -> (CheckInfo, Outcome) {
    let fix = "Free some space, or point AGENT_HEALTH_HOME at a folder that can be written";
    (CheckInfo::new(ID, "State Writable", Category::STORAGE), Outcome::warning(message).fix(fix))
}
