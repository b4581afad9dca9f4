//! Handles a server that allows only one copy, while its client's copy is running.

use super::{Finding, Subject, Verdict, finding};
use crate::probe::{Evidence, OtherCopy};

pub(super) const RUNNING: &str = "running";
/// The causes that mean "another copy has it".
const TAKEN: [&str; 2] = ["port_in_use", "locked"];

impl Subject<'_> {
    pub(super) fn with_running_copy(&self, verdict: Verdict, evidence: &Evidence) -> Verdict {
        let running =
            |why| Verdict::Unverified(finding(RUNNING, format!("Running, not probed: {why}"), ""));
        let is_taken =
            |it: &Finding| it.diagnosis.as_ref().is_some_and(|it| TAKEN.contains(&&*it.kind));
        match (evidence.other_copy, verdict) {
            (Some(OtherCopy::Spared), _) => running("a probe once ended its running copy"),
            (Some(OtherCopy::Runs), Verdict::Failed(found))
                if evidence.fault.is_some() && is_taken(&found) =>
            {
                running("its running copy holds a port or a lock that it needs")
            }
            (Some(OtherCopy::Ended { pid, is_remembered }), verdict) => {
                let mut message = format!(
                    "Its running copy (process {pid}) ended during the probe, so it seems that only one can run"
                );
                let mut fix = format!("Reconnect it in {}", self.client);
                if is_remembered {
                    message += ". It will not be probed again while a copy runs";
                } else {
                    fix += ", and set its `probe` to \"manual\" or \"off\"";
                }
                let ended = finding("ended_copy", message, fix);
                match verdict {
                    Verdict::Passed(others) => {
                        Verdict::Passed([ended].into_iter().chain(others).collect())
                    }
                    Verdict::Unverified(_) => Verdict::Passed(vec![ended]),
                    Verdict::Failed(found) => {
                        let message = format!("{}. {}", found.message, ended.message);
                        Verdict::Failed(Finding { message, ..found })
                    }
                }
            }
            (_, verdict) => verdict,
        }
    }
}
