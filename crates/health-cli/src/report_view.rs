//! Formats results for a terminal, and maps them to an exit code.

use std::{process::ExitCode, sync::LazyLock};

use agent_health::{
    CHECKS_FRESH, CheckResult, Clock, Environment, HealthStatus, Report, Status, SystemClock,
    playbooks::Playbooks,
};
use health_core::support::{text::one_line, time::ago};

use crate::output::{BAD, DIM, GOOD, WARN};

pub(crate) const INDENT: &str = "       ";

pub(crate) fn exit_code(status: HealthStatus) -> ExitCode {
    ExitCode::from(match status {
        HealthStatus::Healthy => 0,
        HealthStatus::Degraded => 1,
        HealthStatus::Unhealthy => 2,
    })
}

/// Formats every result. If playbooks are given, each issue is followed by its playbook.
pub(crate) fn results(report: &Report, playbooks: Option<&Playbooks>, env: &Environment) -> String {
    let mut text = String::new();
    for each in report.checks() {
        let notes = project(each.project.as_deref(), env) + &notes(each, report);
        push_result(&mut text, each, &notes);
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

/// Notes for a result that differs from the rest of its report in age, observer or mute.
fn notes(result: &CheckResult, report: &Report) -> String {
    let is_older =
        report.last_check().is_some_and(|last| (last - result.timestamp).num_minutes() > 0);
    let age = || ago(result.timestamp, SystemClock.now());
    let checked = match &result.found_by {
        Some(observer) if result.is_issue() => {
            Some(format!("found by {} {}", one_line(observer), age()))
        }
        _ => (is_older && result.check_id != CHECKS_FRESH).then(|| format!("checked {}", age())),
    };
    let notes: Vec<_> = checked.into_iter().chain(result.muted.then(|| "muted".into())).collect();
    if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) }
}

/// The " in FOLDER" suffix of a project's check.
pub(crate) fn project(folder: Option<&str>, env: &Environment) -> String {
    folder.map(|folder| format!(" in {}", one_line(&env.show(folder)))).unwrap_or_default()
}

pub(crate) fn label(status: Status) -> &'static str {
    static STYLED: LazyLock<[String; 4]> = LazyLock::new(|| {
        let labels = [(GOOD, "[OK]"), (WARN, "[WARN]"), (BAD, "[FAIL]"), (DIM, "[SKIP]")];
        labels.map(|(style, label)| format!("{style}{label:6}{style:#}"))
    });
    let [ok, warning, critical, skipped] = &*STYLED;
    match status {
        Status::Ok => ok,
        Status::Warning => warning,
        Status::Critical => critical,
        Status::Skipped => skipped,
    }
}

/// One result, with its fix beneath.
pub(crate) fn result(result: &CheckResult) -> String {
    let mut text = String::new();
    push_result(&mut text, result, "");
    text
}

fn push_result(text: &mut String, result: &CheckResult, notes: &str) {
    let (name, message) = (one_line(&result.name), one_line(&result.message));
    text.extend([label(result.status), " ", &name, notes, ": ", &message, "\n"]);
    if result.status != Status::Ok && !result.fix_hint.is_empty() {
        text.extend([INDENT, "Fix: ", &one_line(&result.fix_hint), "\n"]);
    }
}

/// The closing line.
pub(crate) fn verdict(report: &Report) -> String {
    // A working alert channel does not count as something being watched.
    let is_watched = |it: &CheckResult| {
        it.is_issue() || (it.status == Status::Ok && it.category.as_str() != "alerts")
    };
    if !report.checks().iter().any(is_watched) {
        let what = "Nothing is watched yet: set a provider's key, or add a check to the settings (agent-health init)";
        let why = if report.checks().iter().all(|it| it.category.as_str() == "alerts") {
            what
        } else {
            "Nothing is watched yet: each skipped check says what it needs"
        };
        return format!("System: {DIM}NOT VERIFIED{DIM:#}. {why}\n");
    }
    let status = report.status();
    let style = match status {
        HealthStatus::Healthy => GOOD,
        HealthStatus::Degraded => WARN,
        HealthStatus::Unhealthy => BAD,
    };
    format!("System: {style}{}{style:#}\n", status.as_str().to_uppercase())
}
