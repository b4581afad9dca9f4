//! What the teams of one manager share: the member count, the subscribers and the reactions.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use health_core::support::lock;
use tokio::time::Instant;

use crate::{Event, Events, HealthConfig, TeamEvent, reactions::Reactor, stream::Readers};

pub(crate) struct Hub {
    pub(crate) reactor: Option<Reactor>,
    members: AtomicUsize,
    max_members: usize,
    /// Pauses reported within this time are duplicates, since every team notices the same pause.
    duplicate_pause_window: Duration,
    feed: Mutex<Feed>,
}

#[derive(Default)]
struct Feed {
    readers: Readers<TeamEvent>,
    last_pause: Option<Instant>,
}

impl Hub {
    pub(super) fn new(config: &HealthConfig, reactor: Option<Reactor>) -> Self {
        Self {
            reactor,
            members: AtomicUsize::new(0),
            max_members: config.max_members,
            duplicate_pause_window: config.longest_gap(),
            feed: Mutex::default(),
        }
    }

    pub(super) fn subscribe(&self) -> Events<TeamEvent> {
        lock(&self.feed).readers.add(|_| true)
    }

    /// How many more members may join.
    pub(crate) fn room(&self) -> usize {
        self.max_members.saturating_sub(self.members.load(Ordering::Relaxed))
    }

    /// Notes that a team's size has changed.
    pub(crate) fn recount(&self, before: usize, after: usize) {
        // Atomic addition wraps, so this also works when the team shrinks.
        self.members.fetch_add(after.wrapping_sub(before), Ordering::Relaxed);
    }

    pub(crate) fn forward(&self, team: &Arc<str>, events: &[Event]) {
        let mut feed = lock(&self.feed);
        for event in events {
            if let Event::Paused { .. } = event {
                if feed.last_pause.is_some_and(|last| last.elapsed() < self.duplicate_pause_window)
                {
                    continue;
                }
                feed.last_pause = Some(Instant::now());
            }
            feed.readers.send(&TeamEvent { team: Arc::clone(team), event: event.clone() });
        }
    }
}
