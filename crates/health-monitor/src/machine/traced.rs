//! Combines the summary of a member's traces with that member's heartbeats.

use std::{sync::Arc, time::Duration};

use super::{Liveness, member::Traced};
use crate::{Event, MemberState, MonitorError, TraceSummary};

impl Liveness {
    /// Takes in the verdict on a member's traces, whose last span came `age` ago.
    pub(crate) fn report_traces(
        &mut self,
        id: &str,
        summary: &TraceSummary,
        age: Duration,
        now: Duration,
    ) -> Result<(), MonitorError> {
        self.advance(now);
        let is_new = !self.members.contains_key(id);
        let index = self.find_or_add(id)?;
        let (own, real) = (self.time.own, self.time.real);
        let Some((id, member)) = self.members.get_index_mut(index) else { return Ok(()) };
        let (limit_before, reason_before) = (member.exceeded_token_limit(), member.reason());
        if is_new {
            member.heard_at = real - age;
        }
        let traced = Traced { summary: summary.clone(), seen_at: own - age, heard_at: real - age };
        member.traced = Some(Box::new(traced));
        let state = match member.state {
            MemberState::Healthy | MemberState::Stuck => member.state_while_alive(),
            MemberState::Stale | MemberState::Unresponsive | MemberState::Dead => member.state,
        };
        let has_new_reason = state == member.state && reason_before != member.reason();
        if has_new_reason || limit_before != member.exceeded_token_limit() {
            self.events.push(Event::TracesChanged { member_id: Arc::clone(id) });
        }
        self.settle(index, state);
        Ok(())
    }

    /// The members that send traces, with the last verdict on each.
    pub(crate) fn traced(&self) -> impl Iterator<Item = (&Arc<str>, &TraceSummary)> {
        self.members.iter().filter_map(|(id, member)| Some((id, &member.traced.as_ref()?.summary)))
    }

    /// Whether it is stuck by its traces alone.
    pub(crate) fn is_stuck_by_traces(&self, id: &str) -> bool {
        self.members.get(id).is_some_and(|it| it.state == MemberState::Stuck && it.stuck.is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Activity, Beat, HealthConfig, Reason};

    fn report(team: &mut Liveness, stuck: Option<Reason>, second: u64) {
        let summary = TraceSummary { stuck, ..TraceSummary::default() };
        team.report_traces("coder", &summary, Duration::ZERO, Duration::from_secs(second)).unwrap();
    }

    fn tick(team: &mut Liveness, seconds: std::ops::RangeInclusive<u64>) -> Option<MemberState> {
        seconds.step_by(15).for_each(|second| team.tick(Duration::from_secs(second)));
        team.state("coder")
    }

    #[test]
    fn a_member_that_sends_only_traces_is_never_dead_and_is_forgotten_after_a_day() {
        let mut before = Liveness::new(HealthConfig::default());
        report(&mut before, None, 0);
        let mut team = Liveness::new(HealthConfig::default());
        team.restore(before.snapshot(Duration::ZERO), Duration::ZERO);
        assert_eq!(tick(&mut team, 0..=86_385), Some(MemberState::Healthy));
        assert_eq!(tick(&mut team, 86_400..=86_400), None);
    }

    #[test]
    fn beats_do_not_hide_a_stuck_trace_and_traces_do_not_hide_lost_beats() {
        let mut team = Liveness::new(HealthConfig::default());
        report(&mut team, Some(Reason::Looping), 0);
        let reply = team.beat("coder", Beat::new().activity(Activity::Idle), Duration::ZERO);
        assert_eq!(reply.unwrap().reason, Some(Reason::Looping));
        report(&mut team, None, 0);
        assert_eq!(tick(&mut team, 0..=90), Some(MemberState::Stale));
        report(&mut team, None, 90);
        assert_eq!(tick(&mut team, 90..=330), Some(MemberState::Dead));
    }
}
