//! Reads a fleet's state from any machine, without a daemon.

use std::{sync::Arc, time::Duration};

use health_core::Redactor;

use crate::{
    FleetConfig, FleetError, FleetView,
    bus::{Bus, Item, Start, Stream, Write},
    names,
    rules::{
        lease::Claim,
        roster::{Presence, Roster},
    },
    timings::Timings,
    wire,
};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_CLAIM_BYTES: usize = 4 << 10;
/// A reader takes one snapshot, as of the moment when its feed was opened.
const NOW: Duration = Duration::ZERO;

/// Reads a fleet without joining it. It creates no stream or bucket.
#[derive(Clone, Debug)]
pub struct Reader(pub(crate) Bus);

impl Reader {
    /// Connects. All text that is read passes through `redactor`.
    pub async fn connect(config: FleetConfig, redactor: &Redactor) -> Result<Self, FleetError> {
        Bus::connect(&Arc::new(config), redactor, TIMEOUT).await.map(Self)
    }

    /// Every host. One is silent if, by the server's clock, its report is three intervals old.
    pub async fn view(&self) -> Result<FleetView, FleetError> {
        let roster = self.roster(names::ALL_HOSTS).await?;
        let lease = self.0.get(names::LEASE).await?;
        let leader = lease.and_then(|item| {
            let claim = claim(&item)?;
            let age = (roster.server_time(NOW) - item.stamp).to_std().unwrap_or_default();
            claim.host.filter(|_| age < Timings::of_millis(claim.interval_ms).silence_timeout())
        });
        Ok(roster.view(true, leader, NOW))
    }

    /// Removes a silent or stopped host from the fleet, which closes its incidents. Its errors are
    /// kept. If it reports again, it rejoins.
    pub async fn retire(&self, host: &str) -> Result<(), FleetError> {
        let unknown = || FleetError::UnknownHost(health_core::support::text::one_line(host));
        let key = names::is_host(host).then(|| names::host_key(host)).ok_or_else(unknown)?;
        let roster = self.roster(&key).await?;
        let still_reporting = FleetError::StillReporting(host.into());
        let revision = match roster.hosts().next() {
            Some((.., Presence::Reporting)) => return Err(still_reporting),
            Some((_, found, _)) => found.revision,
            // Its last report may be damaged, while observers still list it from an earlier one.
            None => {
                let stored = self.0.get(&key).await?.filter(|item| !item.payload.is_empty());
                stored.ok_or_else(unknown)?.revision
            }
        };
        match self.0.swap(&key, revision, Write::Delete).await {
            Err(FleetError::Conflict) => Err(still_reporting),
            other => other.map(drop),
        }
    }

    async fn roster(&self, keys: &str) -> Result<Roster, FleetError> {
        let mut feed = self.0.feed(Stream::Bucket, keys, Start::First).await?;
        let mut roster = Roster::new(&self.0.config);
        roster.begin(feed.opened, NOW);
        while let Some(item) = feed.next_stored().await? {
            roster.take(&item, &self.0.redactor, NOW);
        }
        feed.close().await;
        Ok(roster)
    }
}

pub(crate) fn claim(item: &Item) -> Option<Claim> {
    let claim: Claim = wire::decode(&item.payload, MAX_CLAIM_BYTES).ok()?;
    claim.host.as_deref().is_none_or(names::is_host).then_some(claim)
}
