//! Limits how many probes run at once.
//!
//! Most of a server's start is waiting, so extra probes may start while the machine is idle. The
//! machine can turn busy after that. A probe that was slow under such load is run again without
//! the extra ones, so that they never cause a timeout.

use std::{pin::pin, time::Duration};

use tokio::{
    sync::{Mutex, watch},
    time::{Instant, sleep, timeout},
};

use crate::load;

const GUARANTEED: usize = 8;
/// Their pipes and locks fit in the usual limit of 1,024 open files.
const MOST_WHEN_IDLE: usize = 64;
/// The time for a probe that has just started to show in the machine's load.
const START_GAP: Duration = Duration::from_millis(5);
/// How often a waiting probe looks at the load.
const RECHECK: Duration = Duration::from_millis(20);
/// How often a running probe looks at the load.
const SAMPLE: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(crate) struct Slots {
    /// So many run whatever the load is.
    guaranteed: usize,
    most: usize,
    has_spare_capacity: fn() -> bool,
    /// Held by the probe that is next, so that they start in order.
    queue: Mutex<()>,
    running: watch::Sender<Running>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Running {
    probes: usize,
    /// Those among them that run for the second time.
    retries: usize,
}

struct Slot<'a> {
    slots: &'a Slots,
    is_retry: bool,
}

impl Default for Slots {
    fn default() -> Self {
        Self { most: MOST_WHEN_IDLE, ..Self::fixed(GUARANTEED) }
    }
}

impl Slots {
    /// Exactly so many, whatever the load is.
    pub(crate) fn fixed(count: usize) -> Self {
        let count = count.clamp(1, 256);
        Self {
            guaranteed: count,
            most: count,
            has_spare_capacity: load::has_spare_capacity,
            queue: Mutex::default(),
            running: watch::Sender::default(),
        }
    }

    /// Runs `probe` in a slot. It runs a second time if it `was_slow` while extra probes kept the
    /// machine busy for a tenth of its time or more.
    pub(crate) async fn run<T, F: Future<Output = T>>(
        &self,
        probe: impl Fn() -> F,
        was_slow: impl FnOnce(&T) -> bool,
    ) -> T {
        let slot = self.acquire(false).await;
        let (start, mut overloaded, mut first) = (Instant::now(), Duration::ZERO, pin!(probe()));
        let result = loop {
            match timeout(SAMPLE, &mut first).await {
                Ok(result) => break result,
                Err(_) if self.is_overloaded() => overloaded += SAMPLE,
                Err(_) => {}
            }
        };
        drop(slot);
        if overloaded * 10 <= start.elapsed() || !was_slow(&result) {
            return result;
        }
        let _slot = self.acquire(true).await;
        probe().await
    }

    fn is_overloaded(&self) -> bool {
        self.running.borrow().probes > self.guaranteed && !(self.has_spare_capacity)()
    }

    async fn acquire(&self, is_retry: bool) -> Slot<'_> {
        let _next = self.queue.lock().await;
        let mut changes = self.running.subscribe();
        loop {
            let Running { probes, retries } = *changes.borrow_and_update();
            if probes < self.guaranteed {
                break;
            }
            if probes >= self.most || is_retry || retries > 0 {
                let _ = changes.changed().await;
                continue;
            }
            sleep(START_GAP).await;
            if (self.has_spare_capacity)() {
                break;
            }
            let _ = timeout(RECHECK, changes.changed()).await;
        }
        self.running.send_modify(|running| {
            running.probes += 1;
            running.retries += usize::from(is_retry);
        });
        Slot { slots: self, is_retry }
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.slots.running.send_modify(|running| {
            running.probes -= 1;
            running.retries -= usize::from(self.is_retry);
        });
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures_util::future::join_all;

    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(10);
    const TICK: Duration = Duration::from_millis(10);

    thread_local! {
        /// How many of the simulated servers want one of the two cores.
        static COMPUTING: Cell<u32> = const { Cell::new(0) };
    }

    #[derive(Debug)]
    struct Round {
        seconds: f64,
        timeouts: usize,
        starts: usize,
    }

    /// Returns whether the server started in time.
    async fn server(waits: Duration, mut computes: Duration) -> bool {
        let start = Instant::now();
        sleep(waits.min(TIMEOUT)).await;
        COMPUTING.set(COMPUTING.get() + 1);
        while !computes.is_zero() && start.elapsed() < TIMEOUT {
            sleep(TICK).await;
            computes = computes.saturating_sub(TICK * 2 / COMPUTING.get().max(2));
        }
        COMPUTING.set(COMPUTING.get() - 1);
        start.elapsed() < TIMEOUT
    }

    async fn round(slots: Slots, count: usize, waits: u64, computes: u64) -> Round {
        let slots = Slots { has_spare_capacity: || COMPUTING.get() < 2, ..slots };
        let (start, starts) = (Instant::now(), Cell::new(0));
        let probe = || {
            starts.set(starts.get() + 1);
            server(Duration::from_secs(waits), Duration::from_secs(computes))
        };
        let passes = join_all((0..count).map(|_| slots.run(probe, |passed| !passed))).await;
        let timeouts = passes.into_iter().filter(|passed| !passed).count();
        Round { seconds: start.elapsed().as_secs_f64(), timeouts, starts: starts.get() }
    }

    #[tokio::test(start_paused = true)]
    async fn servers_that_wait_are_probed_side_by_side_unless_a_limit_is_set() {
        let idle = round(Slots::default(), 160, 1, 0).await;
        assert!(idle.seconds < 4.0 && idle.starts == 160, "{idle:?}");
        assert_eq!(round(Slots::fixed(8), 160, 1, 0).await.seconds, 20.0);
    }

    #[tokio::test(start_paused = true)]
    async fn servers_that_compute_do_not_time_out() {
        assert!(round(Slots::fixed(64), 160, 0, 1).await.timeouts > 0);
        let busy = round(Slots::default(), 160, 0, 1).await;
        assert_eq!((busy.timeouts, busy.starts), (0, 160));
    }

    #[tokio::test(start_paused = true)]
    async fn servers_that_wait_and_then_compute_are_probed_again() {
        let late = round(Slots::default(), 160, 1, 1).await;
        assert!(late.timeouts == 0 && late.starts > 160, "{late:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_that_hangs_on_an_idle_machine_is_probed_once() {
        let hung = round(Slots::default(), 20, 3_600, 0).await;
        assert_eq!((hung.timeouts, hung.starts), (20, 20));
    }
}
