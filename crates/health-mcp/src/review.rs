//! Combines a probe's verdict with the server's history and its client's log.

use chrono::{DateTime, TimeDelta, Utc};
use health_core::support::files;

use crate::{
    client_log::{self, FailedStart, LastStart},
    config::Server,
    history::{History, Snapshot},
    verdict::{Subject, Verdict},
};

/// How long a failed start in a client's log counts, if no later start follows it.
const LOG_HOLD: TimeDelta = TimeDelta::hours(24);

pub(crate) struct Review<'a> {
    pub(crate) server: &'a Server,
    pub(crate) subject: &'a Subject<'a>,
    pub(crate) now: &'a Snapshot,
    pub(crate) history: Option<History>,
    /// Its client also has a project-level server with this name.
    pub(crate) has_namesake: bool,
}

impl Review<'_> {
    /// This is the one place that saves a server's history.
    pub(crate) fn of(&self, verdict: Verdict) -> Verdict {
        let Self { server, subject, now, history, .. } = self;
        let passed = history.as_ref().and_then(History::last_pass);
        let logged = history.as_ref().filter(|_| server.client.logs.is_some());
        match verdict {
            Verdict::Unverified(_) => verdict,
            Verdict::Failed(mut failure) => {
                logged.inspect(|history| history.save_steady_since(None));
                if let Some(changes) = passed.and_then(|passed| now.changes_since(&passed)) {
                    failure.message =
                        format!("{}. {changes}", failure.message.trim_end_matches('.'));
                }
                Verdict::Failed(failure)
            }
            // The probe did not get as far as the tool list.
            Verdict::Passed(_) if !now.has_tools() => verdict,
            Verdict::Passed(mut warnings) => {
                let mut lost = passed.as_ref().map(|it| now.lost_since(it)).unwrap_or_default();
                lost.retain(|tool| subject.is_tool_allowed(tool));
                // Until the tools return, the record stays that of the last pass with all of them.
                let record = match passed.as_ref().filter(|_| !lost.is_empty()) {
                    Some(passed) => {
                        let changes = now.with_tools(now.lost_since(passed)).changes_since(passed);
                        warnings.insert(0, subject.tools_removed(&server.name, &lost, changes));
                        passed.with_tools(passed.lost_since(now))
                    }
                    None => Snapshot::clone(now),
                };
                let has_changed = passed.as_ref().is_some_and(|passed| *passed != record);
                if let Some(history) = history.as_ref().filter(|_| has_changed || passed.is_none())
                {
                    history.save_pass(&record);
                }
                let time = subject.cx.now();
                let since = logged
                    .and_then(|it| if has_changed { Some(time) } else { it.steady_since(time) });
                logged
                    .filter(|_| since.is_some())
                    .inspect(|history| history.save_steady_since(since));
                subject.in_client(warnings, self.last_start(since))
            }
        }
    }

    /// The client's last attempt to start the server. A failure from before the server was last
    /// fixed or changed is ignored.
    fn last_start(&self, steady_since: Option<DateTime<Utc>>) -> Option<LastStart> {
        let (cx, local) = (self.subject.cx, self.subject.plan.launch.local()?);
        let holds = |failed: &FailedStart| {
            let is_of_this_command = match failed.missing_program() {
                Some(Some(program)) => program == local.program,
                Some(None) => !local.program.contains('/'),
                None => self.history.is_some() && !self.may_be_project_server(failed),
            };
            is_of_this_command
                && cx.now() - failed.time < LOG_HOLD
                && steady_since.is_none_or(|since| since < failed.time)
        };
        client_log::last_start(self.server, cx.env()).filter(|last| match last {
            LastStart::Connected => true,
            LastStart::Failed(failed) => holds(failed),
        })
    }

    /// Whether the client was in a project that may have a server of its own under this name.
    fn may_be_project_server(&self, failed: &FailedStart) -> bool {
        let Some(folder) = failed.folder.as_ref().filter(|_| self.server.project.is_none()) else {
            return false;
        };
        let key = serde_json::Value::from(self.server.name.as_str()).to_string();
        let configs = folder
            .ancestors()
            .flat_map(|it| self.server.client.project_files.iter().map(|file| it.join(file)));
        self.has_namesake
            || configs
                .filter_map(|file| files::read_text(&file, 1 << 20).ok())
                .any(|it| it.contains(&key))
    }
}
