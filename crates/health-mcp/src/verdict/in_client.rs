//! Detects a server that passes the probe but fails when its client starts it.

use health_core::support::{stderr::main_error_line, text::shell_word};

use super::{Finding, Subject, Verdict, finding};
use crate::client_log::{FailedStart, LastStart};

impl Subject<'_> {
    pub(super) fn unfilled(&self) -> Option<Finding> {
        let names: Vec<_> = self.view.unfilled.iter().map(String::as_str).collect();
        let is = if names.len() == 1 { "is" } else { "are" };
        let names = Some(names.join(", ")).filter(|names| !names.is_empty())?;
        let message = format!("It starts, but its entry refers to {names}, which {is} not set");
        let fix = format!(
            "Set {names} for {} and for agent-health, or take the reference out of {}",
            self.client, self.entry
        );
        Some(finding("missing_variable", message, fix))
    }

    /// Adds what the client's log shows or, if that shows nothing, what its `PATH` may do.
    pub(crate) fn in_client(&self, mut warnings: Vec<Finding>, last: Option<LastStart>) -> Verdict {
        match last {
            Some(LastStart::Connected) => {}
            Some(LastStart::Failed(failed)) if failed.missing_program().is_some() => {
                return Verdict::Failed(self.not_found(&failed));
            }
            Some(LastStart::Failed(failed)) => warnings.push(self.failed_there(&failed)),
            None => warnings.extend(self.short_path()),
        }
        Verdict::Passed(warnings)
    }

    fn logged(&self, failed: &FailedStart) -> String {
        format!(
            "It starts here, but {} could not start it, says {}: {}",
            self.client,
            self.cx.env().show(&failed.log),
            self.quote(&failed.reason)
        )
    }

    fn not_found(&self, failed: &FailedStart) -> Finding {
        let local = self.plan.launch.local();
        let program = local.map_or("", |local| &local.program);
        let fix = self.full_path_fix().filter(|_| !program.contains('/'));
        let fix = fix.unwrap_or_else(|| format!("It is there now. Restart {}", self.client));
        finding("command_not_found", self.logged(failed), fix).naming("command", program)
    }

    fn failed_there(&self, failed: &FailedStart) -> Finding {
        let stderr = self.clean(&failed.stderr);
        let said = main_error_line(&stderr).map(|line| format!("; it said: {}", self.quote(line)));
        let fix = format!(
            "Reconnect it in {}. If it fails again, read that log: the client gives it another PATH, folder or variable",
            self.client
        );
        finding("client_log", self.logged(failed) + &said.unwrap_or_default(), fix)
    }

    fn short_path(&self) -> Option<Finding> {
        let folder = self.view.beyond_desktop_path.as_ref()?.parent()?;
        let message = format!(
            "It starts here, but its program is in {}, which {} may not search when it is started from the desktop",
            self.cx.env().show(folder),
            self.client
        );
        Some(finding("short_path", message, self.full_path_fix()?))
    }

    fn full_path_fix(&self) -> Option<String> {
        let path = self.plan.launch.local()?.executable()?;
        let path = shell_word(&path.to_string_lossy());
        Some(format!("Make the command {path} in {}, and restart {}", self.entry, self.client))
    }
}
