//! One playbook.

use std::fmt;

use health_core::support::text::one_line;
use serde::Serialize;

/// What a failure looks like, why it happens and how to fix it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Playbook {
    /// What the user notices.
    pub symptom: String,
    /// The likely causes, the likeliest first.
    pub causes: Vec<String>,
    /// What to do, in order.
    pub fix_steps: Vec<String>,
    /// Whether agent-health can fix it without asking.
    pub auto_fixable: bool,
}

/// Plain text of several lines, with no line break at the end.
impl fmt::Display for Playbook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Symptom: {}", one_line(&self.symptom))?;
        if !self.causes.is_empty() {
            f.write_str("\nLikely causes:")?;
        }
        for cause in &self.causes {
            write!(f, "\n  - {}", one_line(cause))?;
        }
        f.write_str("\nSteps:")?;
        for (number, step) in (1..).zip(&self.fix_steps) {
            write!(f, "\n  {number}. {}", one_line(step))?;
        }
        Ok(())
    }
}
