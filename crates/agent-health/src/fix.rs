//! Finds and applies the repair for an issue. Every fix that agent-health makes goes through here.

use std::io;

use health_core::{Category, CheckResult, Fix, Safety, Scope, Status};
use health_edit::{EditError, FileEdit, Journal, Repair};

use crate::AgentHealth;

/// The one check that has a safe repair.
const PERMISSIONS: &str = "config_permissions";

impl AgentHealth {
    /// Applies the [safe](Safety::Safe) fixes of the issues in `scope` and checks them again.
    /// Returns a sentence for each change that was made.
    pub async fn fix(&self, scope: Scope) -> io::Result<Vec<String>> {
        let changes = self.apply_safe_fixes(&scope).await?;
        if !changes.is_empty() {
            self.check(with_safe_repairs(&scope)).await;
        }
        Ok(changes)
    }

    pub(crate) async fn apply_safe_fixes(&self, scope: &Scope) -> io::Result<Vec<String>> {
        let mut transaction = Journal::in_dir(self.home.state_dir()).begin();
        let mut changes = Vec::new();
        for issue in self.engine.run(with_safe_repairs(scope)).await.issues() {
            let repair = self.repair(issue).await;
            let Some(repair) = repair.filter(|it| it.fix().safety == Safety::Safe) else {
                continue;
            };
            match repair.apply(&mut transaction) {
                // Tighten the permissions even if the disk is too full to write the undo journal.
                Err(EditError::Journal(_)) => {
                    FileEdit::apply_all(std::slice::from_ref(repair.edit()))
                }
                applied => applied,
            }
            .map_err(|error| match &error {
                EditError::Write { source, .. } => io::Error::new(source.kind(), error),
                _ => io::Error::other(error),
            })?;
            changes.push(repair.done().into());
        }
        Ok(changes)
    }

    /// Returns the edit that fixes this result's issue, if there is one. It changes no file, but it
    /// may start a server several times to try edits.
    #[doc(hidden)]
    pub async fn repair(&self, result: &CheckResult) -> Option<Repair> {
        match result.check_id.as_str() {
            _ if result.status == Status::Ok => None,
            PERMISSIONS => self.permissions_repair(result),
            #[cfg(feature = "mcp")]
            _ if result.category == Category::MCP => {
                self.mcp.repair(result, self.engine.context()).await
            }
            _ => None,
        }
    }

    /// Whether [`repair`](Self::repair) has an edit to try. This starts nothing.
    #[doc(hidden)]
    pub fn may_repair(&self, issue: &CheckResult) -> bool {
        #[cfg(feature = "mcp")]
        if issue.category == Category::MCP {
            return self.mcp.may_repair(issue, self.engine.context());
        }
        issue.check_id == PERMISSIONS
    }

    fn permissions_repair(&self, result: &CheckResult) -> Option<Repair> {
        let (file, mode) = self.setup.app()?.open_config()?;
        // A user's playbook can turn `auto_fixable` off.
        let is_safe = self.playbooks.for_result(result).is_some_and(|it| it.auto_fixable);
        let what = format!(
            "the mode of {} from {mode:#o} to 0o600",
            self.engine.context().env().show(file)
        );
        let fix = Fix::new(
            if is_safe { Safety::Safe } else { Safety::Confirm },
            format!("Change {what}."),
        );
        Some(Repair::new(fix, format!("Changed {what}"), FileEdit::mode(file, mode, 0o600)))
    }
}

fn with_safe_repairs(scope: &Scope) -> Scope {
    scope.clone().category(Category::CONFIG).ids([PERMISSIONS])
}
