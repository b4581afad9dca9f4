//! Finds the daemon, for the commands that talk to it.

use std::{net::TcpStream, time::Duration};

use agent_health::api::{Client, ClientError};
use anyhow::{Result, anyhow};

use crate::{invocation::Invocation, settings::Settings};

/// The daemon at `AGENT_HEALTH_URL`, else the one that runs on this home, else the one that the
/// settings describe.
pub(crate) fn find(invocation: &Invocation, settings: &Settings) -> Result<Client> {
    let url = Client::locate(&invocation.env, invocation.home().state_dir())
        .unwrap_or_else(|| format!("http://{}", settings.server.listen.0));
    let token = settings.server.token(&invocation.env)?;
    Ok(token.into_iter().fold(Client::new(&url)?, Client::token))
}

/// `AGENT_HEALTH_URL`, else the address of this home's daemon if that still listens.
pub(crate) fn running_at(invocation: &Invocation) -> Option<String> {
    let url = Client::locate(&invocation.env, invocation.home().state_dir())?;
    let address = url.strip_prefix("http://").and_then(|address| address.parse().ok());
    let listens = |address| TcpStream::connect_timeout(&address, Duration::from_secs(1)).is_ok();
    (invocation.env.var("AGENT_HEALTH_URL").is_some() || address.is_some_and(listens))
        .then_some(url)
}

/// Adds a suggested fix to the error.
pub(crate) fn explain(error: ClientError) -> anyhow::Error {
    match error {
        ClientError::Unreachable { .. } => anyhow!("{error}. Start one with: agent-health serve"),
        ClientError::Refused { status: 401, .. } => {
            anyhow!("the daemon's token is missing or wrong; put it in AGENT_HEALTH_TOKEN")
        }
        _ => error.into(),
    }
}
