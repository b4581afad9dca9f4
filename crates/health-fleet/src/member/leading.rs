//! Stands for election, and as the leader keeps the ledger and sends the fleet's alerts.

use std::{sync::Arc, time::Duration};

use health_core::support::lock;

use super::{
    sending::{self, Sender},
    shared::Shared,
};
use crate::{
    FleetError,
    bus::{Bus, Write},
    config::Pace,
    findings,
    names::{LEASE, LEDGER},
    reader,
    rules::{
        lease::Claim,
        ledger::{Ledger, Terms},
    },
    wire::{self, Unreadable},
};

/// Reads the lease and bids for it. It is a loop of its own, so that a slow channel costs no term.
pub(super) async fn keep_lease(shared: Arc<Shared>) {
    let mut known = Known::default();
    loop {
        shared.rest().await;
        let Some(bus) = shared.bus() else { continue };
        if let Err(error) = tend(&shared, &bus, &mut known).await {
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

async fn tend(shared: &Arc<Shared>, bus: &Bus, known: &mut Known) -> Result<(), FleetError> {
    // A host that could not send or cannot hear would swallow the others' alerts.
    let is_fit =
        sending::channels(shared).next().is_some() && lock(&shared.roster).is_hearing(shared.now());
    let is_waiting = lock(&shared.handover).awaits_leader();
    let is_due = is_waiting || (shared.config.observe && shared.now() >= known.next_read);
    if is_due && !(is_fit && lock(&shared.office).lease.is_ours()) {
        read(shared, bus, known).await?;
    }
    if is_fit {
        bid(shared, bus, known).await?;
    }
    // Only what has just been read or written: an older figure may be from another bucket.
    if is_waiting && !lock(&shared.name).clashes(shared.now()) {
        let taken = known.taken;
        shared.hand_over(move |handover| handover.taken(taken)).await;
    }
    Ok(())
}

async fn read(shared: &Shared, bus: &Bus, known: &mut Known) -> Result<(), FleetError> {
    let item = bus.get(LEASE).await?;
    let claim = item.as_ref().and_then(reader::claim);
    let holder = match &claim {
        Some(claim) if claim.host.is_none() || claim.instance == shared.instance => None,
        Some(claim) => Some(Pace::of_millis(claim.interval_ms)),
        // Whoever keeps writing what we cannot read may be a later release.
        None => item.as_ref().map(|_| shared.pace),
    };
    let (revision, now) = (item.map_or(0, |item| item.revision), shared.now());
    let Claim { host, taken, .. } = claim.unwrap_or_default();
    let mut office = lock(&shared.office);
    office.lease.saw(revision, holder, now);
    if revision != known.revision {
        office.leader = host.zip(holder.map(|pace| now + pace.silence()));
    }
    *known = Known { revision, taken: taken.min(revision), next_read: now + shared.pace.0 / 2 };
    Ok(())
}

async fn bid(shared: &Shared, bus: &Bus, known: &mut Known) -> Result<(), FleetError> {
    let sent = shared.now();
    let (expected, taken) = {
        let office = lock(&shared.office);
        let (term, taken) = office.taken;
        let taken = if office.lease.term(sent) == Some(term) { taken } else { known.taken };
        (office.lease.bid(taken != known.taken, sent), taken)
    };
    let Some(expected) = expected else { return Ok(()) };
    let host = shared.config.host.clone();
    let (instance, interval_ms) = (shared.instance.clone(), shared.pace.millis());
    let claim = Claim { host: Some(host.clone()), instance, interval_ms, taken };
    let written = bus.swap(LEASE, expected, Write::Put(wire::encode(&claim))).await;
    let mut office = lock(&shared.office);
    match written {
        Ok(revision) => {
            office.lease.won(revision, sent);
            office.leader = Some((host, sent + shared.pace.silence()));
            (known.revision, known.taken) = (revision, taken);
            Ok(())
        }
        Err(FleetError::Conflict) => {
            office.lease.lost();
            *known = Known::default();
            Ok(())
        }
        Err(error) => Err(error),
    }
}

/// Gives up the lease, so that another host need not wait for it to become void.
pub(super) async fn resign(shared: &Shared, bus: &Bus) {
    let (held, (_, taken)) = {
        let mut office = lock(&shared.office);
        (office.lease.resign(shared.now()), office.taken)
    };
    if let Some(revision) = held {
        lock(&shared.office).leader = None;
        let vacant = wire::encode(&Claim { taken, ..Claim::default() });
        let _ = bus.swap(LEASE, revision, Write::Put(vacant)).await;
    }
}

/// The ledger as it is in the bucket.
struct Book {
    term: u64,
    revision: u64,
    ledger: Ledger,
}

pub(super) async fn lead(shared: Arc<Shared>) {
    let repeat = shared.alerter.policy().repeat_after();
    let terms = Terms::new(shared.pace, repeat, shared.engine.context());
    let mut sender = Sender::new(format!("fleet {}", shared.config.name));
    let mut book: Option<Book> = None;
    loop {
        shared.rest().await;
        let term = lock(&shared.office).lease.term(shared.now());
        let (Some(term), Some(bus)) = (term, shared.bus()) else { continue };
        let work = async {
            let mut open = match book.take().filter(|book| book.term == term) {
                Some(book) => book,
                None => Book::open(&bus, term).await?,
            };
            open.work(&shared, &bus, &terms, &mut sender).await.map(|()| open)
        };
        // After any failure the ledger is read again, since a write may have landed unanswered.
        match work.await {
            Ok(open) => book = Some(open),
            Err(FleetError::Conflict | FleetError::NoAnswer | FleetError::Unreachable(_)) => {}
            Err(error) => {
                let trouble = findings::warning("The fleet's alerts cannot be saved", &error);
                shared.note_alerting(Some(trouble));
                resign(&shared, &bus).await;
            }
        }
    }
}

impl Book {
    /// Reads the ledger and writes it back, after which no write of an earlier leader can succeed.
    async fn open(bus: &Bus, term: u64) -> Result<Self, FleetError> {
        let item = bus.get(LEDGER).await?;
        let ledger = match item.as_ref().map(|item| Ledger::decode(&item.payload, &bus.redactor)) {
            Some(Ok(ledger)) => ledger,
            Some(Err(Unreadable::UnknownVersion)) => return Err(FleetError::LaterRelease),
            Some(Err(Unreadable::Damaged)) => {
                tracing::warn!("the fleet's record of alerts is damaged; open ones will repeat");
                Ledger::default()
            }
            None => Ledger::default(),
        };
        let revision = item.map_or(0, |item| item.revision);
        let mut book = Self { term, revision, ledger: Ledger::default() };
        book.save(bus, ledger).await?;
        Ok(book)
    }

    async fn save(&mut self, bus: &Bus, mut ledger: Ledger) -> Result<(), FleetError> {
        // What one dead channel has missed must not crowd out what nobody has heard.
        let mut bytes = wire::encode(&ledger);
        while bytes.len() > bus.room() && ledger.outbox.shed() {
            bytes = wire::encode(&ledger);
        }
        self.revision = bus.swap(LEDGER, self.revision, Write::Put(bytes)).await?;
        self.ledger = ledger;
        // A greater figure is from an earlier bucket.
        if self.ledger.taken > self.revision {
            self.ledger.taken = 0;
        }
        Ok(())
    }

    async fn work(
        &mut self,
        shared: &Shared,
        bus: &Bus,
        terms: &Terms,
        sender: &mut Sender,
    ) -> Result<(), FleetError> {
        let mut next = self.ledger.clone();
        let time = {
            let (roster, now) = (lock(&shared.roster), shared.now());
            if !roster.is_hearing(now) {
                return Ok(());
            }
            next.step(&roster, terms, bus.room(), roster.server_time(now));
            roster.server_time(now)
        };
        if next != self.ledger {
            self.save(bus, next).await?;
        }
        let still_leads = {
            let mut office = lock(&shared.office);
            office.taken = (self.term, self.ledger.taken);
            office.lease.term(shared.now()) == Some(self.term)
        };
        if !still_leads {
            return Ok(());
        }

        let mut next = self.ledger.clone();
        let attempts = sender.send(shared, &mut next.outbox, &self.ledger.firing(), time).await;
        sending::note(shared, &attempts);
        if next != self.ledger {
            self.save(bus, next).await?;
        }
        // Another host's channel may work.
        if !attempts.is_empty() && self.ledger.outbox.has_untold() {
            resign(shared, bus).await;
        }
        Ok(())
    }
}
