//! Delivers events to subscribers. Each has its own queue, so a slow one delays no other.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    task::{Context, Poll},
};

use tokio::sync::mpsc::{self, error::TrySendError};

/// Room for every member of a full monitor to change state twice. Only what is used is allocated.
const BACKLOG: usize = 1 << 18;

/// Events in the order in which they happened. It ends when its source is gone.
#[derive(Debug)]
pub struct Events<T> {
    queue: mpsc::Receiver<T>,
    missed: Arc<AtomicU64>,
}

impl<T> Events<T> {
    /// Waits for the next event. No event is lost if the wait is cancelled.
    pub async fn recv(&mut self) -> Option<T> {
        self.queue.recv().await
    }

    /// The next event, if one is waiting.
    pub fn try_recv(&mut self) -> Option<T> {
        self.queue.try_recv().ok()
    }

    /// How many events were dropped because 262,144 were already waiting.
    pub fn missed(&self) -> u64 {
        self.missed.load(Ordering::Relaxed)
    }

    pub(crate) fn blocking_recv(&mut self) -> Option<T> {
        self.queue.blocking_recv()
    }
}

impl<T> futures_core::Stream for Events<T> {
    type Item = T;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        self.queue.poll_recv(cx)
    }
}

struct Reader<T> {
    queue: mpsc::Sender<T>,
    missed: Arc<AtomicU64>,
    wants: fn(&T) -> bool,
}

pub(crate) struct Readers<T>(Vec<Reader<T>>);

impl<T> Default for Readers<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone> Readers<T> {
    pub(crate) fn add(&mut self, wants: fn(&T) -> bool) -> Events<T> {
        self.0.retain(|reader| !reader.queue.is_closed());
        let (sender, queue) = mpsc::channel(BACKLOG);
        let missed = Arc::default();
        self.0.push(Reader { queue: sender, missed: Arc::clone(&missed), wants });
        Events { queue, missed }
    }

    pub(crate) fn send(&self, event: &T) {
        for reader in self.0.iter().filter(|reader| (reader.wants)(event)) {
            if let Err(TrySendError::Full(_)) = reader.queue.try_send(event.clone())
                && reader.missed.fetch_add(1, Ordering::Relaxed) == 0
            {
                tracing::warn!("a reader of team events has fallen behind, and is missing some");
            }
        }
    }
}
