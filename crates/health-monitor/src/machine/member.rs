//! One member's state, and how heartbeats and timeouts change it.

use std::time::Duration;

use super::{LoopDetector, Time};
use crate::{Activity, Beat, HealthConfig, MemberState, Reason, TraceSummary};

/// A member that is unresponsive at this many checks in a row is dead.
const CHECKS_TO_DIE: u8 = 3;

/// The restarts that a member has used.
#[derive(Clone, Debug, Default)]
pub(super) struct Budget {
    pub(super) count: u32,
    pub(super) next_at: Time,
    pub(super) gave_up: bool,
}

/// The latest summary of a member's traces.
#[derive(Clone, Debug)]
pub(super) struct Traced {
    pub(super) summary: TraceSummary,
    /// When its last span came.
    pub(super) seen_at: Time,
    /// The same in real time, for display only.
    pub(super) heard_at: Time,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Member {
    pub(super) state: MemberState,
    pub(super) activity: Activity,
    pub(super) incarnation: Option<u64>,
    pub(super) only_while_working: bool,
    pub(super) interruptible: bool,
    /// When its last heartbeat came, in real time and for display only.
    pub(super) heard_at: Time,
    /// Why it is stuck. Unlike silence, this is not cleared by a plain heartbeat.
    pub(super) stuck: Option<Reason>,
    pub(super) exited: bool,
    /// It was restarted, and has sent no heartbeat since.
    pub(super) restarting: bool,
    /// It died in a mass death, and has not recovered.
    pub(super) in_mass_death: bool,
    /// A supervisor runs its process, and manages its restart budget.
    pub(super) supervised: bool,
    /// That supervisor expects heartbeats, and restarts it if they stop.
    pub(super) silence_is_supervised: bool,
    /// This incarnation has sent a heartbeat. Until then, none is expected of a member that is
    /// supervised or sends traces.
    pub(super) beats_itself: bool,
    pub(super) traced: Option<Box<Traced>>,
    has_new_beat: bool,
    pub(super) budget: Budget,
    /// When its state last changed, or it was restarted.
    pub(super) since: Time,
    pub(super) busy_until: Time,
    beat_at: Time,
    progress_at: Time,
    step_at: Time,
    unresponsive_checks: u8,
    steps: LoopDetector,
}

impl Member {
    pub(super) fn new(now: Time, heard_at: Time) -> Self {
        let fresh = Self { since: now, beat_at: now, progress_at: now, ..Self::default() };
        Self { heard_at, step_at: now, ..fresh }
    }

    pub(super) fn reason(&self) -> Option<Reason> {
        match self.state {
            MemberState::Healthy => None,
            MemberState::Stuck => self.stuck_reason(),
            _ if self.exited => Some(Reason::Exited),
            _ => Some(Reason::Silent),
        }
    }

    fn stuck_reason(&self) -> Option<Reason> {
        self.stuck.or_else(|| self.traced.as_ref()?.summary.stuck)
    }

    /// Its state, assuming that it is neither silent nor exited.
    pub(super) fn state_while_alive(&self) -> MemberState {
        if self.stuck_reason().is_some() { MemberState::Stuck } else { MemberState::Healthy }
    }

    pub(super) fn shown_activity(&self) -> Activity {
        let traced = self.traced.as_ref().filter(|_| !self.beats_itself && !self.exited);
        traced.map_or(self.activity, |it| it.summary.activity)
    }

    /// Its last beat or span, in real time.
    pub(super) fn last_heard(&self) -> Time {
        self.traced.iter().fold(self.heard_at, |at, it| at.max(it.heard_at))
    }

    pub(super) fn exceeded_token_limit(&self) -> Option<u64> {
        self.traced.as_ref()?.summary.tokens.exceeded_limit()
    }

    /// Whether the heartbeat comes from an incarnation that has ended.
    pub(super) fn is_late(&self, beat: &Beat) -> bool {
        let (Some(named), Some(current)) = (beat.incarnation, self.incarnation) else {
            return false;
        };
        named < current || (named == current && self.exited && !self.restarting)
    }

