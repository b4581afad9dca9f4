//! How much costly work clients may ask for.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use health_core::support::lock;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::Instant,
};

use crate::refusal::Refusal;

const RUN_BURST: u32 = 10;
const RUN_PERIOD: Duration = Duration::from_secs(2);
const MAX_SOCKETS: usize = 128;
/// Each long read takes a thread and some memory. Others wait their turn.
const READS_AT_ONCE: usize = 3;

pub(crate) struct Quotas {
    /// When the forced runs so far would be over, had they come at the steady rate.
    runs_paid_until: Mutex<Instant>,
    sockets: Arc<Semaphore>,
    reads: Arc<Semaphore>,
    writes: Arc<Semaphore>,
}

impl Default for Quotas {
    fn default() -> Self {
        Self {
            runs_paid_until: Mutex::new(Instant::now()),
            sockets: Arc::new(Semaphore::new(MAX_SOCKETS)),
            reads: Arc::new(Semaphore::new(READS_AT_ONCE)),
            writes: Arc::new(Semaphore::new(1)),
        }
    }
}

impl Quotas {
    pub(crate) fn forced_run(&self) -> Result<(), Refusal> {
        let (mut paid_until, now) = (lock(&self.runs_paid_until), Instant::now());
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

    /// Does a read that blocks, or grows with the data, away from the threads that answer.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        in_turn(&self.reads, work).await
    }

    /// The same for a write, which does not wait behind reads.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        in_turn(&self.writes, work).await
    }
}

async fn in_turn<T: Send + 'static>(
    turns: &Arc<Semaphore>,
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    let turn = Arc::clone(turns).acquire_owned().await.map_err(Refusal::internal)?;
    // The work keeps the turn even if its client hangs up.
    let done = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    done.await.map_err(Refusal::internal)?
}
