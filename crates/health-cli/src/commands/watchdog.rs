//! `watchdog`: one round for cron, which prints and sends the alerts that are due.

use std::process::ExitCode;

use agent_health::{
    Context, Report, Submission,
    alert::{Dispatch, Message, Round},
};
use anyhow::Result;
use health_setup::Watching;
use serde_json::json;

use crate::{
    invocation::Invocation,
    output, runtime,
    settings::{Settings, SettingsError},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    mcp: super::mcp::Discovery,
}

pub(crate) fn run(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    let settings = match invocation.settings() {
        Ok(settings) => settings,
        Err(error) => return tell_of_broken_settings(error, args, invocation),
    };
    let builder = invocation.builder(&settings);
    let health = builder.mcp(|servers| args.mcp.apply(servers)).build();
    Watching::note_round(&health.home().state_dir(), health.engine().context().now());
    runtime::run(async {
        let dispatch = health.watch(&args.observer(invocation)).await;
        note_mishaps(&dispatch);
        if invocation.global.json {
            let alerts = dispatch.message.as_ref().map_or(&[][..], Message::alerts);
            output::print_json(&json!({"alerts": alerts, "deliveries": dispatch.deliveries}))?;
        } else if let Some(message) = &dispatch.message {
            output::print(message.text() + "\n")?;
        }
        Ok(ExitCode::SUCCESS)
    })
}

/// Nobody reads a timer's output, so a watchdog that cannot run sends an alert about that.
fn tell_of_broken_settings(
    error: SettingsError,
    args: &Args,
    invocation: &Invocation,
) -> Result<ExitCode> {
    let (observer, cx) = (args.observer(invocation), Context::new(invocation.env.clone()));
    let finding = error.to_result(&cx);
    invocation.results(None).submit(Submission::partial(&observer, vec![finding.clone()]));
    let SettingsError::Invalid { path, .. } = &error else { return Err(error.into()) };
    let Some(settings) = Settings::salvage_alerts(path) else { return Err(error.into()) };
    let health = invocation.builder(&settings).build();
    let round = Round::partial(observer, Report::new(vec![finding], cx.now()));
    let round = round.environment(invocation.env.var("PATH").unwrap_or_default());
    runtime::run(async {
        note_mishaps(&health.observe(round).await);
        Err(error.into())
    })
}

impl Args {
    /// Names this watchdog by all that decides which checks it has, so that two cron lines on one
    /// home do not close each other's alerts.
    fn observer(&self, invocation: &Invocation) -> String {
        let named = invocation.global.app_dir.iter().chain(&self.mcp.mcp_config).cloned();
        let paths =
            [invocation.env.cwd().into(), invocation.settings_path()].into_iter().chain(named);
        let name = if self.mcp.trust_project { "watchdog --trust-project" } else { "watchdog" };
        paths.fold(name.into(), |name, path| format!("{name} {}", path.display()))
    }
}

pub(super) fn note_mishaps(dispatch: &Dispatch) {
    for delivery in &dispatch.deliveries {
        if let Some(error) = &delivery.error {
            let channel = &delivery.channel;
            output::note(format_args!("agent-health: not delivered to {channel}: {error}"));
        }
    }
    if let Some(cause) = &dispatch.unsaved {
        output::note(format_args!("agent-health: alerts may repeat: {cause}"));
    }
}
