//! The state machine of one team. It reads no clock and does no I/O.

mod loops;
mod mass;
mod member;
mod restarts;
mod saving;
mod supervised;
mod timeline;
mod traced;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use indexmap::IndexMap;

pub use self::loops::LoopDetector;
use self::{
    mass::MassDeaths,
    member::{Budget, Member},
    timeline::Timeline,
};
pub(crate) use self::{restarts::Permit, timeline::Time};
use crate::{
    Beat, BeatReply, Event, HealthConfig, MemberHealth, MemberState, MonitorError, Reason,
    StateChange, StateCounts, Supervision, validate_id,
};

/// The rules of liveness for one team, as a function of calls and their times.
///
/// Each `now` is a reading of the caller's clock, from any fixed start. Collect what happened with
/// [`take_events`](Self::take_events).
///
/// ```
/// use std::time::Duration;
/// use health_monitor::{Beat, HealthConfig, Liveness, MemberState};
///
/// let mut team = Liveness::new(HealthConfig::default());
/// team.beat("coder", Beat::new(), Duration::ZERO).unwrap();
/// for second in (15..=330).step_by(15) {
///     team.tick(Duration::from_secs(second));
/// }
/// assert_eq!(team.state("coder"), Some(MemberState::Dead));
/// ```
#[derive(Clone, Debug)]
pub struct Liveness {
    config: HealthConfig,
    time: Timeline,
    members: IndexMap<Arc<str>, Member>,
    /// Each member's next deadline. It is kept apart, so that a tick scans little memory.
    due: Vec<Time>,
    /// The records of the members that have a supervisor.
    supervised: BTreeMap<Arc<str>, Supervision>,
    mass: MassDeaths,
    events: Vec<Event>,
    /// The last member to stop failing did so by being removed, and not by recovering.
    lost_failing_member: bool,
}

impl Liveness {
    /// A team with no members.
    pub fn new(config: HealthConfig) -> Self {
        Self {
            config,
            time: Timeline::default(),
            members: IndexMap::new(),
            due: Vec::new(),
            supervised: BTreeMap::new(),
            mass: MassDeaths::default(),
            events: Vec::new(),
            lost_failing_member: false,
        }
    }

    /// Its settings.
    pub fn config(&self) -> &HealthConfig {
        &self.config
    }

    /// Adds a member, which must beat from now on. One that is known already is left as it is.
    pub fn register(&mut self, id: &str, now: Duration) -> Result<(), MonitorError> {
        self.advance(now);
        self.find_or_add(id).map(drop)
    }

    /// Removes a member that has exited normally. Returns whether it was known.
    pub fn unregister(&mut self, id: &str) -> bool {
        self.members.get_index_of(id).map(|index| self.remove(index)).is_some()
    }

    /// Records a heartbeat, and registers its member if it is new.
    pub fn beat(&mut self, id: &str, beat: Beat, now: Duration) -> Result<BeatReply, MonitorError> {
        self.advance(now);
        let index = self.find_or_add(id)?;
        let member = &mut self.members[index];
        let ignored = member.is_late(&beat);
        if !ignored {
            member.heard_at = self.time.real;
            let state = member.beat(&beat, self.time.own, &self.config);
            self.settle(index, state);
        }
        let member = &self.members[index];
        Ok(BeatReply { state: member.state, reason: member.reason(), ignored })
    }

    /// Notes that a member's process has failed, which makes it dead at once.
    pub fn record_exit(&mut self, id: &str, now: Duration) -> Result<(), MonitorError> {
        self.advance(now);
        let index = self.find(id)?;
        let member = &mut self.members[index];
        (member.exited, member.restarting) = (true, false);
        self.settle(index, MemberState::Dead);
        Ok(())
    }

    /// The regular check: call it every `check_interval`. From the first tick on, a long gap
    /// between calls is taken for a pause of the monitor.
    pub fn tick(&mut self, now: Duration) {
        self.check_once(now);
        self.time.ticking = true;
    }

    /// Evaluates every member once. Unlike [`tick`](Self::tick), it does not expect regular calls.
    pub fn check_once(&mut self, now: Duration) {
        self.advance(now);
        if !self.time.may_judge() {
            return;
        }
        let now = self.time.own;
        let mut others_are_dying = false;
        let mut index = 0;
        while let Some(skipped) = self.due[index..].iter().position(|due| *due <= now) {
            index += skipped;
            let member = &mut self.members[index];
            if now >= member.forgotten_at(&self.config) {
                self.remove(index);
                continue;
            }
            let state = member.judge(now, &self.config);
            if state == MemberState::Healthy && now >= member.budget_restored_at(&self.config) {
                member.budget = Budget::default();
            }
            others_are_dying |= state == MemberState::Unresponsive;
            self.settle(index, state);
            index += 1;
        }
        if let Some(member_ids) = self.mass.take_report(others_are_dying, now, &self.config) {
            self.events.push(Event::MassDeath { member_ids });
        }
    }

    /// Suspends all deadlines until [`resume`](Self::resume). Call it when heartbeats cannot
    /// arrive, as when a connection is lost.
    pub fn pause(&mut self, now: Duration) {
        self.advance(now);
        self.time.paused_since.get_or_insert(self.time.real);
    }

    /// Ends a [`pause`](Self::pause), reports it, and gives members a grace period.
    pub fn resume(&mut self, now: Duration) {
        self.advance(now);
        if let Some(since) = self.time.paused_since.take() {
            self.note_pause(self.time.real.since(since));
        }
    }

    /// Whether it is between [`pause`](Self::pause) and [`resume`](Self::resume).
    pub fn is_paused(&self) -> bool {
        self.time.paused_since.is_some()
    }

