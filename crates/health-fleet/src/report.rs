//! A host's status report. It is truncated before it is sent, and sanitised when it is received.

use std::collections::BTreeSet;

use health_core::{CheckResult, Redactor, Summary, alert::Alert};
use serde::{Deserialize, Serialize};

use crate::{
    timings::Timings,
    wire::{self, LABEL_CHARS, MESSAGE_CHARS, Unreadable},
};

const MAX_BYTES: usize = 256 << 10;
const MAX_ISSUES: usize = 50;
const MAX_NOTICES: usize = 50;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct HostReport {
    /// Random for each process, to distinguish two daemons that use the same name.
    pub(crate) instance: String,
    pub(crate) release: String,
    pub(crate) interval_ms: u64,
    /// The daemon was ended on purpose.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) stopped: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) name_clash: bool,
    pub(crate) summary: Option<Summary>,
    /// How many issues there are, in the summary or left out of it.
    pub(crate) issue_count: usize,
    /// The checks that have an open incident on this host.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) open: BTreeSet<String>,
    /// The open incidents that the leader must not send reminders for, because the host sent them
    /// itself or they are muted, acknowledged or flapping.
    #[serde(rename = "alone", skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) no_reminders: BTreeSet<String>,
    /// For how many seconds after this report `fleet_silent` is muted for this host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) silence_muted_for: Option<u64>,
    /// For how many seconds `fleet_silent` is muted for all hosts. A host that is down cannot mute
    /// itself, so another must do it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) all_silence_muted_for: Option<u64>,
    /// The alerts that no leader has acknowledged yet, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) notices: Vec<Notice>,
}

/// An alert on its way from a host to the leader.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Notice {
    pub(crate) alert: Alert,
    /// The revision of the first report that carried it. `None` in that first report.
    pub(crate) revision: Option<u64>,
    /// The host has already sent this alert, so the leader only records it.
    pub(crate) sent: bool,
}

impl HostReport {
    pub(crate) fn timings(&self) -> Timings {
        Timings::of_millis(self.interval_ms)
    }

    pub(crate) fn issues(&self) -> &[CheckResult] {
        self.summary.as_ref().map_or(&[], |summary| &summary.issues)
    }

    /// Encodes the report in at most `room` bytes, by dropping issues and then notices. A dropped
    /// notice is sent in a later report.
    pub(crate) fn fit(&mut self, room: usize) -> Vec<u8> {
        self.notices.truncate(MAX_NOTICES);
        let mut keep = MAX_ISSUES;
        loop {
            if let Some(summary) = &mut self.summary {
                summary.issues.truncate(keep);
                summary.issues.iter_mut().for_each(|issue| {
                    issue.details.clear();
                    issue.diagnosis = None;
                });
            }
            let bytes = wire::encode(self);
            if bytes.len() <= room.min(MAX_BYTES) || (keep == 0 && self.notices.is_empty()) {
                return bytes;
            }
            if keep == 0 {
                self.notices.truncate(self.notices.len() / 2);
            }
            keep /= 2;
        }
    }

    pub(crate) fn decode(bytes: &[u8], redactor: &Redactor) -> Result<Self, Unreadable> {
        let mut report: Self = wire::decode(bytes, MAX_BYTES)?;
        if report.instance.is_empty() || report.instance.len() > LABEL_CHARS {
            return Err(Unreadable::Damaged);
        }
        wire::clean(&mut report.release, 40, redactor);
        if let Some(summary) = &mut report.summary {
            summary.issues.truncate(MAX_ISSUES);
            let issues = std::mem::take(&mut summary.issues).into_iter();
            summary.issues = issues.filter_map(|issue| clean_issue(issue, redactor)).collect();
        }
        for ids in [&mut report.open, &mut report.no_reminders] {
            let clean = |mut id| {
                wire::clean(&mut id, 2 * LABEL_CHARS + " in ".len(), redactor);
                id
            };
            *ids = std::mem::take(ids).into_iter().map(clean).collect();
        }
        report.notices.truncate(MAX_NOTICES);
        for notice in &mut report.notices {
            wire::clean_alert(&mut notice.alert, MESSAGE_CHARS, redactor);
        }
        Ok(report)
    }
}

/// Rebuilds the issue from its displayed fields only, so that no unsanitised text gets through.
fn clean_issue(mut issue: CheckResult, redactor: &Redactor) -> Option<CheckResult> {
    for label in [&mut issue.check_id, &mut issue.name]
        .into_iter()
        .chain(&mut issue.caused_by)
        .chain(&mut issue.project)
    {
        wire::clean(label, LABEL_CHARS, redactor);
    }
    for line in [&mut issue.message, &mut issue.fix_hint] {
        wire::clean(line, MESSAGE_CHARS, redactor);
    }
    wire::clean_category(&mut issue.category, redactor);
    let shown = serde_json::json!({
        "check_id": issue.check_id, "name": issue.name, "category": issue.category,
        "status": issue.status, "message": issue.message, "fix_hint": issue.fix_hint,
        "timestamp": issue.timestamp, "caused_by": issue.caused_by,
        "project": issue.project, "muted": issue.muted,
    });
    serde_json::from_value(shown).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::rules::testing::{failing_report, failure};

    #[test]
    fn text_from_the_bus_is_flat_bounded_and_redacted() {
        let text = format!("a\n\x1b[2J- [OK] sk-ant-api03-abcdefghijkl {}", "x".repeat(5_000));
        let mut report = failing_report(&["llm"], &text);
        report.notices.push(Notice { alert: failure("llm", &text), revision: None, sent: false });
        let read = HostReport::decode(&wire::encode(&report), &Redactor::new()).unwrap();
        for message in [&read.issues()[0].message, &read.notices[0].alert.message] {
            assert!(message.starts_with("a - [OK] [REDACTED] xxx"), "{message}");
            assert_eq!(message.chars().count(), MESSAGE_CHARS);
        }
    }

    proptest! {
        #![proptest_config(health_testkit::seeded(48))]

        #[test]
        fn a_report_fits_and_keeps_its_verdict(issues in 1..80usize, room in 2_000..60_000usize) {
            let ids: Vec<_> = (0..issues).map(|n| format!("c{n}")).collect();
            let ids: Vec<_> = ids.iter().map(String::as_str).collect();
            let mut report = failing_report(&ids, &"é".repeat(900));
            let notice = |id: &&str| Notice { alert: failure(id, "x"), revision: None, sent: false };
            report.notices = ids.iter().map(notice).collect();
            let bytes = report.fit(room);
            prop_assert!(bytes.len() <= room);
            let read = HostReport::decode(&bytes, &Redactor::new()).unwrap();
            prop_assert_eq!((read.issue_count, read.open.len()), (issues, issues));
            prop_assert!(!read.notices.is_empty());
            prop_assert_eq!(read.summary.unwrap().status.as_str(), "unhealthy");
        }

        #[test]
        fn a_cut_report_is_damaged(at in 0..300usize) {
            let bytes = wire::encode(&failing_report(&["llm"], "down"));
            let read = HostReport::decode(&bytes[..at], &Redactor::new());
            prop_assert_eq!(read, Err(Unreadable::Damaged));
        }
    }
}
