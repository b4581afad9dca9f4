//! The line that says whether anything runs the checks by itself.

use std::time::Duration;

use agent_health::{
    AgentHealth, Environment,
    api::{Client, ClientError},
};
use health_core::support::text::one_line;
use health_setup::Watching;

use crate::{
    output::{GOOD, WARN},
    settings::Settings,
};

const DAEMON_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) async fn find(health: &AgentHealth, settings: &Settings) -> Watching {
    let (home, cx) = (health.home(), health.engine().context());
    let channels = health.alerter().channel_names().into_iter();
    let channels: Vec<_> = channels.chain(settings.is_in_fleet().then_some("the fleet")).collect();
    let daemon = daemon(health).await;
    Watching::find((home.dir(), &home.state_dir()), daemon.as_deref(), &channels, cx.now())
}

/// The address of this home's daemon, if it answers. One that hangs still accepts connections.
async fn daemon(health: &AgentHealth) -> Option<String> {
    // Without AGENT_HEALTH_URL, whose daemon watches some other home.
    let url = Client::locate(&Environment::new(health.home().dir()), health.home().state_dir())?;
    let reply = Client::new(&url).ok()?.timeout(DAEMON_TIMEOUT).teams().await;
    matches!(reply, Ok(_) | Err(ClientError::Refused { status: 401, .. })).then_some(url)
}

pub(crate) fn line(Watching { active, message }: &Watching) -> String {
    let (style, label) = if *active { (GOOD, "Watching") } else { (WARN, "Not watching") };
    format!("{style}{label}{style:#}: {}\n", one_line(message))
}
