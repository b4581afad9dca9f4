//! `fleet`: every host's status, straight from the server; and retiring a host.

use std::{cmp::Reverse, process::ExitCode, time::Duration};

use agent_health::{
    AgentHealth,
    fleet::{FleetError, FleetView, HostStatus, HostView, Reader},
};
use anyhow::{Context, Result, anyhow};
use health_core::support::{text::count, time};
use serde_json::json;

use crate::{
    invocation::Invocation,
    output::{self, BAD, DIM, GOOD, WARN},
    report_view, runtime,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Take a silent or stopped host off the list, and close its incidents
    Retire {
        /// Its name in the fleet
        host: String,
    },
}

pub(crate) fn run(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    let (health, json) = (invocation.health()?, invocation.global.json);
    runtime::run(async {
        let reader = connect(&health).await?;
        if let Some(Action::Retire { host }) = &args.action {
            reader.retire(host).await.map_err(advise)?;
            match json {
                true => output::print_json(&json!({ "retired": host }))?,
                false => output::print(format_args!("Retired {host}\n"))?,
            }
            return Ok(ExitCode::SUCCESS);
        }
        let view = reader.view().await.map_err(advise)?;
        if json {
            output::print_json(&view)?
        } else {
            output::print(text(&view))?
        }
        Ok(report_view::exit_code(view.status))
    })
}

pub(super) async fn connect(health: &AgentHealth) -> Result<Reader> {
    let config = health
        .fleet_config()
        .context("this host is not in a fleet: the settings have no [fleet]")?;
    Reader::connect(config.clone(), health.engine().context().redactor()).await.map_err(advise)
}

pub(super) fn advise(error: FleetError) -> anyhow::Error {
    anyhow!("{error}\nFix: {}", error.fix_hint())
}

/// The worst hosts come last, next to the prompt.
fn text(view: &FleetView) -> String {
    let mut hosts: Vec<_> = view.hosts.iter().collect();
    hosts.sort_by_key(|host| host.status);
    let width = hosts.iter().map(|host| host.host.chars().count()).max().unwrap_or(0);
    let mut text: String = hosts.iter().map(|host| host_text(host, width)).collect();

    hosts.sort_by_key(|host| Reverse(host.status));
    let tally = hosts.chunk_by(|a, b| a.status == b.status);
    let tally: Vec<_> = tally.map(|same| format!(", {} {}", same.len(), same[0].status)).collect();
    text += &format!("\nFleet {}: {}{}\n", view.fleet, count(hosts.len(), "host"), tally.concat());
    text += &match &view.leader {
        Some(leader) => format!("Alerts are sent by {leader}\n"),
        None => {
            "No host sends the fleet's alerts; add [[alerts.channels]] on at least one\n".into()
        }
    };
    if view.passed_over > 0 {
        let reports = count(view.passed_over as usize, "report");
        text += &format!("Skipped {reports}: damaged, or from a later release\n");
    }
    text
}

fn host_text(host: &HostView, width: usize) -> String {
    let style = match host.status {
        HostStatus::Healthy => GOOD,
        HostStatus::Degraded => WARN,
        HostStatus::Unhealthy | HostStatus::Silent => BAD,
        _ => DIM,
    };
    let age = time::span(Duration::from_secs(host.seconds_since_report));
    let checks = count(host.check_count, "check");
    let (name, status) = (&host.host, host.status);
    let mut text = format!(
        "{name:width$}  {style}{status:9}{style:#}  {DIM}{checks}, reported {age} ago{DIM:#}\n"
    );
    if host.name_clash {
        text += &format!("  {WARN}Two daemons report under this name{WARN:#}\n");
    }
    for line in host.issues.iter().map(report_view::result).collect::<String>().lines() {
        text += &format!("  {line}\n");
    }
    match host.issue_count.saturating_sub(host.issues.len()) {
        0 => text,
        more => format!("{text}  and {}\n", count(more, "more issue")),
    }
}
