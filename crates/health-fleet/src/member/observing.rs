//! Reads every host's reports into the roster.

use std::{convert::Infallible, sync::Arc, time::Duration};

use health_core::support::lock;

use super::shared::Shared;
use crate::{
    FleetError,
    bus::{Bus, Feed, Start, Stream},
    findings::{self, FleetCheck},
    names,
};

const OK_MESSAGE: &str = "The other hosts' reports arrive";

pub(super) async fn run(shared: Arc<Shared>) {
    // When reports last arrived. Time spent disconnected is excluded, as another check reports it.
    let mut last_heard_or_disconnected = shared.now();
    loop {
        if let Some(bus) = shared.bus() {
            let error = observe(&shared, &bus, &mut last_heard_or_disconnected).await;
            tracing::debug!("the fleet's reports stopped arriving: {error}");
            lock(&shared.roster).lost(shared.now());
            if shared.now() >= last_heard_or_disconnected + shared.timings.silence_timeout()
                && shared.bus().is_some()
            {
                let problem = findings::warning("A silent host would go unnoticed", &error);
                shared.set_outcome(FleetCheck::Observer, Some(problem), OK_MESSAGE);
            }
        } else {
            last_heard_or_disconnected = shared.now();
        }
        shared.sleep_tick().await;
    }
}

async fn observe(shared: &Shared, bus: &Bus, last_heard: &mut Duration) -> FleetError {
    let mut feed = match bus.feed(Stream::Bucket, names::ALL_HOSTS, Start::First).await {
        Ok(feed) => feed,
        Err(error) => return error,
    };
    let Err(error) = follow(shared, &mut feed, last_heard).await;
    // Do not wait: the consumer's server may be dead, and a new feed is needed at once.
    tokio::spawn(feed.close());
    error
}

async fn follow(
    shared: &Shared,
    feed: &mut Feed,
    last_heard: &mut Duration,
) -> Result<Infallible, FleetError> {
    lock(&shared.roster).begin(feed.opened, shared.now());
    let mut judged = shared.now();
    loop {
        // If the pending count is stuck too high, only an expired request shows that we are caught
        // up.
        let is_overdue = shared.now() >= judged + shared.timings.0;
        let item = feed.next(shared.timings.tick() / if is_overdue { 10 } else { 1 }).await?;
        let (mut roster, now) = (lock(&shared.roster), shared.now());
        *last_heard = now;
        item.iter().for_each(|item| roster.take(item, shared.redactor(), now));
        // In a large fleet requests never expire, so rely on the server's pending count.
        if item.is_none() || (feed.is_drained() && now >= judged + shared.timings.tick()) {
            judged = now;
            roster.caught_up(now);
            shared.set_outcome(FleetCheck::Observer, None, OK_MESSAGE);
        }
    }
}
