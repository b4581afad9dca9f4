//! The leader's task: maintains the alert ledger and sends the fleet's alerts.

use std::sync::Arc;

use health_core::support::lock;

use super::{
    electing::resign,
    shared::{Shared, Step},
};
use crate::{
    FleetError,
    bus::{Bus, Write},
    findings,
    names::LEDGER,
    rules::ledger::{Ledger, LedgerSettings},
    wire::{self, Unreadable},
};

/// The ledger, with its revision in the bucket and the leadership term in which it was read.
struct OpenLedger {
    term: u64,
    revision: u64,
    ledger: Ledger,
}

pub(super) async fn lead(shared: Arc<Shared>) {
    let repeat = shared.alerter.repeat_after();
    let settings = LedgerSettings::new(shared.timings, repeat, shared.engine.context());
    let mut open_ledger: Option<OpenLedger> = None;
    loop {
        shared.sleep_tick().await;
        let term = lock(&shared.election).lease.term(shared.now());
        let (Some(term), Some(bus)) = (term, shared.bus()) else { continue };
        let work = async {
            let mut open = match open_ledger.take().filter(|open_ledger| open_ledger.term == term) {
                Some(open_ledger) => open_ledger,
                None => OpenLedger::open(&bus, term).await?,
            };
            open.work(&shared, &bus, &settings).await.map(|()| open)
        };
        // Reload the ledger after any failure, since a write may have succeeded without a reply.
        match work.await {
            Ok(open) => {
                open_ledger = Some(open);
                shared.note_alerting(Step::Saving, None);
            }
            Err(FleetError::Conflict | FleetError::NoAnswer | FleetError::Unreachable(_)) => {}
            Err(error) => {
                let problem = findings::warning("The fleet's alerts cannot be saved", &error);
                shared.note_alerting(Step::Saving, Some(problem));
                resign(&shared, &bus).await;
            }
        }
    }
}

impl OpenLedger {
    /// Reads the ledger and writes it back. The new revision makes any earlier leader's write fail.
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
        let mut open_ledger = Self { term, revision, ledger: Ledger::default() };
        open_ledger.save(bus, ledger).await?;
        Ok(open_ledger)
    }

    async fn save(&mut self, bus: &Bus, mut ledger: Ledger) -> Result<(), FleetError> {
        // To make room, drop the alerts that are queued only for a broken channel.
        let mut bytes = wire::encode(&ledger);
        while bytes.len() > bus.room() && ledger.outboxes().drop_one_delivered() {
            bytes = wire::encode(&ledger);
        }
        self.revision = bus.swap(LEDGER, self.revision, Write::Put(bytes)).await?;
        self.ledger = ledger;
        // A higher revision can only come from a bucket that has since been deleted.
        if self.ledger.taken > self.revision {
            self.ledger.taken = 0;
        }
        Ok(())
    }

    async fn work(
        &mut self,
        shared: &Shared,
        bus: &Bus,
        settings: &LedgerSettings,
    ) -> Result<(), FleetError> {
        let mut next = self.ledger.clone();
        let time = {
            let (roster, now) = (lock(&shared.roster), shared.now());
            if !roster.is_receiving(now) {
                return Ok(());
            }
            let routes = shared.alerter.ready_routes();
            next.take_over(&routes, roster.server_time(now));
            next.step(&roster, settings, &routes, bus.room(), roster.server_time(now));
            roster.server_time(now)
        };
        if next != self.ledger {
            self.save(bus, next).await?;
        }
        let still_leads = {
            let mut election = lock(&shared.election);
            election.taken = (self.term, self.ledger.taken);
            election.lease.term(shared.now()) == Some(self.term)
        };
        if !still_leads {
            return Ok(());
        }

        let mut next = self.ledger.clone();
        let (sender, firing) = (format!("fleet {}", shared.config.name), self.ledger.firing());
        let deliveries = shared
            .alerter
            .send_from(next.outboxes(), &sender, &firing, shared.timings.0, time)
            .await;
        shared.note_deliveries(&deliveries);
        if next != self.ledger {
            self.save(bus, next).await?;
        }
        // Step down, since another host's channels may work.
        if !deliveries.is_empty() && self.ledger.outboxes().has_undelivered() {
            resign(shared, bus).await;
        }
        Ok(())
    }
}
