//! Brings the members that send traces into their teams.

use std::sync::Arc;

use super::TeamManager;
use crate::{MonitorError, TraceSummary};

impl TeamManager {
    /// Takes in the verdict on a member's traces. Its team and the member are made at first sight.
    ///
    /// A member that sends only traces is never stale or dead, since an idle agent sends none.
    pub fn report_traces(
        &self,
        team: &str,
        member: &str,
        summary: &TraceSummary,
    ) -> Result<(), MonitorError> {
        self.with_team(team, |team| team.monitor.report_traces(member, summary))
    }

    /// The team, the member and the summary of each last [report](Self::report_traces).
    pub fn trace_summaries(&self) -> Vec<(Arc<str>, Arc<str>, TraceSummary)> {
        let mut all = Vec::new();
        for monitor in self.monitors() {
            let team: Arc<str> = monitor.name().into();
            monitor.read(|machine, _| {
                // A supervisor that receives the traces itself keeps their summary too.
                let is_ours =
                    |id: &str| machine.supervision(id).is_none_or(|it| it.traces.is_none());
                let reported = machine.traced().filter(|(id, _)| is_ours(id));
                all.extend(
                    reported.map(|(id, it)| (Arc::clone(&team), Arc::clone(id), it.clone())),
                );
            });
        }
        all
    }
}
