//! Copies the local error log to the fleet's stream. The cursor moves only past what the server
//! has acknowledged, so an outage or a crash repeats entries and loses none.

use std::{path::Path, sync::Arc, time::Duration};

use futures_util::{StreamExt, TryStreamExt, stream};
use health_core::{ErrorSeverity, NewError, Outcome, support::state::StateFile};
use health_store::{Batch, Cursor, ErrorStore, Query};
use tokio::task::spawn_blocking;

use super::{
    shared::{Shared, not_saved},
    stream_keeper::StreamKeeper,
};
use crate::{
    bus::{Bus, Stream},
    findings::{self, FleetCheck},
    shipment,
};

const BATCH: usize = 256;
const IN_FLIGHT: usize = 32;
const GAP: &str = "The error log was rotated faster than it could be shipped, \
                   so the fleet lacks some of this host's entries";

struct Shipper {
    shared: Arc<Shared>,
    errors: ErrorStore,
    file: StateFile<Cursor>,
    cursor: Cursor,
    stream: StreamKeeper,
    unsaved: Option<Outcome>,
    gap_at: Option<Duration>,
}

fn cursor_file(state_dir: &Path, fleet: &str) -> StateFile<Cursor> {
    StateFile::new(state_dir.join(format!("fleet-{fleet}-errors.json")), 1).synced()
}

pub(super) async fn run(shared: Arc<Shared>, errors: ErrorStore) {
    let file = cursor_file(&shared.state_dir, &shared.config.name);
    // Without a cursor the whole log is shipped again, and readers drop the repeats.
    let saved = file.load().inspect_err(|error| tracing::warn!("{error}; starting afresh"));
    let cursor = saved.ok().flatten().unwrap_or_default();
    let stream = StreamKeeper::new(Stream::Errors);
    let mut shipper = Shipper {
        shared: Arc::clone(&shared),
        errors,
        file,
        cursor,
        stream,
        unsaved: None,
        gap_at: None,
    };
    let mut last_ok_at = Duration::ZERO;
    loop {
        let shipped = match shared.bus() {
            Some(bus) => shipper.ship(&bus).await,
            // `fleet_connection` already reports this.
            None => Ok(false),
        };
        let now = shared.now();
        match &shipped {
            Ok(_) => {
                last_ok_at = now;
                let problem = shipper.unsaved.clone().or_else(|| shipper.stream.problem(&shared));
                shared.set_outcome(FleetCheck::Errors, problem, "Errors are shipped");
            }
            Err(problem) if now >= last_ok_at + shared.timings.silence_timeout() => {
                shared.set_outcome(FleetCheck::Errors, Some(Outcome::clone(problem)), "");
            }
            Err(_) => {}
        }
        let gap =
            shipper.gap_at.filter(|&at| now < at + shared.timings.group_interval()).map(|_| {
                Outcome::warning(GAP).fix("Find what floods the log: agent-health errors --group")
            });
        shared.set_outcome(
            FleetCheck::Gap,
            gap.map(Outcome::confirmed),
            "No entry has been missed lately",
        );
        if !matches!(shipped, Ok(true)) {
            shared.sleep_tick().await;
        }
    }
}

impl Shipper {
    /// Ships one batch. Returns whether more is waiting.
    async fn ship(&mut self, bus: &Bus) -> Result<bool, Box<Outcome>> {
        let not_shipped = |error| findings::warning("Errors are not shipped", &error);
        self.stream.prepare(&self.shared, bus).await.map_err(not_shipped)?;
        let Some(Batch { entries, cursor, gap, more, .. }) = self.read().await? else {
            return Ok(false);
        };
        let sends = stream::iter(entries).map(|entry| async move {
            let id = shipment::message_id(&bus.config.host, &entry);
            bus.ship(&id, shipment::encode(entry, bus.room())).await.map(drop)
        });
        let sent = sends.buffered(IN_FLIGHT).try_collect::<()>().await;
        sent.inspect_err(|_| self.stream.recheck_soon()).map_err(not_shipped)?;

        if gap {
            self.gap_at = Some(self.shared.now());
            // Log the gap too. That entry is shipped, so a search of the fleet shows where it
            // happened.
            let mark = NewError::new(GAP).source("agent-health.fleet");
            let _ = self.errors.record(mark.severity(ErrorSeverity::Warning));
        }
        if cursor != self.cursor || self.unsaved.is_some() {
            self.cursor = cursor.clone();
            let file = self.file.clone();
            let saved = spawn_blocking(move || file.save(&cursor)).await;
            self.unsaved = saved.ok().and_then(Result::err).as_ref().map(not_saved);
        }
        Ok(more)
    }

    /// `None` when the runtime is shutting down.
    async fn read(&self) -> Result<Option<Batch>, Box<Outcome>> {
        let (errors, cursor) = (self.errors.clone(), self.cursor.clone());
        let read = spawn_blocking(move || errors.read_after(&cursor, &Query::new().limit(BATCH)));
        read.await.ok().transpose().map_err(|error| {
            let outcome = Outcome::warning(format!("Errors are not shipped: {error}"));
            Box::new(outcome.fix("Make the error log a file that this user can read"))
        })
    }
}

#[cfg(test)]
#[test]
fn what_a_release_stored_opens_whole() {
    let dir = health_testkit::stored_sample("v1/state");
    health_testkit::assert_opens_whole("v1/state/fleet-default-errors.json", |_| {
        cursor_file(&dir, "default").load().unwrap()
    });
}
