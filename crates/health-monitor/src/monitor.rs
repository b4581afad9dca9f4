//! Adds a lock, clocks, a timer and subscribers to one team's state machine.

use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use chrono::{DateTime, Utc};
use health_core::{Clock, SystemClock, support::lock};
use tokio::{
    runtime::Handle,
    task::{JoinHandle, JoinSet},
    time::{Instant, MissedTickBehavior},
};

use crate::{
    Activity, Beat, BeatReply, Event, Events, HealthConfig, Liveness, MemberHealth, MonitorError,
    Phase, Snapshot, StateCounts, Supervision, TeamHealth, TraceSummary,
    hub::Hub,
    reactions::{History, Incidents},
    stream::Readers,
    validate_id,
};

/// Watches one team. Clones are cheap, share the team, and work from any thread.
///
/// Members are judged by [`start`](Self::start)'s timer, or when the host calls
/// [`tick`](Self::tick). It is also a [`Check`](health_core::Check), with the id `team:<name>`.
#[derive(Clone)]
pub struct HealthMonitor(Arc<Shared>);

struct Shared {
    name: Arc<str>,
    clock: Arc<dyn Clock>,
    epoch: Instant,
    state: Mutex<State>,
}

pub(crate) struct State {
    pub(crate) machine: Liveness,
    readers: Readers<Event>,
    /// Both clocks at the last tick.
    last_tick: Option<(Duration, DateTime<Utc>)>,
    timer: Option<JoinHandle<()>>,
    /// The manager that this team belongs to.
    hub: Option<Arc<Hub>>,
    pub(crate) incidents: Incidents,
    pub(crate) history: History,
    handlers: JoinSet<()>,
}

impl HealthMonitor {
    /// A monitor for the team `default`, on the system's clock.
    pub fn new(config: HealthConfig) -> Self {
        Self::assemble("default", config, Arc::new(SystemClock), None)
    }

    /// A monitor for the team `name`. Deadlines follow tokio's monotonic clock; `clock` serves to
    /// notice a sleep during which that one stood still.
    pub fn named(
        name: &str,
        config: HealthConfig,
        clock: impl Clock + 'static,
    ) -> Result<Self, MonitorError> {
        validate_id(name)?;
        Ok(Self::assemble(name, config, Arc::new(clock), None))
    }

    pub(crate) fn assemble(
        name: &str,
        config: HealthConfig,
        clock: Arc<dyn Clock>,
        hub: Option<Arc<Hub>>,
    ) -> Self {
        let state = Mutex::new(State {
            machine: Liveness::new(config),
            readers: Readers::default(),
            last_tick: None,
            timer: None,
            hub,
            incidents: Incidents::default(),
            history: History::default(),
            handlers: JoinSet::new(),
        });
        Self(Arc::new(Shared { name: name.into(), clock, epoch: Instant::now(), state }))
    }

    /// The team's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Adds a member, which must beat from now on. One that is known already is left as it is.
    ///
    /// To add one that beats only while working, [`beat`](Self::beat) for it.
    pub fn register(&self, id: &str) -> Result<(), MonitorError> {
        self.change(|state, now| state.admit(id).and_then(|()| state.machine.register(id, now)))
    }

    /// Removes a member that has exited normally. Returns whether it was known.
    pub fn unregister(&self, id: &str) -> bool {
        self.change(|state, _| state.machine.unregister(id))
    }

    /// Records a heartbeat, and registers its member if it is new.
    pub fn beat(&self, id: &str, beat: Beat) -> Result<BeatReply, MonitorError> {
        self.change(|state, now| state.admit(id).and_then(|()| state.machine.beat(id, beat, now)))
    }

    /// Records a plain heartbeat.
    pub fn record_heartbeat(&self, id: &str) -> Result<BeatReply, MonitorError> {
        self.beat(id, Beat::new())
    }

    /// Records a heartbeat with progress.
    pub fn record_progress(&self, id: &str) -> Result<BeatReply, MonitorError> {
        self.beat(id, Beat::new().progress())
    }

    /// Notes that a member's process has failed, which makes it dead at once.
    pub fn record_exit(&self, id: &str) -> Result<(), MonitorError> {
        self.change(|state, now| state.machine.record_exit(id, now))
    }

    /// Whether a member may be restarted now. See [`Liveness::can_restart`].
    pub fn can_restart(&self, id: &str) -> bool {
        self.change(|state, now| state.machine.can_restart(id, now))
    }

    /// Counts a restart, and returns the count. The member's next heartbeat starts a new
    /// incarnation.
    pub fn record_restart(&self, id: &str) -> Result<u32, MonitorError> {
        self.change(|state, now| state.machine.record_restart(id, now))
    }

