//! The state that an alerter's clones share, and the step that runs while the state is locked.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use chrono::{DateTime, Utc};
use rustix::process::{Pid, test_kill_process};

use super::{
    Alert, ChannelError, Delivery, Message, Policy, Route,
    clock::within,
    deliver::Named,
    ledger::{Saving, State, StateStore},
    outbox::{Batch, Claim, Outbox, Timing},
    pipeline::Input,
};
use crate::{Context, ErrorSink, Mute, Mutes};

/// How long to keep the outbox of a channel that is no longer configured.
const ABANDONED: Duration = Duration::from_secs(7 * 86_400);
/// The minimum time between attempts on a failing channel, unless there are new alerts or a full
/// round has ended.
const RETRY: Duration = Duration::from_secs(60);

pub(super) struct Inner {
    pub(super) context: Context,
    pub(super) ledger: StateStore,
    pub(super) mutes: Mutes,
    pub(super) policy: Policy,
    pub(super) host: String,
    pub(super) channels: Vec<Named>,
    pub(super) sink: Option<Arc<dyn ErrorSink>>,
    pub(super) in_fleet: AtomicBool,
    pub(super) tries: AtomicU64,
}

/// What one call to an [`Alerter`](super::Alerter) did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Dispatch {
    /// The alerts that became due, if any did.
    pub message: Option<Message>,
    /// One for each channel that was tried, whether with these alerts or with earlier ones.
    pub deliveries: Vec<Delivery>,
    /// The checks that have [failed once and should be rechecked soon](super::Incidents::suspects).
    pub suspects: Vec<String>,
    /// Why the state could not be saved.
    pub unsaved: Option<String>,
    /// When a [daemon](super::Round::of_daemon) should flush the alerts that are being grouped.
    pub flush_after: Option<Duration>,
    /// Whether the call read the alert state. If not, the three fields above say nothing about it.
    pub(super) has_read_state: bool,
}

impl Dispatch {
    /// Combines the outcome of this call with that of a later one.
    ///
    /// Alerts and deliveries add up. `suspects`, `unsaved` and `flush_after` describe the alert
    /// state, so they come from the later call, unless it did nothing, as with `Dispatch::default()`.
    #[must_use]
    pub fn followed_by(self, later: Self) -> Self {
        let message = match (self.message, later.message) {
            (Some(first), Some(last)) => Some(Message::new(
                last.host(),
                [first.alerts(), last.alerts()].concat(),
                last.timestamp(),
            )),
            (first, last) => first.or(last),
        };
        let deliveries = [self.deliveries, later.deliveries].concat();
        if later.has_read_state {
            return Self { message, deliveries, ..later };
        }
        Self {
            message,
            deliveries,
            suspects: if later.suspects.is_empty() { self.suspects } else { later.suspects },
            unsaved: later.unsaved.or(self.unsaved),
            flush_after: later.flush_after.or(self.flush_after),
            has_read_state: self.has_read_state,
        }
    }
}

/// A message that this process has claimed.
pub(super) struct Job {
    pub(super) to: Named,
    pub(super) claim: Claim,
    pub(super) message: Message,
}