    /// Records a heartbeat, and returns the new state.
    pub(super) fn beat(&mut self, beat: &Beat, now: Time, config: &HealthConfig) -> MemberState {
        let is_new_incarnation = self.restarting || beat.incarnation > self.incarnation;
        if self.traced.is_some() && !self.beats_itself {
            // Progress was tracked through its traces until now, so start the deadline afresh.
            self.reset_progress(now);
        }
        if is_new_incarnation || self.state == MemberState::Dead {
            self.reset_progress(now);
            (self.exited, self.restarting) = (false, false);
        }
        if is_new_incarnation {
            self.activity = Activity::Working;
            self.incarnation = beat.incarnation.or(self.incarnation);
        }
        (self.beat_at, self.unresponsive_checks, self.in_mass_death) = (now, 0, false);
        (self.beats_itself, self.has_new_beat) = (true, true);
        self.only_while_working = beat.only_while_working.unwrap_or(self.only_while_working);
        self.interruptible = beat.interruptible.unwrap_or(self.interruptible);

        let implied = beat.step.map(|_| Activity::Working);
        let activity = beat.activity.or(implied).unwrap_or(self.activity);
        if activity != self.activity {
            self.activity = activity;
            self.reset_progress(now);
        }
        if activity == Activity::Working {
            self.work(beat, now, config);
        }
        if let Some(busy_for) = beat.busy_for {
            self.busy_until = now + busy_for.min(config.max_busy);
        }
        self.state_while_alive()
    }

    /// Starts an incarnation that its supervisor has reported, before its first heartbeat.
    pub(super) fn begin_incarnation(&mut self, now: Time) {
        let Self { state, since, .. } = *self;
        let (budget, fresh) = (self.budget.clone(), Self::new(now, self.heard_at));
        let silence_is_supervised = self.silence_is_supervised;
        let mut traced = self.traced.take();
        if let Some(traced) = &mut traced {
            (traced.summary.activity, traced.summary.stuck) = (Activity::Idle, None);
        }
        *self = Self { state, since, budget, traced, silence_is_supervised, ..fresh };
        self.supervised = true;
    }

    /// Ends the incarnation, as its supervisor has reported. Later heartbeats belong to the next.
    pub(super) fn end_incarnation(&mut self) {
        (self.exited, self.restarting, self.incarnation) = (true, true, None);
        (self.beats_itself, self.has_new_beat, self.interruptible) = (false, false, false);
    }

    pub(super) fn forget_steps(&mut self) {
        (self.steps, self.stuck) = (LoopDetector::default(), None);
    }

    pub(super) fn take_sign_of_life(&mut self, now: Time) -> bool {
        let is_excused = now < self.busy_until || self.has_excused_silence();
        std::mem::take(&mut self.has_new_beat) || (self.beats_itself && is_excused)
    }

    /// Clears the loop detector, and restarts the deadline for progress.
    fn reset_progress(&mut self, now: Time) {
        self.steps = LoopDetector::default();
        self.progress(now);
    }

    fn progress(&mut self, now: Time) {
        (self.stuck, self.progress_at, self.busy_until) = (None, now, now);
    }

    fn work(&mut self, beat: &Beat, now: Time, config: &HealthConfig) {
        let was_looping = self.stuck == Some(Reason::Looping);
        let moved_on = match beat.step {
            Some(step) => {
                let is_new = self.steps.push(step);
                self.step_at = now;
                if self.steps.is_loop(config) {
                    self.stuck = Some(Reason::Looping);
                    return;
                }
                if was_looping { !self.steps.repeats() } else { is_new || beat.progress }
            }
            // Trust a looping member's claim of progress only after it has long stopped reporting
            // steps.
            None if was_looping => beat.progress && now >= self.step_at + config.stuck_threshold,
            None => beat.progress,
        };
        if moved_on {
            self.progress(now);
        }
    }

    fn may_be_silent(&self) -> bool {
        self.has_excused_silence()
            || self.sends_no_beats()
            || (self.supervised && self.silence_is_supervised)
    }

    /// Whether it is known by its supervisor or its traces alone.
    fn sends_no_beats(&self) -> bool {
        !self.beats_itself && (self.supervised || self.traced.is_some())
    }

    fn has_excused_silence(&self) -> bool {
        self.interruptible || (self.only_while_working && self.activity != Activity::Working)
    }

