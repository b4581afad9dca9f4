//! Results as a person reads them, and as an exit code.

use std::process::ExitCode;

use agent_health::{CheckResult, HealthStatus, Report, Status, playbooks::Playbooks};
use health_core::support::text::one_line;

use crate::output::{BAD, DIM, GOOD, WARN};

const INDENT: &str = "       ";

pub(crate) fn exit_code(status: HealthStatus) -> ExitCode {
    ExitCode::from(match status {
        HealthStatus::Healthy => 0,
        HealthStatus::Degraded => 1,
        HealthStatus::Unhealthy => 2,
    })
}

/// Every result. With playbooks, each issue is followed by its own.
pub(crate) fn results(report: &Report, playbooks: Option<&Playbooks>) -> String {
    let mut text = String::new();
    for each in report.checks() {
        text += &result(each);
        if let Some(cause) = each.caused_by.as_deref().and_then(|id| report.get(id)) {
            text += &format!("{INDENT}Probably caused by: {}\n", one_line(&cause.name));
        }
        let playbook = playbooks.filter(|_| each.is_issue()).and_then(|all| all.for_result(each));
        for line in playbook.map(ToString::to_string).unwrap_or_default().lines() {
            text += &format!("{INDENT}{DIM}{line}{DIM:#}\n");
        }
    }
    text
}

/// One result, with its fix beneath.
pub(crate) fn result(result: &CheckResult) -> String {
    let (style, label) = match result.status {
        Status::Ok => (GOOD, "[OK]"),
        Status::Warning => (WARN, "[WARN]"),
        Status::Critical => (BAD, "[FAIL]"),
        Status::Skipped => (DIM, "[SKIP]"),
    };
    let (name, message) = (one_line(&result.name), one_line(&result.message));
    let mut text = format!("{style}{label:6}{style:#} {name}: {message}\n");
    if result.status != Status::Ok && !result.fix_hint.is_empty() {
        text += &format!("{INDENT}Fix: {}\n", one_line(&result.fix_hint));
    }
    text
}

/// The closing line.
pub(crate) fn verdict(status: HealthStatus) -> String {
    let style = match status {
        HealthStatus::Healthy => GOOD,
        HealthStatus::Degraded => WARN,
        HealthStatus::Unhealthy => BAD,
    };
    format!("System: {style}{}{style:#}\n", status.as_str().to_uppercase())
}
