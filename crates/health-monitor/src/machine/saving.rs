//! Turns members into a [`Snapshot`] and back.

use std::{sync::Arc, time::Duration};

use super::{Budget, Liveness, Member, member::Traced};
use crate::{MemberState, Reason, Snapshot, snapshot::SavedMember};

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

impl Liveness {
    /// The members and their restart budgets, for a later [`restore`](Self::restore).
    pub fn snapshot(&self, now: Duration) -> Snapshot {
        let (own, real) = (self.time.own, self.time.real_at(now));
        let members = self.members.iter().map(|(id, member)| SavedMember {
            member_id: Arc::clone(id),
            state: member.state,
            activity: member.activity,
            incarnation: member.incarnation,
            only_while_working: member.only_while_working,
            interruptible: member.interruptible,
            stuck: member.stuck,
            exited: member.exited,
            restarting: member.restarting,
            restart_count: member.budget.count,
            gave_up: member.budget.gave_up,
            backoff_left_ms: millis(member.budget.next_at.since(own)),
            busy_left_ms: millis(member.busy_until.since(own)),
            run: self.supervised.get(id).cloned().map(Box::new),
            beats_itself: (member.supervised || member.traced.is_some()) && member.beats_itself,
            traces: member.traced.as_ref().map(|it| Box::new(it.summary.clone())),
            in_state_ms: millis(own.since(member.since)),
            silent_ms: millis(real.since(member.last_heard())),
        });
        Snapshot { saved_at: None, members: members.collect() }
    }

    /// Restores members in their saved states, with fresh deadlines, and returns how many. It skips
    /// those that are known already, or over a limit.
    pub fn restore(&mut self, snapshot: Snapshot, now: Duration) -> usize {
        self.advance(now);
        let (own, real, before) = (self.time.own, self.time.real, self.len());
        let ms = Duration::from_millis;
        for saved in snapshot.members {
            if self.members.contains_key(&saved.member_id) {
                continue;
            }
            let mut member = Member::new(own, real - ms(saved.silent_ms));
            member.state = saved.state;
            member.activity = saved.activity;
            member.incarnation = saved.incarnation;
            member.only_while_working = saved.only_while_working;
            member.interruptible = saved.interruptible;
            let heard_at = member.heard_at;
            member.traced = (saved.traces)
                .map(|summary| Box::new(Traced { summary: *summary, seen_at: own, heard_at }));
            member.stuck = saved.stuck;
            if saved.state == MemberState::Stuck && member.reason().is_none() {
                member.stuck = Some(Reason::NoProgress);
            }
            member.exited = saved.exited;
            member.restarting = saved.restarting;
            member.since = own - ms(saved.in_state_ms);
            member.busy_until = own + ms(saved.busy_left_ms).min(self.config.max_busy);
            member.budget = Budget {
                count: saved.restart_count,
                next_at: own + ms(saved.backoff_left_ms).min(self.config.max_backoff),
                gave_up: saved.gave_up,
            };
            member.supervised = saved.run.is_some();
            member.silence_is_supervised = saved.run.as_ref().is_some_and(|it| it.expects_beats);
            member.beats_itself = saved.beats_itself;
            if self.add(Arc::clone(&saved.member_id), member).is_ok() {
                self.supervised.extend(saved.run.map(|run| (saved.member_id, *run)));
            }
        }
        self.len() - before
    }
}
