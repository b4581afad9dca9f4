//! A server that works, with fewer tools than it had.

use health_core::support::text::{count, shell_word};

use super::{Finding, Subject, finding, named};

impl Subject<'_> {
    /// `changes` is a sentence on what else differs.
    pub(crate) fn tools_removed(
        &self,
        name: &str,
        lost: &[String],
        changes: Option<String>,
    ) -> Finding {
        let changes = changes.map(|changes| format!(". {changes}")).unwrap_or_default();
        let message =
            format!("It has lost {}: {}{changes}", count(lost.len(), "tool"), named(lost));
        let fix = format!(
            "Go back to the version that had them or, if they are not needed, run: agent-health mcp accept {}",
            shell_word(name)
        );
        finding("tools_removed", message, fix)
    }
}