    /// When its silence will count as an interruption by a person.
    fn interrupted_at(&self, config: &HealthConfig) -> Time {
        if !self.interruptible || self.activity != Activity::Working {
            return Time::NEVER;
        }
        self.beat_at.max(self.busy_until) + config.unresponsive_threshold
    }

    /// When its silence will have lasted for `threshold`.
    fn silent_at(&self, threshold: Duration) -> Time {
        if self.may_be_silent() {
            return Time::NEVER;
        }
        self.beat_at.max(self.busy_until) + threshold
    }

    fn stuck_at(&self, config: &HealthConfig) -> Time {
        if self.activity != Activity::Working || self.sends_no_beats() {
            return Time::NEVER;
        }
        // Cap the extension, so that repeated `busy_for` heartbeats cannot hide a stuck member.
        let excused = self.busy_until.min(self.progress_at + config.max_busy);
        let at = self.progress_at.max(excused) + config.stuck_threshold;
        // An interruptible member is stuck only if a heartbeat shows that it was still working
        // then.
        if self.interruptible && self.beat_at < at { Time::NEVER } else { at }
    }

    pub(super) fn forgotten_at(&self, config: &HealthConfig) -> Time {
        match self.state {
            _ if self.supervised => Time::NEVER,
            MemberState::Dead => self.since + config.forget_after,
            _ if self.may_be_silent() => {
                let last = self.traced.iter().fold(self.beat_at, |at, it| at.max(it.seen_at));
                last + config.forget_idle_after
            }
            _ => Time::NEVER,
        }
    }

    pub(super) fn budget_restored_at(&self, config: &HealthConfig) -> Time {
        let used = !self.supervised && (self.budget.count > 0 || self.budget.gave_up);
        let at = self.since + config.restart_reset_after;
        // Only a heartbeat at the end of the period proves that it was healthy throughout.
        let is_proven = self.beat_at >= at || self.may_be_silent();
        if used && is_proven && self.state == MemberState::Healthy { at } else { Time::NEVER }
    }

    pub(super) fn given_up_at(&self, config: &HealthConfig) -> Time {
        let spent = self.budget.count >= config.max_restart_attempts;
        match self.state {
            MemberState::Dead if spent && !self.budget.gave_up => {
                // Give the last restart time to send a heartbeat.
                self.since + if self.restarting { config.stale_threshold } else { Duration::ZERO }
            }
            _ => Time::NEVER,
        }
    }

    /// Evaluates the member at `now`. Without a heartbeat its state only gets worse, unless it was
    /// interrupted.
    pub(super) fn judge(&mut self, now: Time, config: &HealthConfig) -> MemberState {
        match self.state {
            MemberState::Dead => MemberState::Dead,
            _ if now >= self.interrupted_at(config) => {
                self.activity = Activity::Idle;
                self.reset_progress(now);
                MemberState::Healthy
            }
            _ if now >= self.silent_at(config.unresponsive_threshold) => {
                self.unresponsive_checks += 1;
                match self.unresponsive_checks {
                    CHECKS_TO_DIE.. => MemberState::Dead,
                    _ => MemberState::Unresponsive,
                }
            }
            MemberState::Unresponsive => MemberState::Unresponsive,
            _ if now >= self.silent_at(config.stale_threshold) => MemberState::Stale,
            MemberState::Healthy if now >= self.stuck_at(config) => {
                self.stuck = Some(Reason::NoProgress);
                MemberState::Stuck
            }
            state => state,
        }
    }

    /// The member's earliest deadline. Until then, a tick can skip it.
    pub(super) fn due(&self, config: &HealthConfig) -> Time {
        let worse = match self.state {
            MemberState::Healthy => {
                self.silent_at(config.stale_threshold).min(self.stuck_at(config))
            }
            MemberState::Stuck => self.silent_at(config.stale_threshold),
            MemberState::Stale | MemberState::Unresponsive => {
                self.silent_at(config.unresponsive_threshold)
            }
            MemberState::Dead => self.given_up_at(config),
        };
        let changes = match self.state {
            MemberState::Dead => worse,
            _ => worse.min(self.interrupted_at(config)),
        };
        changes.min(self.forgotten_at(config)).min(self.budget_restored_at(config))
    }
}
