//! What the teams of one manager share: the count of members, the readers and the reactions.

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
    /// Every team notices a pause within this time of the first.
    pause_echo: Duration,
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
            pause_echo: config.longest_gap(),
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
        // The sum wraps too, so this also subtracts.
        self.members.fetch_add(after.wrapping_sub(before), Ordering::Relaxed);
    }

    pub(crate) fn forward(&self, team: &Arc<str>, events: &[Event]) {
        let mut feed = lock(&self.feed);
        for event in events {
            if let Event::Paused { .. } = event {
                if feed.last_pause.is_some_and(|last| last.elapsed() < self.pause_echo) {
                    continue;
                }
                feed.last_pause = Some(Instant::now());
            }
            feed.readers.send(&TeamEvent { team: Arc::clone(team), event: event.clone() });
        }
    }
}
