//! `beat`: sends one heartbeat to the daemon.

use std::process::ExitCode;

use agent_health::{api::Heartbeat, monitor::Activity};
use anyhow::Result;
use serde_json::json;

use crate::{
    daemon_client::{self, explain},
    invocation::Invocation,
    output, runtime,
    settings::Span,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The member's id; its first heartbeat adds it to the team
    #[arg(long, value_name = "ID")]
    member: String,
    /// The member's team
    #[arg(long, value_name = "T", default_value = "default")]
    team: String,
    /// The member has made progress
    #[arg(long)]
    progress: bool,
    /// working, idle or waiting
    #[arg(long, value_name = "A")]
    activity: Option<Activity>,
    /// A long step starts, during which no heartbeat is expected
    #[arg(long, value_name = "DUR")]
    busy_for: Option<Span>,
    /// A number that grows at each start of the member
    #[arg(long, value_name = "N")]
    incarnation: Option<u64>,
    /// The action that has just finished, for noticing loops
    #[arg(long, value_name = "TEXT")]
    action: Option<String>,
    /// That action's result
    #[arg(long, value_name = "TEXT", requires = "action")]
    result: Option<String>,
    /// The member sends heartbeats only while working, so silence while idle is not a failure
    #[arg(long)]
    only_while_working: bool,
    /// Leave the team, instead of sending a heartbeat
    #[arg(long, conflicts_with_all = ["progress", "activity", "busy_for", "action"])]
    leave: bool,
}

pub(crate) fn run(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    let client = daemon_client::find(invocation, &invocation.settings()?)?;
    let Args { team, member, .. } = args;
    runtime::run(async {
        let reply = if args.leave {
            client.leave(team, member).await.map_err(explain)?;
            json!({ "left": true })
        } else {
            let reply = client.beat(team, member, &args.heartbeat()).await.map_err(explain)?;
            if reply.ignored {
                output::note(
                    "agent-health: ignored, since a later incarnation has sent a heartbeat",
                );
            } else if let Some(reason) = reply.reason {
                output::note(format_args!("agent-health: {member} is {} ({reason})", reply.state));
            }
            json!(reply)
        };
        if invocation.global.json {
            output::print_json(&reply)?;
        }
        Ok(ExitCode::SUCCESS)
    })
}

impl Args {
    fn heartbeat(&self) -> Heartbeat {
        let mut beat = Heartbeat::default();
        beat.progress = self.progress;
        beat.activity = self.activity;
        beat.busy_for = self.busy_for.map(|Span(span)| span.as_secs_f64());
        beat.incarnation = self.incarnation;
        beat.action.clone_from(&self.action);
        beat.result.clone_from(&self.result);
        beat.only_while_working = self.only_while_working.then_some(true);
        beat
    }
}