    /// One member.
    pub fn get_health(&self, id: &str) -> Option<MemberHealth> {
        self.view(|machine, now| Vec::from_iter(machine.get_health(id, now))).pop()
    }

    /// The members that are not healthy, in the order of their ids.
    pub fn get_unhealthy(&self) -> Vec<MemberHealth> {
        self.view(|machine, now| machine.get_unhealthy(now).collect())
    }

    /// The team with all its members.
    pub fn team(&self) -> TeamHealth {
        let members = self.view(|machine, now| machine.members(now).collect());
        TeamHealth { team: Arc::clone(&self.0.name), members }
    }

    /// How many members are in each state.
    pub fn counts(&self) -> StateCounts {
        self.read(|machine, _| machine.counts())
    }

    /// Every event from now on.
    pub fn subscribe(&self) -> Events<Event> {
        self.subscribe_to(|_| true)
    }

    /// Evaluates every member now, and returns the resulting events.
    pub fn check_once(&self) -> Vec<Event> {
        self.judge(Liveness::check_once)
    }

    /// The regular check, for a host with its own scheduler: call it every `check_interval`.
    /// Unlike [`check_once`](Self::check_once), it makes a long gap count as a pause.
    pub fn tick(&self) -> Vec<Event> {
        self.judge(Liveness::tick)
    }

    /// Starts a task that ticks every `check_interval`, unless one runs.
    pub fn start(&self) -> Result<(), MonitorError> {
        let runtime = Handle::try_current().map_err(|_| MonitorError::NoRuntime)?;
        let mut state = self.state();
        if state.timer.as_ref().is_none_or(JoinHandle::is_finished) {
            let (monitor, period) = (self.downgrade(), state.machine.config().check_interval);
            state.timer = Some(runtime.spawn(async move {
                let mut timer = tokio::time::interval(period);
                timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
                loop {
                    timer.tick().await;
                    let Some(monitor) = monitor() else { return };
                    monitor.tick();
                }
            }));
        }
        Ok(())
    }

    /// Ends that task, and waits until it is gone. Dropping the last clone ends it too.
    pub async fn stop(&self) {
        let timer = self.state().timer.take();
        if let Some(timer) = timer {
            timer.abort();
            let _ = timer.await;
        }
        self.change(|state, now| {
            state.last_tick = None;
            state.machine.stop_ticking(now);
        });
    }

    /// Suspends all deadlines until [`resume`](Self::resume), for when heartbeats cannot arrive.
    pub fn pause(&self) {
        self.change(|state, now| state.machine.pause(now));
    }

    /// Ends a [`pause`](Self::pause), reports it, and gives members a grace period.
    pub fn resume(&self) {
        self.change(|state, now| state.machine.resume(now));
    }

    /// The members and their restart budgets, for a later [`restore`](Self::restore).
    pub fn snapshot(&self) -> Snapshot {
        Snapshot { saved_at: Some(self.0.clock.now()), ..self.read(Liveness::snapshot) }
    }

    /// Restores saved members, with fresh deadlines. See [`Liveness::restore`].
    pub fn restore(&self, mut snapshot: Snapshot) -> usize {
        snapshot.age(self.0.clock.now());
        self.change(|state, now| {
            snapshot.members.truncate(state.hub.as_deref().map_or(usize::MAX, Hub::room));
            state.machine.restore(snapshot, now)
        })
    }

    /// Leaves the manager, and closes all subscriptions. Returns the handlers that still run.
    pub(crate) fn retire(&self) -> JoinSet<()> {
        let mut state = self.state();
        if let Some(hub) = state.hub.take() {
            hub.recount(state.machine.len(), 0);
        }
        state.readers = Readers::default();
        std::mem::take(&mut state.handlers)
    }

    pub(crate) fn subscribe_to(&self, wants: fn(&Event) -> bool) -> Events<Event> {
        self.state().readers.add(wants)
    }

