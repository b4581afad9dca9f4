//! Follows every host's reports into the roster.

use std::{convert::Infallible, sync::Arc};

use health_core::support::lock;

use super::shared::Shared;
use crate::{
    FleetError,
    bus::{Bus, Start, Stream},
    names,
};

pub(super) async fn run(shared: Arc<Shared>) {
    loop {
        if let Some(bus) = shared.bus() {
            let Err(error) = follow(&shared, &bus).await;
            tracing::debug!("the fleet's reports stopped arriving: {error}");
            lock(&shared.roster).lost(shared.now());
        }
        shared.rest().await;
    }
}

async fn follow(shared: &Shared, bus: &Bus) -> Result<Infallible, FleetError> {
    let mut feed = bus.feed(Stream::Bucket, names::ALL_HOSTS, Start::First).await?;
    lock(&shared.roster).begin(feed.opened, shared.now());
    let mut judged = shared.now();
    loop {
        let item = feed.next(shared.pace.tick()).await?;
        let (mut roster, now) = (lock(&shared.roster), shared.now());
        item.iter().for_each(|item| roster.take(item, shared.redactor(), now));
        // In a large fleet every request is filled, and only the server's count tells.
        if item.is_none() || (feed.is_drained() && now >= judged + shared.pace.tick()) {
            judged = now;
            roster.caught_up(now);
        }
    }
}
