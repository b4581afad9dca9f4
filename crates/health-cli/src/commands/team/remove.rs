//! `team remove`: takes a member out of its team, with or without a daemon.

use std::process::ExitCode;

use agent_health::{
    api::ClientError,
    monitor::{Registry, TeamsSnapshot, validate_id},
};
use anyhow::{Result, anyhow};
use serde_json::json;

use crate::{
    commands::run::report_members,
    daemon_client::{self, explain},
    invocation::Invocation,
    output, runtime,
};

pub(super) fn run(team: &str, member: &str, invocation: &Invocation) -> Result<ExitCode> {
    validate_id(team).and(validate_id(member))?;
    let (settings, state_dir) = (invocation.settings()?, invocation.home().state_dir());
    let daemon = daemon_client::running_at(invocation);
    let client = daemon.map(|_| daemon_client::find(invocation, &settings)).transpose()?;
    let was_recorded = (Registry::in_dir(&state_dir).remove(team, member))
        .map_err(|error| anyhow!("{member} was not removed: {error}"))?;

    runtime::run(async {
        if was_recorded {
            report_members(&invocation.builder(&settings).build()).await;
        }
        let was_in_team = match client {
            Some(client) => match client.leave(team, member).await {
                Ok(()) => true,
                // A daemon with the same home will notice that the record is gone.
                Err(_) if was_recorded => false,
                Err(ClientError::Refused { status: 404, .. }) => false,
                Err(error) => return Err(explain(error)),
            },
            // Remove it from the saved teams, or the next daemon would restore it.
            None => {
                let path = state_dir.join("teams.json");
                let mut saved = TeamsSnapshot::load(&path)?;
                saved.remove(team, member) && saved.save(&path).map(|()| true)?
            }
        };

        let removed = was_recorded || was_in_team;
        if invocation.global.json {
            output::print_json(&json!({ "removed": removed }))?;
        } else if removed {
            output::print(format!("Removed {member} from team {team}\n"))?;
        } else {
            output::note(format_args!(
                "Team {team} has no member {member}. To list them, run: agent-health team"
            ));
        }
        Ok(if removed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    })
}
