//! `history`: when each failure began and ended. Runs no check.

use std::process::ExitCode;

use agent_health::{Clock, Environment, Redactor, SystemClock};
use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};
use health_core::{
    Incident,
    support::{text::one_line, time},
};

use crate::{invocation::Invocation, output, report_view, settings::Span};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the check with this id
    check: Option<String>,
    /// Only what happened, or still failed, within this time
    #[arg(long, value_name = "DURATION")]
    since: Option<Span>,
}

pub(crate) fn run(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    let now = SystemClock.now();
    let store = invocation.results(invocation.settings().ok().as_ref());
    let mut transitions = store.history(args.check.as_deref(), usize::MAX, now)?;
    let redactor = Redactor::for_environment(&invocation.env);
    transitions.iter_mut().flat_map(|it| &mut it.message).for_each(|it| redactor.hide_known(it));
    let since =
        args.since.and_then(|Span(span)| now.checked_sub_signed(TimeDelta::from_std(span).ok()?));
    if invocation.global.json {
        transitions.retain(|transition| since.is_none_or(|since| transition.timestamp >= since));
        output::print_json(&transitions)?;
        return Ok(ExitCode::SUCCESS);
    }
    let incidents = Incident::list(&transitions, since);
    output::print(match (&incidents[..], &args.check) {
        ([], Some(id)) if transitions.is_empty() => {
            format!("No check has had the id {}.\n", one_line(id))
        }
        ([], _) if transitions.is_empty() => {
            "There is no history yet. Run: agent-health doctor\n".into()
        }
        ([], _) => "No failure is on record for that time.\n".into(),
        _ => incidents
            .iter()
            .map(|incident| text(incident, &invocation.env, now))
            .collect::<String>(),
    })?;
    Ok(ExitCode::SUCCESS)
}

fn text(incident: &Incident, env: &Environment, now: DateTime<Utc>) -> String {
    let Incident { name, project, severity, message, start, end, ending, .. } = incident;
    let (from, length) = (time::minute(*start), time::lasted(*start, end.unwrap_or(now)));
    let period = match end.zip(ending.as_deref()) {
        None => format!("Since {from} ({length}), and not over"),
        Some((end, how)) => {
            format!("From {from} to {} ({length}), when it {}", time::minute(end), one_line(how))
        }
    };
    let name = one_line(name) + &report_view::project(project.as_deref(), env);
    let message = message.as_ref().map(|it| format!(": {}", one_line(it))).unwrap_or_default();
    let label = report_view::label((*severity).into());
    format!("{label} {name}{message}\n{}{period}\n", report_view::INDENT)
}
