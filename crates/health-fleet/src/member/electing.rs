//! Leader election.

use std::{sync::Arc, time::Duration};

use health_core::support::lock;

use super::shared::Shared;
use crate::{
    FleetError,
    bus::{Bus, Write},
    names::LEASE,
    reader,
    rules::lease::Claim,
    timings::Timings,
    wire,
};

/// Reads, acquires and renews the lease. It has its own task, so that a slow alert channel cannot
/// make the lease expire.
pub(super) async fn keep_lease(shared: Arc<Shared>) {
    let mut known = Known::default();
    loop {
        shared.sleep_tick().await;
        let Some(bus) = shared.bus() else { continue };
        if let Err(error) = renew_or_acquire(&shared, &bus, &mut known).await {
            tracing::debug!("the fleet's lease could not be read or written: {error}");
        }
    }
}

/// The lease as it was last read or written.
#[derive(Default)]
struct Known {
    revision: u64,
    taken: u64,
    next_read: Duration,
}

async fn renew_or_acquire(
    shared: &Arc<Shared>,
    bus: &Bus,
    known: &mut Known,
) -> Result<(), FleetError> {
    // A leader that cannot send alerts or read reports would lose other hosts' alerts.
    let is_eligible = !shared.alerter.ready_routes().is_empty()
        && lock(&shared.roster).is_receiving(shared.now());
    let is_waiting = lock(&shared.handover).awaits_leader();
    let is_due = is_waiting || (shared.config.observe && shared.now() >= known.next_read);
    if is_due && !(is_eligible && lock(&shared.election).lease.is_ours()) {
        read(shared, bus, known).await?;
    }
    if is_eligible {
        bid(shared, bus, known).await?;
    }
    // Use only a value that was just read or written. An older one may be from a deleted bucket.
    if is_waiting && !lock(&shared.name).clashes(shared.now()) {
        let taken = known.taken;
        shared.update_handover(move |handover| handover.taken(taken)).await;
    }
    Ok(())
}

async fn read(shared: &Shared, bus: &Bus, known: &mut Known) -> Result<(), FleetError> {
    let item = bus.get(LEASE).await?;
    let claim = item.as_ref().and_then(reader::claim);
    let holder = match &claim {
        Some(claim) if claim.host.is_none() || claim.instance == shared.instance => None,
        Some(claim) => Some(Timings::of_millis(claim.interval_ms)),
        // An unreadable lease may belong to a later release, so respect it while it is renewed.
        None => item.as_ref().map(|_| shared.timings),
    };
    let (revision, now) = (item.map_or(0, |item| item.revision), shared.now());
    let Claim { host, taken, .. } = claim.unwrap_or_default();
    let mut election = lock(&shared.election);
    election.lease.saw(revision, holder, now);
    if revision != known.revision {
        election.leader = host.zip(holder.map(|timings| now + timings.silence_timeout()));
    }
    *known = Known { revision, taken: taken.min(revision), next_read: now + shared.timings.0 / 2 };
    Ok(())
}

async fn bid(shared: &Shared, bus: &Bus, known: &mut Known) -> Result<(), FleetError> {
    let sent = shared.now();
    let (expected, taken) = {
        let election = lock(&shared.election);
        let (term, taken) = election.taken;
        let taken = if election.lease.term(sent) == Some(term) { taken } else { known.taken };
        (election.lease.bid(taken != known.taken, sent), taken)
    };
    let Some(expected) = expected else { return Ok(()) };
    let host = shared.config.host.clone();
    let (instance, interval_ms) = (shared.instance.clone(), shared.timings.millis());
    let claim = Claim { host: Some(host.clone()), instance, interval_ms, taken };
    let written = bus.swap(LEASE, expected, Write::Put(wire::encode(&claim))).await;
    let mut election = lock(&shared.election);
    match written {
        Ok(revision) => {
            election.lease.won(revision, sent);
            election.leader = Some((host, sent + shared.timings.silence_timeout()));
            (known.revision, known.taken) = (revision, taken);
            Ok(())
        }
        Err(FleetError::Conflict) => {
            election.lease.lost();
            *known = Known::default();
            Ok(())
        }
        Err(error) => Err(error),
    }
}

/// Releases the lease, so that another host need not wait for it to expire.
pub(super) async fn resign(shared: &Shared, bus: &Bus) {
    let (held, (_, taken)) = {
        let mut election = lock(&shared.election);
        (election.lease.resign(shared.now()), election.taken)
    };
    if let Some(revision) = held {
        lock(&shared.election).leader = None;
        let vacant = wire::encode(&Claim { taken, ..Claim::default() });
        let _ = bus.swap(LEASE, revision, Write::Put(vacant)).await;
    }
}
