//! `mute`, `unmute` and `ack`: suppress alerts about problems that a person already knows of.

use std::process::ExitCode;

use agent_health::{Context, Mute, Mutes, alert::Alerter};
use anyhow::Result;
use health_core::support::{
    text::{count, one_line, shell_word},
    time,
};
use serde_json::json;

use crate::{invocation::Invocation, output, runtime, settings::Span};

/// The exit code when there is nothing to unmute or to acknowledge.
const NOT_FOUND: u8 = 1;
const IDS_SHOWN: usize = 10;

#[derive(clap::Args)]
pub(crate) struct MuteArgs {
    /// A glob on check ids, such as 'mcp:*'
    #[arg(required_unless_present = "list", requires = "length")]
    pattern: Option<String>,
    /// How long to mute it
    #[arg(long = "for", value_name = "DURATION")]
    length: Option<Span>,
    /// Why, for those who see the mute later
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Show the active mutes
    #[arg(long, conflicts_with_all = ["pattern", "length", "reason"])]
    list: bool,
}

#[derive(clap::Args)]
pub(crate) struct UnmuteArgs {
    /// The pattern as it was given to `mute`, or the mute's id
    pattern: String,
}

#[derive(clap::Args)]
pub(crate) struct AckArgs {
    /// The id of a failing check
    check: String,
}

fn mutes(invocation: &Invocation) -> Mutes {
    Mutes::in_dir(invocation.home().state_dir())
}

pub(crate) fn mute(args: &MuteArgs, invocation: &Invocation) -> Result<ExitCode> {
    // Muting must work with broken settings. They are read only to learn which secrets to redact.
    let health = invocation.health();
    let cx = match &health {
        Ok(health) => health.engine().context().clone(),
        Err(_) => Context::new(invocation.env.clone()),
    };
    let (Some(pattern), Some(Span(length))) = (&args.pattern, args.length) else {
        return list(invocation, &cx);
    };
    let mute = Mute::new(pattern, length, args.reason.as_deref().unwrap_or_default(), &cx)?;
    mutes(invocation).set(&mute)?;

    let mut matches = mute.matching(&invocation.current().unwrap_or_default());
    // The fleet's leader evaluates this check, so no host has a result for it.
    #[cfg(feature = "fleet")]
    if health.is_ok_and(|health| health.fleet_config().is_some()) && mute.matches("fleet_silent") {
        matches.push("fleet_silent".into());
    }
    matches.sort();
    if invocation.global.json {
        let mut shown = json!(mute);
        shown["matches"] = json!(matches);
        output::print_json(&shown)?;
        return Ok(ExitCode::SUCCESS);
    }
    let matched = match (matches.len(), matches[..matches.len().min(IDS_SHOWN)].join(", ")) {
        (0, _) => "It matches no check now. To see the ids, run: agent-health status --json".into(),
        (n @ ..=IDS_SHOWN, ids) => format!("It matches {}: {ids}", count(n, "check")),
        (n, ids) => format!("It matches {n} checks: {ids} and others"),
    };
    output::print(format!(
        "Muted {} until {}.\n{}\n",
        shell_word(pattern),
        time::minute(mute.until),
        one_line(&matched)
    ))?;
    Ok(ExitCode::SUCCESS)
}

fn list(invocation: &Invocation, cx: &Context) -> Result<ExitCode> {
    let mutes = mutes(invocation).list(cx.now())?;
    let line = |Mute { pattern, until, reason, .. }: &Mute| {
        let reason = if reason.is_empty() { String::new() } else { format!(": {reason}") };
        let left = time::lasted(cx.now(), *until);
        one_line(&format!(
            "{} until {} ({left} left){reason}",
            shell_word(pattern),
            time::minute(*until)
        )) + "\n"
    };
    match &mutes[..] {
        _ if invocation.global.json => output::print_json(&mutes)?,
        [] => output::print("Nothing is muted.\n")?,
        _ => output::print(mutes.iter().map(line).collect::<String>())?,
    }
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn unmute(
    UnmuteArgs { pattern }: &UnmuteArgs,
    invocation: &Invocation,
) -> Result<ExitCode> {
    let (mutes, now) = (mutes(invocation), Context::new(invocation.env.clone()).now());
    let ended = mutes.end(now, |mute| mute.pattern == *pattern || mute.id == *pattern)?;
    let word = one_line(&shell_word(pattern));
    match &ended[..] {
        _ if invocation.global.json => output::print_json(&ended)?,
        [] => output::note(format_args!(
            "agent-health: no mute has the pattern {word}. Run: agent-health mute --list"
        )),
        _ => output::print(format!("Unmuted {word}.\n"))?,
    }
    for other in mutes.list(now)?.iter().filter(|mute| mute.matches(pattern)) {
        let wider = one_line(&shell_word(&other.pattern));
        output::note(format_args!("agent-health: {word} is still muted by {wider}"));
    }
    Ok(if ended.is_empty() { NOT_FOUND.into() } else { ExitCode::SUCCESS })
}

pub(crate) fn ack(AckArgs { check }: &AckArgs, invocation: &Invocation) -> Result<ExitCode> {
    let alerter = Alerter::builder(invocation.env.clone(), invocation.home().state_dir()).build();
    let found =
        runtime::block_on(alerter.acknowledge(check))?.map_err(anyhow::Error::from_boxed)?;
    let id = one_line(check);
    if !found {
        output::note(format_args!(
            "agent-health: {id} has no open alert, so there is nothing to acknowledge"
        ));
        return Ok(NOT_FOUND.into());
    }
    if invocation.global.json {
        output::print_json(&json!({ "acknowledged": check }))?;
    } else {
        output::print(format!(
            "Acknowledged {id}: no more reminders until it recovers or gets worse.\n"
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}
