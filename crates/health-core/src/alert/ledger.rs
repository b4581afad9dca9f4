//! Stores the alert state on disk, or in memory while the disk cannot be written.

use std::{path::Path, sync::Mutex, time::Duration};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{forward::FleetQueue, outboxes::Outboxes, pipeline::Pipeline};
use crate::{
    Clock, StateError,
    support::{lock, state::StateFile},
};

/// How long to wait for another process's lock before continuing without it.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct State {
    #[serde(flatten)]
    pub(super) pipeline: Pipeline,
    pub(super) outboxes: Outboxes,
    #[serde(default)]
    pub(super) fleet: FleetQueue,
    pub(super) rebuilt: Option<Rebuilt>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Rebuilt {
    pub(super) time: DateTime<Utc>,
    pub(super) cause: String,
}

/// Whether the state can be saved for the next run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Saving {
    Works,
    Fails,
}

pub(super) struct StateStore {
    file: StateFile<State>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    state: State,
    /// The error from the last save, if it failed. `state` is then newer than the file.
    unsaved: Option<String>,
}

impl StateStore {
    pub(super) fn in_dir(state_dir: &Path) -> Self {
        let file = StateFile::new(state_dir.join("alerts.json"), 1).synced();
        Self { file, memory: Mutex::default() }
    }

    pub(super) fn path(&self) -> &Path {
        self.file.path()
    }

    /// Why the last change could not be saved.
    pub(super) fn unsaved(&self) -> Option<String> {
        lock(&self.memory).unsaved.clone()
    }

    pub(super) fn read(&self) -> Result<Option<State>, StateError> {
        self.load(&lock(&self.memory))
    }

    fn load(&self, memory: &Memory) -> Result<Option<State>, StateError> {
        if memory.unsaved.is_some() { Ok(Some(memory.state.clone())) } else { self.file.load() }
    }

    /// Loads the state, applies `change` and saves it. If saving fails, `change` runs again on the
    /// original state with [`Saving::Fails`], and the outcome is kept in memory.
    pub(super) fn update<T>(
        &self,
        clock: &dyn Clock,
        mut change: impl FnMut(&mut State, Saving, DateTime<Utc>) -> T,
    ) -> T {
        let mut memory = lock(&self.memory);
        let _lock = self.file.lock(LOCK_TIMEOUT);
        let now = clock.now();
        let (before, dirty) = match self.load(&memory) {
            Ok(Some(state)) => (state, memory.unsaved.is_some()),
            // If the file was deleted, restore it from memory so that open alerts still get closed.
            Ok(None) => (memory.state.clone(), memory.state != State::default()),
            Err(error) => {
                let rebuilt = Some(Rebuilt { time: now, cause: error.to_string() });
                (State { rebuilt, ..memory.state.clone() }, true)
            }
        };
        memory.state = before.clone();
        let value = change(&mut memory.state, Saving::Works, now);
        if !dirty && memory.state == before {
            return value;
        }
        memory.unsaved = self.file.save(&memory.state).err().map(|error| error.to_string());
        if memory.unsaved.is_none() {
            return value;
        }
        memory.state = before;
        change(&mut memory.state, Saving::Fails, now)
    }
}

#[cfg(test)]
#[test]
fn what_a_release_stored_opens_whole() {
    for sample in ["v1/state/alerts.json", "v1-projects/state/alerts.json"] {
        health_testkit::assert_opens_whole(sample, |path| {
            StateStore::in_dir(path.parent().unwrap()).file.load().unwrap()
        });
    }
}
