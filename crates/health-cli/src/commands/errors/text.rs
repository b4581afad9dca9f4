//! Entries of the log, as a terminal shows them.

use agent_health::{
    playbooks::Playbooks,
    store::{ErrorEntry, ErrorGroup},
    tools::explain,
};
use chrono::{DateTime, Utc};
use health_core::support::text::{count, one_line, printable};

use super::View;
use crate::output::{BAD, DIM, WARN};

const TRACEBACK_LINES: usize = 3;
const INDENT: &str = "    ";

impl View {
    pub(super) fn group_text(&self, group: &ErrorGroup, playbooks: &Playbooks) -> String {
        self.text(&group.latest, &group_remark(group)) + &advice(&group.latest, playbooks)
    }

    pub(super) fn entry_text(&self, entry: &ErrorEntry, playbooks: &Playbooks) -> String {
        self.text(entry, &one_line(&entry.id)) + &advice(entry, playbooks)
    }

    /// Only the heading starts at the margin, so no text in an entry can pass for another entry.
    pub(super) fn text(&self, entry: &ErrorEntry, remark: &str) -> String {
        let (time, source) = (time_text(entry.time()), one_line(&entry.source));
        let style = match entry.severity.to_lowercase().as_str() {
            "warning" | "warn" => WARN,
            "info" | "notice" | "debug" | "trace" => DIM,
            _ => BAD,
        };
        let severity = one_line(&entry.severity).to_uppercase();
        let mut text =
            format!("{time} {style}[{severity}]{style:#} {source} {DIM}({remark}){DIM:#}\n");
        for line in printable(&entry.message).lines() {
            text += &format!("{INDENT}{line}\n");
        }
        let traceback = printable(&entry.traceback);
        let lines: Vec<_> = traceback.trim_end().lines().collect();
        let hidden = if self.full { 0 } else { lines.len().saturating_sub(TRACEBACK_LINES) };
        if hidden > 0 {
            text +=
                &format!("{INDENT}{DIM}| ({} more with --full){DIM:#}\n", count(hidden, "line"));
        }
        for line in &lines[hidden..] {
            text += &format!("{INDENT}{DIM}| {line}{DIM:#}\n");
        }
        for (key, value) in entry.context.iter().chain(&entry.extra).filter(|_| self.full) {
            text += &format!("{INDENT}{DIM}{}{DIM:#}\n", one_line(&format!("{key} = {value}")));
        }
        text
    }
}

pub(super) fn group_remark(group: &ErrorGroup) -> String {
    let (times, since) = (count(group.count, "time"), time_text(group.first_seen));
    format!("group {}, {times} since {since}", group.fingerprint)
}

/// Less indented than any logged text, which therefore cannot pass for it.
pub(super) fn advice(entry: &ErrorEntry, playbooks: &Playbooks) -> String {
    explain(entry, playbooks)
        .map(|it| format!("  Likely cause: {}\n  Fix: {}\n", it.cause, it.fix_hint()))
        .unwrap_or_default()
}

fn time_text(time: Option<DateTime<Utc>>) -> String {
    time.map_or("(no time)".into(), |time| time.format("%Y-%m-%d %H:%M:%SZ").to_string())
}
