//! `history`: when each failure began and ended. Runs no check.

use std::{collections::HashMap, process::ExitCode};

use agent_health::{Clock, Environment, Status, SystemClock, Transition};
use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};
use health_core::support::{text::one_line, time};

use crate::{invocation::Invocation, output, report_view, settings::Span};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the check with this id
    check: Option<String>,
    /// Only what happened, or still failed, within this time
    #[arg(long, value_name = "DURATION")]
    since: Option<Span>,
}

/// A time for which one check failed at one severity.
struct Failure<'a> {
    start: &'a Transition,
    end: Option<&'a Transition>,
}

pub(crate) fn run(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    let now = SystemClock.now();
    let store = invocation.results(invocation.settings().ok().as_ref());
    let mut transitions = store.history(args.check.as_deref(), usize::MAX, now)?;
    let since =
        args.since.and_then(|Span(span)| now.checked_sub_signed(TimeDelta::from_std(span).ok()?));
    let is_recent =
        |transition: &Transition| since.is_none_or(|since| transition.timestamp >= since);
    if invocation.global.json {
        transitions.retain(is_recent);
        output::print_json(&transitions)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut failures = failures(&transitions);
    failures.retain(|failure| failure.end.is_none_or(is_recent));
    output::print(match (&failures[..], &args.check) {
        ([], Some(id)) if transitions.is_empty() => {
            format!("No check has had the id {}.\n", one_line(id))
        }
        ([], _) if transitions.is_empty() => {
            "There is no history yet. Run: agent-health doctor\n".into()
        }
        ([], _) => "No failure is on record for that time.\n".into(),
        _ => failures.iter().map(|failure| failure.text(&invocation.env, now)).collect::<String>(),
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Both lists have the newest first.
fn failures(transitions: &[Transition]) -> Vec<Failure<'_>> {
    let mut later = HashMap::new();
    let failure = |start| {
        let end = later.insert(Transition::key(start), start);
        start.to.and_then(Status::severity).map(|_| Failure { start, end })
    };
    transitions.iter().filter_map(failure).collect()
}

impl Failure<'_> {
    fn text(&self, env: &Environment, now: DateTime<Utc>) -> String {
        let Transition { timestamp: start, name, project, to, message, .. } = self.start;
        let period = match self.end {
            None => format!(
                "Since {} ({}), and not over",
                time::minute(*start),
                time::lasted(*start, now)
            ),
            Some(Transition { timestamp: end, to, message, .. }) => {
                let how = match to {
                    Some(Status::Ok | Status::Skipped) if let Some(why) = message => {
                        format!("was closed: {}", one_line(why))
                    }
                    Some(Status::Ok) => "passed again".into(),
                    None | Some(Status::Skipped) => "was no longer checked".into(),
                    Some(status) => format!("became {status}"),
                };
                let (from, until) = (time::minute(*start), time::minute(*end));
                format!("From {from} to {until} ({}), when it {how}", time::lasted(*start, *end))
            }
        };
        let name = one_line(name) + &report_view::project(project.as_deref(), env);
        let message = message.as_ref().map(|it| format!(": {}", one_line(it))).unwrap_or_default();
        let label = report_view::label(to.unwrap_or(Status::Skipped));
        format!("{label} {name}{message}\n{}{period}\n", report_view::INDENT)
    }
}