    /// What has happened since the last call, oldest first.
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// The number of members.
    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// Whether there are no members.
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// A member's state.
    pub fn state(&self, id: &str) -> Option<MemberState> {
        self.members.get(id).map(|member| member.state)
    }

    /// How many members are in each state.
    pub fn counts(&self) -> StateCounts {
        self.members.values().map(|member| member.state).collect()
    }

    /// One member.
    pub fn get_health(&self, id: &str, now: Duration) -> Option<MemberHealth> {
        self.members.get_key_value(id).map(|(id, member)| self.view(id, member, now))
    }

    /// All members, in no order.
    pub fn members(&self, now: Duration) -> impl Iterator<Item = MemberHealth> {
        self.members.iter().map(move |(id, member)| self.view(id, member, now))
    }

    /// The members that are not healthy, in no order.
    pub fn get_unhealthy(&self, now: Duration) -> impl Iterator<Item = MemberHealth> {
        let failing = self.members.iter().filter(|(_, m)| m.state != MemberState::Healthy);
        failing.map(move |(id, member)| self.view(id, member, now))
    }

    pub(crate) fn own_time(&self) -> Time {
        self.time.own
    }

    pub(crate) fn lost_failing_member(&self) -> bool {
        self.lost_failing_member
    }

    pub(crate) fn may_judge(&self) -> bool {
        self.time.may_judge()
    }

    pub(crate) fn is_starved(&self) -> bool {
        self.time.is_starved()
    }

    pub(crate) fn reason(&self, id: &str) -> Option<Reason> {
        self.members.get(id)?.reason()
    }

    /// The members that died in a mass death, and have not recovered.
    pub(crate) fn mass_death_members(&self) -> impl Iterator<Item = &Arc<str>> {
        self.members.iter().filter(|(_, member)| member.in_mass_death).map(|(id, _)| id)
    }

    pub(crate) fn has_fallen(&self, id: &str) -> bool {
        self.members.get(id).is_some_and(|member| member.in_mass_death)
    }

    /// Stops expecting regular ticks, so that a long gap is not taken for a pause.
    pub(crate) fn stop_ticking(&mut self, now: Duration) {
        self.advance(now);
        self.time.ticking = false;
    }

    /// Reports a pause that only the wall clock shows, unless it was just reported.
    pub(crate) fn note_pause(&mut self, length: Duration) {
        if self.time.start_grace(&self.config) {
            self.events.push(Event::Paused { seconds: length.as_secs_f64() });
        }
    }

    pub(crate) fn advance(&mut self, now: Duration) {
        if let Some(length) = self.time.advance(now, &self.config) {
            self.note_pause(length);
        }
    }

    fn view(&self, id: &Arc<str>, member: &Member, now: Duration) -> MemberHealth {
        let silence = self.time.real_at(now).since(member.last_heard());
        let run = self.supervised.get(id);
        MemberHealth {
            member_id: Arc::clone(id),
            state: member.state,
            activity: member.shown_activity(),
            reason: member.reason(),
            restart_count: run.map_or(member.budget.count, |run| run.restart_count),
            incarnation: member.incarnation,
            only_while_working: member.only_while_working,
            seconds_since_beat: silence.as_millis() as f64 / 1e3,
            run: run.cloned().map(Box::new),
            reactions: Vec::new(),
            tokens: member.traced.as_ref().map(|it| it.summary.tokens),
        }
    }

    fn find(&self, id: &str) -> Result<usize, MonitorError> {
        self.members.get_index_of(id).ok_or_else(|| MonitorError::unknown_member(id))
    }

    fn find_or_add(&mut self, id: &str) -> Result<usize, MonitorError> {
        match self.members.get_index_of(id) {
            Some(index) => Ok(index),
            None => self.add(id.into(), Member::new(self.time.own, self.time.real)),
        }
    }

    fn add(&mut self, id: Arc<str>, member: Member) -> Result<usize, MonitorError> {
        validate_id(&id)?;
        if self.members.len() >= self.config.max_members {
            return Err(MonitorError::TooManyMembers(self.config.max_members));
        }
        self.due.push(member.due(&self.config));
        self.events.push(Event::Joined { member_id: Arc::clone(&id) });
        Ok(self.members.insert_full(id, member).0)
    }

    fn remove(&mut self, index: usize) {
        if let Some((member_id, member)) = self.members.swap_remove_index(index) {
            self.lost_failing_member |= member.state != MemberState::Healthy;
            self.due.swap_remove(index);
            self.supervised.remove(&member_id);
            self.events.push(Event::Left { member_id });
        }
    }

    /// Sets a member's state, and emits its events. Every change of state goes through here.
    fn settle(&mut self, index: usize, to: MemberState) {
        let now = self.time.own;
        let Some((id, member)) = self.members.get_index_mut(index) else { return };
        let from = std::mem::replace(&mut member.state, to);
        let mut fallen = Vec::new();
        if from != to {
            member.since = now;
            self.lost_failing_member = false;
            let (member_id, reason) = (Arc::clone(id), member.reason());
            self.events.push(Event::Changed(StateChange { member_id, from, to, reason }));
            if to == MemberState::Dead {
                fallen = self.mass.count(id, now, &self.config);
            }
        }
        if now >= member.given_up_at(&self.config) {
            member.budget.gave_up = true;
            self.events.push(Event::GaveUp { member_id: Arc::clone(id) });
        }
        self.due[index] = member.due(&self.config);
        for id in fallen {
            if let Some(member) = self.members.get_mut(&id) {
                member.in_mass_death = member.state == MemberState::Dead;
            }
        }
    }
}
