//! `alerts test`: sends a message to each channel.

use std::process::ExitCode;

use agent_health::alert::Delivery;
use anyhow::{Result, ensure};

use crate::{
    invocation::Invocation,
    output::{self, BAD, GOOD},
    runtime,
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Send a test message to each channel; exits 1 if one fails
    Test,
}

pub(crate) fn run(Command::Test: &Command, invocation: &Invocation) -> Result<ExitCode> {
    let health = invocation.health()?;
    ensure!(
        !health.alerter().channel_names().is_empty(),
        "there is no channel to test: add [[alerts.channels]] to {}",
        invocation.env.show(invocation.settings_path())
    );
    runtime::run(async {
        let deliveries = health.test_channels().await;
        if invocation.global.json {
            output::print_json(&deliveries)?;
        } else {
            output::print(deliveries.iter().map(line).collect::<String>())?;
        }
        Ok(u8::from(deliveries.iter().any(|delivery| delivery.error.is_some())).into())
    })
}

pub(super) fn line(Delivery { channel, error, .. }: &Delivery) -> String {
    match error {
        None => format!("{GOOD}[OK]{GOOD:#}   {channel}: delivered\n"),
        Some(error) => {
            format!("{BAD}[FAIL]{BAD:#} {channel}: {error}\n       Fix: {}\n", error.fix_hint)
        }
    }
}
