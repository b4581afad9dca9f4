//! `watchdog`: one round for cron, which prints and sends the alerts that are due.

use std::process::ExitCode;

use agent_health::alert::{Dispatch, Message};
use anyhow::Result;
use serde_json::json;

use crate::{invocation::Invocation, output, runtime};

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    let health = invocation.health()?;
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

impl Args {
    /// Names this watchdog by all that decides which checks it has, so that two cron lines on one
    /// home do not close each other's alerts.
    fn observer(&self, invocation: &Invocation) -> String {
        let app = invocation.global.app_dir.iter().cloned();
        let paths =
            [invocation.env.cwd().into(), invocation.settings_path()].into_iter().chain(app);
        paths.fold("watchdog".into(), |name, path| format!("{name} {}", path.display()))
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