    /// A weak handle, which does not keep the monitor alive.
    pub(crate) fn downgrade(&self) -> impl Fn() -> Option<Self> + Send + use<> {
        let weak = Arc::downgrade(&self.0);
        move || weak.upgrade().map(Self)
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&Liveness, Duration) -> T) -> T {
        read(&self.state().machine, self.0.epoch.elapsed())
    }

    /// Applies a supervisor's record. Returns whether it changed.
    pub(crate) fn follow(&self, id: &str, run: &Supervision) -> Result<bool, MonitorError> {
        let mut state = self.state();
        state.admit(id)?;
        let (before, now) = (state.machine.len(), self.0.epoch.elapsed());
        let is_news = state.machine.follow(id, run, self.age(run.started), now)?;
        if let Some(mut summary) = run.traces.clone().filter(|_| is_news) {
            // The traces of a process end with it.
            summary.stuck = summary.stuck.filter(|_| run.phase == Phase::Running);
            state.machine.report_traces(id, &summary, self.age(summary.last_seen), now)?;
        }
        // Evaluate all rules, since those for supervised members may have just begun to apply.
        state.publish(&self.0, before, is_news);
        Ok(is_news)
    }

    pub(crate) fn report_traces(
        &self,
        id: &str,
        summary: &TraceSummary,
    ) -> Result<(), MonitorError> {
        self.change(|state, now| {
            state.admit(id)?;
            let mut summary = summary.clone();
            // The open traces of a process that its supervisor has replaced will never end.
            if state.machine.supervision(id).is_some_and(|run| run.started > summary.last_seen) {
                (summary.activity, summary.stuck) = (Activity::Idle, None);
            }
            state.machine.report_traces(id, &summary, self.age(summary.last_seen), now)
        })
    }

    fn age(&self, then: DateTime<Utc>) -> Duration {
        (self.0.clock.now() - then).to_std().unwrap_or_default()
    }

    /// These members with their reactions, in the order of their ids.
    fn view(
        &self,
        pick: impl FnOnce(&Liveness, Duration) -> Vec<MemberHealth>,
    ) -> Vec<MemberHealth> {
        let state = self.state();
        let mut members = pick(&state.machine, self.0.epoch.elapsed());
        members.iter_mut().for_each(|it| it.reactions = state.history.of(&it.member_id));
        drop(state);
        members.sort_unstable_by(|a, b| a.member_id.cmp(&b.member_id));
        members
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0.state)
    }

    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut State, Duration) -> T) -> T {
        let mut state = self.state();
        let before = state.machine.len();
        // Read under the lock, or a later call could bring an earlier time.
        let result = change(&mut state, self.0.epoch.elapsed());
        state.publish(&self.0, before, false);
        result
    }

    fn judge(&self, check: fn(&mut Liveness, Duration)) -> Vec<Event> {
        let mut state = self.state();
        let (before, now) = (state.machine.len(), self.0.epoch.elapsed());
        state.compare_clocks(now, self.0.clock.now());
        check(&mut state.machine, now);
        state.publish(&self.0, before, true)
    }
}

impl State {
    fn admit(&self, id: &str) -> Result<(), MonitorError> {
        match &self.hub {
            Some(hub) if hub.room() == 0 && self.machine.state(id).is_none() => {
                Err(MonitorError::TooManyMembers(self.machine.config().max_members))
            }
            _ => Ok(()),
        }
    }

    /// Detects a suspend from the wall clock, on systems whose monotonic clock stops during one.
    fn compare_clocks(&mut self, now: Duration, wall: DateTime<Utc>) {
        let Some((then, wall_then)) = self.last_tick.replace((now, wall)) else { return };
        let jump = match (wall - wall_then).to_std() {
            Ok(passed) => passed.saturating_sub(now.saturating_sub(then)),
            Err(_) => (wall_then - wall).to_std().unwrap_or_default() + now.saturating_sub(then),
        };
        let config = self.machine.config();
        if jump > config.longest_gap() - config.check_interval && !self.machine.is_paused() {
            self.machine.advance(now);
            self.machine.note_pause(jump);
        }
    }

    /// Publishes the state machine's events. The lock is held, which keeps them in order.
    fn publish(&mut self, of: &Shared, members_before: usize, is_check: bool) -> Vec<Event> {
        let (team, events) = (&of.name, self.machine.take_events());
        if events.is_empty() && !is_check {
            return events;
        }
        events.iter().for_each(|event| self.readers.send(event));
        if let Some(hub) = &self.hub {
            hub.recount(members_before, self.machine.len());
            hub.forward(team, &events);
            if let Some(reactor) = &hub.reactor {
                let (machine, rules) = (&mut self.machine, &reactor.rules);
                let due = self.incidents.step(team, machine, rules, &events, is_check);
                for event in &events {
                    if let Event::Left { member_id } = event {
                        self.history.forget(member_id);
                    }
                }
                due.iter().for_each(|reaction| self.history.note(reaction, of.clock.now()));
                hub.forward(team, (!due.is_empty()).then_some(Event::Reacted {}).as_slice());
                reactor.carry_out(due, &mut self.handlers);
            }
        }
        events
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.timer.iter().for_each(JoinHandle::abort);
    }
}

impl fmt::Debug for HealthMonitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HealthMonitor").field("name", &self.0.name).finish_non_exhaustive()
    }
}
