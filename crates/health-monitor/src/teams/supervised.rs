//! Brings the members of a [`Registry`] into their teams.

use std::collections::HashSet;

use super::TeamManager;
use crate::{
    MemberState, Registry,
    registry::{Message, Record, Slot},
};

impl TeamManager {
    /// Applies the supervisors' records, and forwards members' heartbeats to them. Returns whether
    /// any record has changed. It blocks; call it about once a second.
    #[doc(hidden)]
    pub fn follow(&self, registry: &Registry) -> bool {
        let Ok(slots) = registry.slots() else { return false };
        let mut has_changed = false;
        for slot in &slots {
            if let Ok(Some(record)) = slot.read() {
                has_changed |= self.follow_one(registry, slot, &record);
            }
        }

        let present: HashSet<_> = slots.iter().map(Slot::path).collect();
        for monitor in self.monitors() {
            let team = monitor.name();
            let ids: Vec<_> = monitor.read(|machine, _| machine.supervised().cloned().collect());
            for id in ids.iter().filter(|id| !present.contains(registry.slot(team, id).path())) {
                has_changed |= self.unregister(team, id).is_ok();
            }
        }
        has_changed
    }

    fn follow_one(&self, registry: &Registry, slot: &Slot, record: &Record) -> bool {
        let Record { team, member_id: id, run } = record;
        let followed =
            self.with_team(team, |team| Ok((team.monitor.follow(id, run)?, team.monitor.clone())));
        let Ok((is_news, monitor)) = followed else { return false };

        let has_beaten = monitor.change(|state, _| state.machine.take_sign_of_life(id));
        if run.expects_beats && has_beaten && !run.phase.is_over() {
            let sent = slot.send(Message::Beat, "");
            sent.unwrap_or_else(|error| tracing::warn!("a heartbeat was not forwarded: {error}"));
        }
        // Somebody has started it without a supervisor.
        let runs_again = run.phase.is_over()
            && monitor.read(|machine, _| machine.state(id)) == Some(MemberState::Healthy)
            && registry.remove(team, id).is_ok();
        if runs_again {
            monitor.change(|state, _| state.machine.end_supervision(id));
        }
        is_news || runs_again
    }
}
