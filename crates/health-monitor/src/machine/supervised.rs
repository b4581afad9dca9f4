//! Combines a supervisor's record of a member with that member's heartbeats.

use std::{sync::Arc, time::Duration};

use super::Liveness;
use crate::{Activity, MemberState, MonitorError, Phase, Supervision};

impl Liveness {
    /// Applies a supervisor's record of a child that started `age` ago. Returns whether it changed.
    pub(crate) fn follow(
        &mut self,
        id: &str,
        run: &Supervision,
        age: Duration,
        now: Duration,
    ) -> Result<bool, MonitorError> {
        if self.supervised.get(id) == Some(run) {
            return Ok(false);
        }
        self.advance(now);
        let was_known = self.members.contains_key(id);
        let index = self.find_or_add(id)?;
        let before = self.supervised.insert(id.into(), run.clone());
        let (own, start) = (self.time.own, self.time.real - age);
        let member = &mut self.members[index];
        (member.supervised, member.silence_is_supervised) = (true, run.expects_beats);
        member.budget.count = run.restarts_spent;

        let is_same_run = before.as_ref().is_some_and(|it| it.started == run.started);
        let state = match run.phase {
            Phase::Running if is_same_run => member.state,
            Phase::Running => {
                // The child's first heartbeat may have arrived before its record.
                member.beats_itself = was_known && member.heard_at > start;
                if !member.beats_itself {
                    member.begin_incarnation(own);
                    member.heard_at = start;
                } else if before.is_some() {
                    member.forget_steps();
                }
                member.state_while_alive()
            }
            phase => {
                member.end_incarnation();
                member.activity = Activity::Idle;
                if !was_known {
                    member.heard_at = start;
                }
                if !was_known && phase.is_over() && age > self.config.mass_death_window {
                    // Mark it dead without an event, or old records read together would count as a
                    // mass death.
                    member.state = MemberState::Dead;
                }
                // A child that will be restarted is only stale, or one outage would count as a mass
                // death.
                if phase.is_over() { MemberState::Dead } else { MemberState::Stale }
            }
        };
        self.settle(index, state);
        Ok(true)
    }

    pub(crate) fn supervision(&self, id: &str) -> Option<&Supervision> {
        self.supervised.get(id)
    }

    pub(crate) fn supervised(&self) -> impl Iterator<Item = &Arc<str>> {
        self.supervised.keys()
    }

    /// Whether the member has sent a heartbeat since the last call, or is allowed to be silent.
    pub(crate) fn take_sign_of_life(&mut self, id: &str) -> bool {
        let now = self.time.own;
        self.members.get_mut(id).is_some_and(|member| member.take_sign_of_life(now))
    }

    /// Stops treating a member as supervised.
    pub(crate) fn end_supervision(&mut self, id: &str) {
        self.supervised.remove(id);
        if let Some((index, _, member)) = self.members.get_full_mut(id) {
            member.supervised = false;
            self.due[index] = member.due(&self.config);
        }
    }
}
