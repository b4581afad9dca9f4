//! `team`: shows the members that the daemon watches.

use std::{process::ExitCode, time::Duration};

use agent_health::monitor::{MemberHealth, MemberState, TeamHealth};
use anyhow::Result;
use health_core::support::{
    text::{count, one_line},
    time::span,
};

use crate::{
    daemon_client::{self, explain},
    invocation::Invocation,
    output::{self, BAD, DIM, GOOD, WARN},
    runtime,
};

const NO_TEAMS: &str = "No team has members. To join one: agent-health beat --member ID\n";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// One team; by default all
    name: Option<String>,
}

pub(crate) fn run(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    let client = daemon_client::find(invocation, &invocation.settings()?)?;
    runtime::run(async {
        let teams = match &args.name {
            Some(name) => vec![client.team(name).await.map_err(explain)?],
            None => client.teams().await.map_err(explain)?,
        };
        match (invocation.global.json, &teams[..]) {
            (true, [team]) if args.name.is_some() => output::print_json(team)?,
            (true, _) => output::print_json(&teams)?,
            (false, []) => output::print(NO_TEAMS)?,
            (false, _) => output::print(teams.iter().map(table).collect::<Vec<_>>().join("\n"))?,
        }
        Ok(ExitCode::SUCCESS)
    })
}

fn table(team: &TeamHealth) -> String {
    let ids = team.members.iter().map(|member| member.member_id.chars().count());
    let width = ids.fold("MEMBER".len(), usize::max);
    let mut text = format!(
        "Team {}: {}\n{DIM}  {:width$}  {:20}  {:8}  {:8}  LAST BEAT{DIM:#}\n",
        one_line(&team.team),
        count(team.members.len(), "member"),
        "MEMBER",
        "STATE",
        "ACTIVITY",
        "RESTARTS",
    );
    text.extend(team.members.iter().map(|member| row(member, width)));
    text
}

fn row(member: &MemberHealth, width: usize) -> String {
    let MemberHealth { state, activity, restart_count, .. } = member;
    let style = match state {
        MemberState::Healthy => GOOD,
        MemberState::Unresponsive | MemberState::Dead => BAD,
        _ => WARN,
    };
    let state = match member.reason.filter(|_| *state != MemberState::Unresponsive) {
        Some(reason) => format!("{state} ({reason})"),
        None => state.to_string(),
    };
    let (id, age) = (one_line(&member.member_id), member.seconds_since_beat as u64);
    let age = span(Duration::from_secs(age));
    format!(
        "  {id:width$}  {style}{state:20}{style:#}  {activity:8}  {restart_count:<8}  {age} ago\n"
    )
}
