//! Limits on the expensive work that clients can request.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use health_core::support::lock;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout},
};

use crate::refusal::Refusal;

const RUN_BURST: u32 = 10;
const RUN_PERIOD: Duration = Duration::from_secs(2);
const MAX_SOCKETS: usize = 128;
/// Each long read takes a thread and some memory. Others wait their turn.
const READS_AT_ONCE: usize = 3;
/// Each takes a thread, and the memory of its unpacked body.
const EXPORTS_AT_ONCE: usize = 2;
/// Reading more bodies than can soon be decoded only fills memory, so the others wait unread.
const BODIES_AT_ONCE: usize = 6;
/// After this a body is read out of turn, so that slow senders cannot hold up the others.
const BODY_WAIT: Duration = Duration::from_millis(500);
/// The most bytes in the bodies of all the exports that are arriving or waiting.
const EXPORT_BYTES: usize = 64 << 20;

pub(crate) struct Quotas {
    /// The rate limiter's state: when the forced runs so far would have ended at the steady rate.
    next_run_slot: Mutex<Instant>,
    sockets: Arc<Semaphore>,
    reads: Arc<Semaphore>,
    writes: Arc<Semaphore>,
    exports: Arc<Semaphore>,
    export_bodies: Arc<Semaphore>,
    export_bytes: Arc<Semaphore>,
}

impl Default for Quotas {
    fn default() -> Self {
        Self {
            next_run_slot: Mutex::new(Instant::now()),
            sockets: Arc::new(Semaphore::new(MAX_SOCKETS)),
            reads: Arc::new(Semaphore::new(READS_AT_ONCE)),
            writes: Arc::new(Semaphore::new(1)),
            exports: Arc::new(Semaphore::new(EXPORTS_AT_ONCE)),
            export_bodies: Arc::new(Semaphore::new(BODIES_AT_ONCE)),
            export_bytes: Arc::new(Semaphore::new(EXPORT_BYTES)),
        }
    }
}

impl Quotas {
    pub(crate) fn forced_run(&self) -> Result<(), Refusal> {
        let (mut paid_until, now) = (lock(&self.next_run_slot), Instant::now());
        let next = now.max(*paid_until) + RUN_PERIOD;
        if next > now + RUN_PERIOD * RUN_BURST {
            return Err(Refusal::too_many(format!(
                "checks can be forced {RUN_BURST} times in a row, and then once in {RUN_PERIOD:?}"
            )));
        }
        *paid_until = next;
        Ok(())
    }

    pub(crate) fn socket(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        let full =
            |_| Refusal::too_many(format!("the limit of {MAX_SOCKETS} WebSockets is reached"));
        Arc::clone(&self.sockets).try_acquire_owned().map_err(full)
    }

    pub(crate) fn open_sockets(&self) -> usize {
        MAX_SOCKETS - self.sockets.available_permits()
    }

    /// Runs a blocking or large read on a separate thread.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        with_permit(&self.reads, work).await
    }

    /// The same for a write, which does not wait behind reads.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        with_permit(&self.writes, work).await
    }

    /// The same for decoding and taking in an OTLP export.
    pub(crate) async fn export<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        with_permit(&self.exports, work).await
    }

    /// Waits for a turn to read an export's body. `None` means to read it without one.
    pub(crate) async fn export_turn(&self) -> Option<OwnedSemaphorePermit> {
        timeout(BODY_WAIT, Arc::clone(&self.export_bodies).acquire_owned()).await.ok()?.ok()
    }

    /// Reserves memory for a part of an export's body.
    pub(crate) fn export_room(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Refusal> {
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
        Arc::clone(&self.export_bytes).try_acquire_many_owned(bytes).map_err(|_| {
            Refusal::unavailable(format!("{} MiB of exports are under way", EXPORT_BYTES >> 20))
        })
    }
}

async fn with_permit<T: Send + 'static>(
    turns: &Arc<Semaphore>,
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    let turn = Arc::clone(turns).acquire_owned().await.map_err(Refusal::internal)?;
    // The work keeps its permit even if the client disconnects.
    let done = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    done.await.map_err(Refusal::internal)?
}