impl Inner {
    pub(super) fn step(
        &self,
        input: &Input,
        mutes: &[Mute],
        state: &mut State,
        saving: Saving,
        now: DateTime<Utc>,
    ) -> (Dispatch, Vec<Job>) {
        let State { pipeline, outboxes, fleet, .. } = state;
        let (routes, is_member) = (self.routes(), self.in_fleet.load(Relaxed));
        let before = pipeline.firing();
        outboxes.migrate(&before);
        let mut local =
            if is_member { Vec::new() } else { fleet.take_back(outboxes, &routes, &before, now) };

        // Without saved state the failure count can never reach two, so alert on the first failure.
        let policy = if saving == Saving::Works { self.policy } else { self.policy.strikes(1) };
        let mut alerts = pipeline.step(input, &policy, mutes, now);
        let round = if let Input::Round(round) = input { Some(round) } else { None };
        if round.is_none_or(|round| round.ttl.is_none()) {
            alerts.iter_mut().for_each(|alert| alert.group_wait = Duration::ZERO);
        }

        let (mut news, mut firing) = (alerts.clone(), pipeline.firing());
        fleet.divert(&mut news, &mut firing, &outboxes.routed_keys(), is_member);
        local.extend(news);
        outboxes.route(&routes, &local, &firing, now);

        let is_eager = !local.is_empty() || round.is_some_and(|round| round.is_whole());
        let (claim, mut jobs) = (self.claim(now), Vec::new());
        for to in &self.channels {
            let outbox = outboxes.of(&to.name);
            let firing = firing_for(outbox, &firing);
            let resend = to.channel.resend().filter(|_| !firing.is_empty());
            let timing = match is_eager || outbox.stopped.is_some() {
                true => Timing { retry: Duration::ZERO, resend: resend.map(|_| Duration::ZERO) },
                false => Timing { retry: RETRY, resend },
            };
            let batch = (!to.is_stopped(outbox)).then(|| outbox.take(claim, timing, is_alive));
            jobs.extend(batch.flatten().map(|batch| Job {
                to: to.clone(),
                claim,
                message: message(&self.host, batch, firing, now),
            }));
        }
        outboxes.0.retain(|name, outbox| {
            self.channels.iter().any(|known| known.name == *name)
                || outbox.tried.is_some_and(|tried| within(tried.min(now), ABANDONED, now))
        });

        let dispatch = Dispatch {
            message: (!alerts.is_empty()).then(|| Message::new(&self.host, alerts, now)),
            suspects: pipeline.incidents.suspects().map(Into::into).collect(),
            flush_after: outboxes.0.values().filter_map(|outbox| outbox.grouping_for(now)).min(),
            has_read_state: true,
            ..Dispatch::default()
        };
        (dispatch, jobs)
    }

    pub(super) fn routes(&self) -> Vec<(&str, &Route)> {
        self.channels.iter().map(|named| (named.name.as_str(), &named.route)).collect()
    }

    pub(super) fn claim(&self, time: DateTime<Utc>) -> Claim {
        Claim { pid: std::process::id(), serial: self.tries.fetch_add(1, Relaxed), time }
    }

    pub(super) fn log(&self, alert: &Alert) {
        let Some(sink) = &self.sink else { return };
        if let Ok(Err(error)) = catch_unwind(AssertUnwindSafe(|| sink.record(alert.log_entry()))) {
            tracing::warn!("an alert could not be logged: {error}");
        }
    }

    /// Saves the outcome of an attempt. Blocks.
    pub(super) fn settle(&self, to: &Named, claim: Claim, error: Option<&ChannelError>) {
        self.ledger.update(&self.context.clock, |state, _, now| {
            state.outboxes.settle(&to.name, claim, error.cloned(), now);
            let is_final = error.is_some_and(|error| error.is_final);
            state.outboxes.of(&to.name).stopped = is_final.then(|| to.channel.fingerprint());
        });
    }
}

impl Named {
    /// Whether the channel had a permanent error, and its settings have not changed since.
    pub(super) fn is_stopped(&self, outbox: &Outbox) -> bool {
        outbox.stopped.as_ref().is_some_and(|refused| *refused == self.channel.fingerprint())
    }
}

/// The open incidents that were routed to this outbox, each with the severity last sent to it.
pub(super) fn firing_for(outbox: &Outbox, firing: &[Alert]) -> Vec<Alert> {
    let known = |alert: &Alert| {
        Some(Alert { severity: *outbox.routed.as_ref()?.0.get(&alert.key())?, ..alert.clone() })
    };
    firing.iter().filter_map(known).collect()
}

pub(super) fn message(host: &str, batch: Batch, firing: Vec<Alert>, now: DateTime<Utc>) -> Message {
    Message::new(host, batch.alerts, now).with_firing(firing).with_dropped(batch.dropped)
}

fn is_alive(pid: u32) -> bool {
    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw);
    pid.is_some_and(|pid| test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}
