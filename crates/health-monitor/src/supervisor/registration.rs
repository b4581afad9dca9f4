//! A supervisor's own record in the [`Registry`], and the messages that it gets there.

use std::fs::File;

use health_core::support::text;

use crate::{
    Registry, Supervision,
    registry::{Message, Record, Slot},
};

pub(super) struct Registration {
    slot: Slot,
    record: Record,
    is_saved: bool,
    _lock: File,
}

impl Registration {
    /// The error says why the member has no record.
    pub(super) fn claim(registry: &Registry, team: &str, member: &str) -> Result<Self, String> {
        let slot = registry.slot(team, member);
        let unwritable = |error| format!("cannot write {}: {error}", slot.path().display());
        let lock = slot.lock().map_err(unwritable)?.ok_or("another `run` has the same name")?;
        let record =
            Record { team: team.into(), member_id: member.into(), run: Supervision::default() };
        Ok(Self { slot, record, is_saved: false, _lock: lock })
    }

    pub(super) fn update(&mut self, change: impl FnOnce(&mut Supervision)) {
        let before = self.record.run.clone();
        change(&mut self.record.run);
        if self.record.run != before {
            let saved = self.slot.write(&self.record);
            self.is_saved = saved.inspect_err(|error| tracing::warn!("{error}")).is_ok();
        }
    }

    /// Whether the file has the latest record.
    pub(super) fn is_saved(&self) -> bool {
        self.is_saved
    }

    /// The most urgent message that waits, with its text.
    pub(super) fn receive(&self) -> Option<(Message, String)> {
        let take = |message| Some((message, text::one_line(&self.slot.take(message)?)));
        Message::ALL.into_iter().find_map(take)
    }

    /// Drops the messages that were meant for an earlier run of the child.
    pub(super) fn discard_messages(&self) {
        Message::ALL.into_iter().for_each(|message| drop(self.slot.take(message)));
    }

    /// Removes the record of a member that has exited normally.
    pub(super) fn leave(self) {
        if let Err(error) = self.slot.clear() {
            tracing::warn!("cannot remove {}: {error}", self.slot.path().display());
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if !self.slot.path().exists() {
            let _ = self.slot.clear();
        } else if self.is_saved && self.record.run.phase.is_over() {
            let _ = self.slot.remove_lock();
        }
    }
}
