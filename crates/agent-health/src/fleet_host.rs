//! Connects the daemon to the fleet. Neither crate depends on the other.

use std::sync::{Arc, Mutex};

use health_api::Daemon;
use health_core::support::lock;
use health_fleet::{Fleet, FleetConfig, Member};

use crate::AgentHealth;

/// The fleet of this host, and its member while the daemon runs.
#[derive(Clone, Debug)]
pub(crate) struct FleetHost {
    pub(crate) fleet: Fleet,
    member: Arc<Mutex<Option<Member>>>,
}

impl FleetHost {
    pub(crate) fn new(config: FleetConfig) -> Self {
        Self { fleet: Fleet::new(config), member: Arc::default() }
    }
}

impl AgentHealth {
    /// The settings that [`AgentHealthBuilder::fleet`](crate::AgentHealthBuilder::fleet) was given.
    pub fn fleet_config(&self) -> Option<&FleetConfig> {
        self.fleet.as_ref().map(|host| host.fleet.config())
    }

    /// Starts reporting to the fleet, if there is one, and showing it in `daemon`, which must have
    /// been made of [these parts](Self::daemon). Call it inside a Tokio runtime.
    pub fn join_fleet(&self, daemon: &Daemon) {
        let Some(FleetHost { fleet, member }) = &self.fleet else { return };
        lock(member).get_or_insert_with(|| {
            let member =
                fleet.join(&self.engine, &self.errors, &self.alerter, self.home.state_dir());
            let (source, screen) = (daemon.clone(), daemon.clone());
            member.report_from(move || source.report());
            member.watch(move |view| drop(screen.set_fleet(view)));
            member
        });
    }

    /// Tells the fleet that this host stops on purpose.
    pub async fn leave_fleet(&self) {
        if let Some(member) = self.fleet.as_ref().and_then(|host| lock(&host.member).take()) {
            member.leave().await;
        }
    }

    pub(crate) fn fleet_member(&self) -> Option<Member> {
        lock(&self.fleet.as_ref()?.member).clone()
    }
}
