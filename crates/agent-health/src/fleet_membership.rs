//! Joining and leaving the fleet.

use health_api::Daemon;
use health_core::support::lock;
use health_fleet::{FleetConfig, Member};

use crate::{AgentHealth, fleet_host::FleetHost};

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
            let (source, dashboard) = (daemon.clone(), daemon.clone());
            member.report_from(move || source.report());
            member.watch(move |view| drop(dashboard.set_fleet(view)));
            member
        });
    }

    /// Notifies the fleet that this host is shutting down on purpose.
    pub async fn leave_fleet(&self) {
        if let Some(member) = self.fleet.as_ref().and_then(|host| lock(&host.member).take()) {
            member.leave().await;
        }
    }

    pub(crate) fn fleet_member(&self) -> Option<Member> {
        lock(&self.fleet.as_ref()?.member).clone()
    }
}
