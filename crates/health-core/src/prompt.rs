//! The block that tells an agent what is wrong with its own system.

use crate::{
    CheckResult, Report,
    support::text::{one_line, truncate},
};

const MAX_CHARS: usize = 2_000;
/// Keeps one wordy issue from crowding out the rest.
const MAX_FIELD_CHARS: usize = 300;
const CLOSING: &str = "\n\
    If the user reports a problem, consider these issues first.\n\
    The `health_check` and `error_log` tools give the details.\n";

impl Report {
    /// The block for an agent's system prompt.
    ///
    /// It is empty when healthy and at most 2,000 characters. It stays the same, byte for byte,
    /// while the issues do, so prompt caching keeps working.
    pub fn prompt_block(&self) -> String {
        render(self)
    }
}

fn render(report: &Report) -> String {
    let issues = report.issues();
    if issues.is_empty() {
        return String::new();
    }
    let status = report.status().as_str().to_uppercase();
    let mut block =
        format!("# System Health Status\nSystem is currently: {status}\n\nKnown issues:\n");
    let length = |text: &str| text.chars().count();
    for (shown, issue) in issues.iter().enumerate() {
        let entry = entry(issue, report);
        let tail = left_out(issues.len() - shown - 1);
        if length(&block) + length(&entry) + length(&tail) + length(CLOSING) > MAX_CHARS {
            block += &left_out(issues.len() - shown);
            break;
        }
        block += &entry;
    }
    block + CLOSING
}

fn entry(issue: &CheckResult, report: &Report) -> String {
    // A report can come from disk or another host, so its lines are flattened again here.
    let field = |text: &str| truncate(&one_line(text), MAX_FIELD_CHARS).into_owned();
    let mut entry = format!(
        "- [{}] {}{}: {}\n",
        issue.status.as_str().to_uppercase(),
        field(&issue.name),
        if issue.muted { " (alerts muted)" } else { "" },
        field(issue.steady_message()),
    );
    if let Some(cause) = issue.caused_by.as_deref().and_then(|id| report.get(id)) {
        entry += &format!("  Probably caused by: {}\n", field(&cause.name));
    }
    if !issue.fix_hint.is_empty() {
        entry += &format!("  Fix: {}\n", field(&issue.fix_hint));
    }
    entry
}

fn left_out(count: usize) -> String {
    match count {
        0 => String::new(),
        1 => "(1 more issue not shown)\n".into(),
        _ => format!("({count} more issues not shown)\n"),
    }
}
