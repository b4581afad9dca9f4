//! `team`: shows the members that the daemon watches or `run` supervises.

mod remove;

use std::{process::ExitCode, time::Duration};

use agent_health::monitor::{
    MemberHealth, MemberState, MonitorError, Phase, Registry, TeamHealth, TeamManager, TokenCount,
};
use anyhow::Result;
use health_core::{
    Redactor,
    support::{
        text::{count, one_line},
        time::span,
    },
};

use crate::{
    daemon_client::{self, explain},
    invocation::Invocation,
    output::{self, BAD, DIM, GOOD, WARN},
    report_view, runtime,
};

const NO_TEAMS: &str = "No team has members. To join one: agent-health beat --member ID\n";
const AGE_WIDTH: usize = "59m 59s ago".len();

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub(crate) struct Args {
    /// One team; by default all
    name: Option<String>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Forget a member that has left permanently, which clears its issue
    Remove {
        /// Its team
        #[arg(requires = "member")]
        team: Option<String>,
        /// Its id
        member: Option<String>,
    },
}

pub(crate) fn run(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    let name = match &args.command {
        Some(Command::Remove { team: Some(team), member: Some(member) }) => {
            return remove::run(team, member, invocation);
        }
        // `remove` without arguments is taken as a team's name.
        Some(Command::Remove { .. }) => Some("remove"),
        None => args.name.as_deref(),
    };
    let settings = invocation.settings()?;
    let client = daemon_client::find(invocation, &settings)?;
    let on_record = TeamManager::builder(settings.monitor.0).host_driven().build();
    let needs_no_daemon = daemon_client::running_at(invocation).is_none()
        && on_record.follow(&Registry::in_dir(invocation.home().state_dir()));
    runtime::run(async {
        let mut teams = match name {
            Some(name) if needs_no_daemon => {
                vec![on_record.team(name).ok_or(MonitorError::UnknownTeam(name.into()))?]
            }
            None if needs_no_daemon => on_record.teams(),
            Some(name) => vec![client.team(name).await.map_err(explain)?],
            None => client.teams().await.map_err(explain)?,
        };
        let redactor = Redactor::for_environment(&invocation.env);
        teams.iter_mut().for_each(|team| team.redact(&redactor));
        match (invocation.global.json, &teams[..]) {
            (true, [team]) if name.is_some() => output::print_json(team)?,
            (true, _) => output::print_json(&teams)?,
            (false, []) => output::print(NO_TEAMS)?,
            (false, _) => {
                let tables: Vec<_> = teams.iter().map(table).collect();
                output::print(tables.join("\n") + &errors(&teams, invocation).unwrap_or_default())?;
            }
        }
        if needs_no_daemon && !invocation.global.json {
            output::print(format!(
                "\n{DIM}No daemon runs, so only agents under `run` are listed.{DIM:#}\n"
            ))?;
        }
        Ok(ExitCode::SUCCESS)
    })
}

/// The issue that these members' errors make. One whose requests are all refused is still alive.
fn errors(teams: &[TeamHealth], invocation: &Invocation) -> Option<String> {
    let issues = invocation.current_issues().ok()?;
    let issue = issues.get("recent_errors")?;
    let mut members = teams.iter().flat_map(|team| &team.members);
    members
        .any(|member| issue.names_member(&member.member_id))
        .then(|| format!("\n{}", report_view::result(issue)))
}

fn table(team: &TeamHealth) -> String {
    let ids = team.members.iter().map(|member| member.member_id.chars().count());
    let width = ids.fold("MEMBER".len(), usize::max);
    let has_tokens = team.members.iter().any(|member| member.tokens.is_some());
    let last =
        if has_tokens { format!("{:AGE_WIDTH$}  TOKENS", "LAST BEAT") } else { "LAST BEAT".into() };
    let mut text = format!(
        "Team {}: {}\n{DIM}  {:width$}  {:20}  {:8}  {:8}  {last}{DIM:#}\n",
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
    let reason = member.reason.filter(|_| *state != MemberState::Unresponsive);
    let state = match (member.run.as_ref().map(|run| run.phase), reason) {
        (Some(Phase::Waiting), _) => "waiting to restart".into(),
        (Some(Phase::GaveUp), _) => "dead (gave up)".into(),
        (Some(Phase::Stopped), _) => "dead (stopped)".into(),
        (_, Some(reason)) => format!("{state} ({reason})"),
        (_, None) => state.to_string(),
    };
    let (id, age) = (one_line(&member.member_id), member.seconds_since_beat as u64);
    let mut last = format!("{} ago", span(Duration::from_secs(age)));
    if let Some(count) = member.tokens {
        last = format!("{last:AGE_WIDTH$}  {}", tokens(count));
    }
    format!("  {id:width$}  {style}{state:20}{style:#}  {activity:8}  {restart_count:<8}  {last}\n")
}

fn tokens(count: TokenCount) -> String {
    let used = format!("{} in the last hour, {} in all", count.last_hour, count.total);
    match count.exceeded_limit() {
        Some(limit) => format!("{WARN}{used} (over the limit of {limit}){WARN:#}"),
        None => used,
    }
}
