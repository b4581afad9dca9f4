//! The command line of `job`.

use std::ffi::OsString;

use agent_health::{Environment, monitor::jobs::Plan};
use anyhow::Result;

use crate::settings::Span;

#[derive(Debug, Default, clap::Args)]
pub(crate) struct Args {
    /// The job's name; its check is job:NAME
    pub(super) name: String,
    /// Expect a run this long after the last has ended
    #[arg(long, value_name = "DURATION", conflicts_with = "cron")]
    every: Option<Span>,
    /// Expect a run at these times, such as "0 3 * * *"
    #[arg(long, value_name = "EXPR")]
    cron: Option<String>,
    /// The zone of those times [default: $CRON_TZ, $TZ or the machine's]
    #[arg(long, value_name = "ZONE", requires = "cron")]
    timezone: Option<String>,
    /// How long after its time a run is late [default: 5m]
    #[arg(long, value_name = "DURATION")]
    grace: Option<Span>,
    /// End the command's process group after this long, and exit 124
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
    /// Read its OpenTelemetry traces: a failure in them fails the job, even with exit 0
    #[arg(long)]
    pub(super) traces: bool,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub(super) command: Vec<OsString>,
}

impl Args {
    /// Parses the usual forms of a `job` command line, much sooner than clap. It leaves any other,
    /// and any mistake, to clap.
    pub(crate) fn parse_plain(words: &[OsString]) -> Option<Self> {
        let (own, command) = words.split_at(words.iter().position(|word| word == "--")?);
        let ([job, name, flags @ ..], [_, command @ ..]) = (own, command) else { return None };
        let value_of = |word: &OsString| -> Option<String> {
            word.to_str().filter(|word| !word.starts_with('-')).map(Into::into)
        };
        if job != "job" || command.is_empty() {
            return None;
        }
        let mut args = Self { name: value_of(name)?, command: command.into(), ..Self::default() };
        for flag in flags.chunks(2) {
            let [flag, value] = flag else { return None };
            let (value, has_schedule) =
                (value_of(value)?, args.every.is_some() || args.cron.is_some());
            match flag.to_str()? {
                "--every" if !has_schedule => args.every = Some(value.parse().ok()?),
                "--cron" if !has_schedule => args.cron = Some(value),
                "--grace" if args.grace.is_none() => args.grace = Some(value.parse().ok()?),
                "--timeout" if args.timeout.is_none() => args.timeout = Some(value.parse().ok()?),
                _ => return None,
            }
        }
        Some(args)
    }

    pub(super) fn plan(&self, env: &Environment) -> Result<Plan> {
        let plan = match (self.every, &self.cron, &self.timezone) {
            (Some(Span(period)), ..) => Plan::new().every(period),
            (None, Some(cron), Some(zone)) => Plan::new().cron(cron, Some(zone))?,
            // If the variable is not a valid time zone, use the machine's and still run the job.
            (None, Some(cron), None) => Plan::new()
                .cron(cron, env.var("CRON_TZ").or(env.var("TZ")))
                .or_else(|_| Plan::new().cron(cron, None))?,
            (None, None, _) => Plan::new(),
        };
        let plan = self.grace.iter().fold(plan, |plan, span| plan.grace(span.0));
        Ok(self.timeout.iter().fold(plan, |plan, span| plan.timeout(span.0)))
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use proptest::{prelude::*, sample::select};

    use super::*;

    #[derive(Parser)]
    struct Job {
        #[command(flatten)]
        args: Args,
    }

    fn words(line: &str) -> Vec<OsString> {
        line.split_whitespace().map(Into::into).collect()
    }

    #[test]
    fn the_usual_form_needs_no_clap() {
        let line = words("job backup --every 1d --grace 1h --timeout 5m -- tar -- -x");
        assert_eq!(Args::parse_plain(&line).unwrap().command, words("tar -- -x"));
    }

    proptest! {
        #![proptest_config(health_testkit::seeded(512))]

        #[test]
        fn a_plain_line_is_read_as_clap_reads_it(
            name in select(&["backup", "backup", "-h", ""]),
            flags in prop::collection::vec(select(&[
                "--every 1d", "--every 0", "--cron @daily", "--cron -", "--timezone UTC",
                "--grace 90", "--timeout 5m", "--timeout", "--traces", "--",
            ]), 0..4),
            command in select(&["-- true", "-- sh -c --", "--", "true"]),
        ) {
            let line = words(&format!("job {name} {} {command}", flags.join(" ")));
            if let Some(plain) = Args::parse_plain(&line) {
                let clap = Job::try_parse_from(&line).map(|job| format!("{:?}", job.args));
                prop_assert_eq!(Some(format!("{plain:?}")), clap.ok());
            }
        }
    }
}
