//! `health_check` and `config_doctor`: two views of a run of the checks.

use std::sync::Arc;

use health_core::{
    CHECKS_FRESH, CheckResult, Report, Scope, Status,
    support::{
        text::{count, safe_line},
        time::ago,
    },
};

use super::{Tools, page::Page};

const NAME_CHARS: usize = 100;
const MESSAGE_CHARS: usize = 1_000;

impl Tools {
    pub(super) async fn health_check(&self, connectivity: bool) -> Result<String, String> {
        let began = self.checker.context().now();
        let ran = self.run(if connectivity { Scope::all() } else { Scope::startup() }).await?;
        // Include stored results, or a quick check could say healthy while the prompt says broken.
        let (latest, now) = (self.checker.latest(), self.checker.context().now());
        let is_earlier =
            |result: &&CheckResult| ran.checks().iter().all(|it| it.key() != result.key());
        let earlier = latest.checks().iter().filter(is_earlier);
        let report = Report::new(ran.checks().iter().chain(earlier).cloned().collect(), now);

        let mut page = Page::new(heading("System status", &report));
        for result in issues_first(&report) {
            let is_old = is_earlier(&result) || result.timestamp < began;
            let age =
                (is_old && result.check_id != CHECKS_FRESH).then(|| ago(result.timestamp, now));
            page.add(&self.result_text(result, &report, age));
        }
        let mut closing = Vec::new();
        if !connectivity {
            closing.push(
                "The LLM provider and MCP servers were not tried now. \
                 To try them, set include_connectivity to true."
                    .into(),
            );
        }
        if !report.issues().is_empty() {
            closing.push("config_doctor gives the likely causes and the steps.".into());
        }
        Ok(page.finish(&closing))
    }

    pub(super) async fn config_doctor(&self, section: &str) -> Result<String, String> {
        let scope = if section == "all" { Scope::all() } else { Scope::all().section(section) };
        let mut results = self.run(scope).await?.checks().to_vec();
        if section == "api_keys" {
            // Only the provider knows whether a key is good.
            let provider = self.run(Scope::all().ids(["llm_reachable"])).await?;
            results.splice(..0, provider.checks().iter().cloned());
        }
        let stale = self.checker.latest().get(CHECKS_FRESH).cloned();
        let report = Report::new(results, self.checker.context().now()).with(stale);

        let mut page = Page::new(heading(&format!("Section {section}"), &report));
        let mut shown = Vec::new();
        for result in issues_first(&report) {
            let mut text = self.result_text(result, &report, None);
            if result.is_issue() {
                match self.playbooks.for_result(result) {
                    Some(playbook) if shown.contains(&playbook) => text += "\n  Steps: as above",
                    Some(playbook) => {
                        shown.push(playbook);
                        text.extend(playbook.to_string().lines().flat_map(|line| ["\n  ", line]));
                    }
                    None => {}
                }
                text.push('\n');
            }
            page.add(&text);
        }
        Ok(page.finish(&[]).trim_end().into())
    }

    async fn run(&self, scope: Scope) -> Result<Arc<Report>, String> {
        let report = self.checker.run(scope.unattended()).await;
        let finished = report.last_check().is_some();
        finished.then_some(report).ok_or_else(|| "The checks were cancelled.".into())
    }

    fn result_text(&self, result: &CheckResult, report: &Report, age: Option<String>) -> String {
        // A result may have been read from disk, so sanitise its text again.
        let inline = |text: &str, max| safe_line(text, max, self.checker.context().redactor());
        let mut text = format!(
            "[{}] {}{}{}: {}",
            result.status.as_str().to_uppercase(),
            inline(&result.name, NAME_CHARS),
            if result.muted { " (alerts muted)" } else { "" },
            age.map(|age| format!(" (checked {age})")).unwrap_or_default(),
            inline(&result.message, MESSAGE_CHARS),
        );
        if let Some(id) = &result.caused_by {
            let name = report.get(id).map_or(id, |cause| &cause.name);
            text += &format!("\n  Probably caused by: {}", inline(name, NAME_CHARS));
        }
        if result.is_issue() && !result.fix_hint.is_empty() {
            text += &format!("\n  Fix: {}", inline(&result.fix_hint, MESSAGE_CHARS));
        }
        text
    }
}

fn heading(subject: &str, report: &Report) -> String {
    let with = |status| report.checks().iter().filter(|result| result.status == status).count();
    let (skipped, ok) = (with(Status::Skipped), with(Status::Ok));
    let issues = report.issues().len();
    let verdict = match issues + ok {
        0 => "UNKNOWN, as nothing could be checked".into(),
        _ => report.status().as_str().to_uppercase(),
    };
    let gap = if report.checks().is_empty() { "" } else { "\n" };
    format!("{subject}: {verdict} ({}, {ok} ok, {skipped} skipped){gap}", count(issues, "issue"))
}

/// Issues come first, so that a truncated answer loses only passing checks.
fn issues_first(report: &Report) -> impl Iterator<Item = &CheckResult> {
    let with = |status| report.checks().iter().filter(move |result| result.status == status);
    report.issues().into_iter().chain(with(Status::Skipped)).chain(with(Status::Ok))
}
