//! Decides which notice an agent gets, from the saved report and its earlier notices. No I/O and no
//! clock.

use health_core::{CHECKS_FRESH, CheckResult, Report, Status};
use serde::{Deserialize, Serialize};

use super::event::{Kind, fingerprint};
use crate::Client;

const ALL_CLEAR: &str = "# System Health Status\n\
    System is currently: HEALTHY\n\n\
    The issues reported earlier are resolved.\n";
const NO_LONGER_SEEN: &str = "# System Health Status\n\
    The issues reported earlier no longer show, though not all were verified to be resolved.\n";
/// As many as a block has room for.
const MAX_ISSUES_SHOWN: usize = 40;
const LOOP: &str = "agent-health has noticed a loop in this session: the same tool calls were \
    repeated and gave the same results each time. More of them are unlikely to help. Another \
    approach, or a question to the user, may.\n";

/// The parts of the saved report that a notice needs.
#[derive(Default)]
pub(super) struct CurrentIssues {
    /// Empty when there is nothing to tell.
    block: String,
    /// Fingerprints of the ids of the checks that fail.
    failing: Vec<String>,
    /// There is no report, so nothing shows that an issue is over.
    is_unknown: bool,
}

impl CurrentIssues {
    pub(super) fn of(report: &Report) -> Self {
        let Some(last_check) = report.last_check() else {
            return Self { is_unknown: true, ..Self::default() };
        };
        let mut issues = report.issues();
        issues.retain(|issue| !is_about_sessions(issue));
        let block =
            Report::new(issues.iter().copied().cloned().collect(), last_check).prompt_block();
        // That warning ends by going away, and never passes.
        issues.retain(|issue| issue.check_id != CHECKS_FRESH);
        let id = |result: &CheckResult| fingerprint(result.key());
        let failing = issues.into_iter().take(MAX_ISSUES_SHOWN).map(id).collect();
        Self { block, failing, is_unknown: false }
    }
}

/// A session that loops gets a notice of its own, and is no concern of the others.
fn is_about_sessions(issue: &CheckResult) -> bool {
    issue.check_id.strip_prefix("team:").is_some_and(|team| team.parse::<Client>().is_ok())
}

/// The notices that one session has had.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SentNotices {
    /// The fingerprint of the last block; empty after an all-clear.
    block: String,
    /// The fingerprints of the ids in it.
    issues: Vec<String>,
    looping: Looping,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Looping {
    #[default]
    No,
    /// Noticed at an event whose answer does not reach the agent.
    Untold,
    Told,
}

impl SentNotices {
    /// The block or the all-clear, if either is due. Only the all-clear needs the whole report.
    pub(super) fn health_news(
        &mut self,
        current: &CurrentIssues,
        kind: &Kind,
        whole_report: impl FnOnce() -> Report,
    ) -> String {
        let forgot = matches!(kind, Kind::Started | Kind::Compacted);
        let was_notified = !self.block.is_empty();
        if current.block.is_empty() {
            if current.is_unknown || !was_notified {
                return String::new();
            }
            self.block.clear();
            // A run that lacks the key, or may not start the server, has not seen the fault end.
            let report = whole_report();
            let passing = report.checks().iter().filter(|it| it.status == Status::Ok);
            let passing: Vec<_> = passing.map(|result| fingerprint(result.key())).collect();
            let is_over = self.issues.drain(..).all(|id| passing.contains(&id));
            return if is_over && !passing.is_empty() { ALL_CLEAR } else { NO_LONGER_SEEN }.into();
        }
        let block = fingerprint(&current.block);
        if was_notified && !forgot && block == self.block {
            return String::new();
        }
        self.block = block;
        self.issues.clone_from(&current.failing);
        current.block.clone()
    }

    /// Records whether the daemon finds the session looping after its last step.
    pub(super) fn note_loop(&mut self, is_looping: bool) {
        self.looping = match (is_looping, self.looping) {
            (false, _) => Looping::No,
            (true, Looping::No) => Looping::Untold,
            (true, known) => known,
        };
    }

    /// The notice of a loop, once for each.
    pub(super) fn loop_news(&mut self) -> &'static str {
        if self.looping != Looping::Untold {
            return "";
        }
        self.looping = Looping::Told;
        LOOP
    }
}
