//! Results, alerts and reports for the tests of the rules.

use health_core::{
    Category, CheckInfo, CheckResult, Context, Environment, Outcome, Report,
    alert::{Alert, Reason},
};

use crate::report::HostReport;

pub(crate) fn context() -> Context {
    Context::new(Environment::new("/home/agent"))
}

pub(crate) fn result(id: &str, outcome: Outcome) -> CheckResult {
    outcome.into_result(&CheckInfo::new(id, id.to_uppercase(), Category::CONFIG), &context())
}

/// A critical result with this very message, not cleaned.
fn critical(id: &str, message: &str) -> CheckResult {
    let mut result = result(id, Outcome::critical(""));
    result.message = message.into();
    result
}

pub(crate) fn failure(id: &str, message: &str) -> Alert {
    let mut alert = Alert::one_off(&critical(id, message));
    alert.reason = Reason::Failing;
    alert
}

pub(crate) fn failing_report(ids: &[&str], message: &str) -> HostReport {
    let results = ids.iter().map(|id| critical(id, message)).collect();
    HostReport {
        instance: "1".into(),
        summary: Some(Report::new(results, context().now()).summary()),
        issue_count: ids.len(),
        open: ids.iter().map(ToString::to_string).collect(),
        ..HostReport::default()
    }
}
