//! `/metrics`, in Prometheus's text format. No label contains a name that a client chose.

use std::{fmt::Display, sync::atomic::Ordering::Relaxed};

use axum::{extract::State, http::header::CONTENT_TYPE, response::IntoResponse};
use health_core::{Category, CheckResult, HealthStatus, Status};
use health_monitor::{HealthMonitor, StateCounts, TeamManager};

use crate::Daemon;

/// The most checks that get a series of their own. Issues come first.
const MAX_CHECKS: usize = 500;

#[derive(Default)]
struct Page(String);

impl Page {
    /// Each sample is its labels, without braces, and its value.
    fn family<V: Display>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (String, V)>,
    ) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let name = format!("agent_health_{name}");
        self.0 += &format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        for (labels, value) in samples {
            let labels = if labels.is_empty() { labels } else { format!("{{{labels}}}") };
            self.0 += &format!("{name}{labels} {value}\n");
        }
    }

    fn single(&mut self, name: &str, help: &str, value: impl Display) {
        self.family(name, help, [(String::new(), value)]);
    }
}

fn label(name: &str, value: impl Display) -> String {
    let value = value.to_string().replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!("{name}=\"{value}\"")
}

pub(super) async fn render(State(daemon): State<Daemon>) -> impl IntoResponse {
    let (shown, counts, mut page) = (daemon.shown(), &daemon.0.counts, Page::default());
    let (report, overall) = (&shown.report, shown.report.status());

    let version = label("version", env!("CARGO_PKG_VERSION"));
    page.family("build_info", "The version that runs.", [(version, 1)]);
    let statuses = [HealthStatus::Healthy, HealthStatus::Degraded, HealthStatus::Unhealthy];
    let statuses = statuses.map(|it| (label("status", it), u8::from(it == overall)));
    page.family("status", "1 for the overall status, 0 for the other two.", statuses);

    let with = |status| report.checks().iter().filter(|result| result.status == status).count();
    let statuses = [Status::Ok, Status::Warning, Status::Critical, Status::Skipped];
    page.family("checks", "Checks by status.", statuses.map(|it| (label("status", it), with(it))));

    let passing = report.checks().iter().filter(|result| result.status == Status::Ok);
    let named =
        report.issues().into_iter().chain(passing).filter(|it| it.category != Category::TEAM);
    let series = |it: &CheckResult| {
        let mut labels = [label("check", &it.check_id), label("category", &it.category)].join(",");
        labels.extend(it.project.iter().map(|project| format!(",{}", label("project", project))));
        (labels, it.status.severity().map_or(0, |severity| severity as u8 + 1))
    };
    let help = "0 ok, 1 warning, 2 critical. A skipped check has no series.";
    page.family("check_status", help, named.take(MAX_CHECKS).map(series));

    let last_check = shown.last_check.map_or(0, |time| time.timestamp());
    page.single("last_check_timestamp_seconds", "When the last round ended.", last_check);
    page.single("rounds_total", "Rounds of all checks.", counts.rounds_started.load(Relaxed));

    let monitors = daemon.parts().teams.as_ref().map(TeamManager::monitors).unwrap_or_default();
    let teams: Vec<_> = monitors.iter().map(HealthMonitor::counts).collect();
    let sum = |state, of: fn(&StateCounts) -> usize| {
        (label("state", state), teams.iter().map(of).sum::<usize>())
    };
    let members = [
        sum("healthy", |it| it.healthy),
        sum("stale", |it| it.stale),
        sum("unresponsive", |it| it.unresponsive),
        sum("stuck", |it| it.stuck),
        sum("dead", |it| it.dead),
    ];
    page.single("teams", "Teams with members.", teams.len());
    page.family("members", "Members of all teams by state.", members);
    page.single("heartbeats_total", "Heartbeats taken over HTTP.", counts.beats.load(Relaxed));
    page.single("websockets", "Open WebSockets.", daemon.0.quotas.open_sockets());
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page.0)
}
