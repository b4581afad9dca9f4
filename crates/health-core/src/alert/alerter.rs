//! The shell around the rule: it logs what is due, saves it, and only then sends it.

use std::{
    collections::HashSet,
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use chrono::{DateTime, Utc};
use rustix::process::{Pid, test_kill_process};
use serde::Serialize;
use tokio::task::{JoinSet, spawn_blocking};

use super::{
    Alert, AlerterBuilder, Channel, ChannelError, Message, Policy, Round, attempt,
    findings::{self, Findings},
    ledger::{Ledger, Saving, State},
    outbox::{Claim, Outbox},
    within,
};
use crate::{CheckInfo, CheckSource, Context, Environment, ErrorSink, Outcome, Severity};

/// How long the outbox of a channel is kept after the last process that knew it has tried it.
const ABANDONED: Duration = Duration::from_secs(7 * 86_400);

/// Turns results into delivered alerts. Clones share one alerter.
///
/// Delivery is at least once: an alert is saved before it is sent, and stays saved until the
/// channel has taken it. Processes that share a state folder send each alert once between them.
/// Nothing here fails its caller; what goes wrong is in the [`Dispatch`] and the
/// [`checks`](Self::checks).
#[derive(Clone)]
pub struct Alerter(pub(super) Arc<Inner>);

pub(super) struct Inner {
    pub(super) context: Context,
    pub(super) ledger: Ledger,
    pub(super) policy: Policy,
    pub(super) host: String,
    pub(super) channels: Vec<Named>,
    pub(super) sink: Option<Arc<dyn ErrorSink>>,
    pub(super) log_only: AtomicBool,
    pub(super) tries: AtomicU64,
}

#[derive(Clone)]
pub(super) struct Named {
    pub(super) name: String,
    pub(super) channel: Arc<dyn Channel>,
}

/// What one call to an [`Alerter`] did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Dispatch {
    /// The alerts that became due, if any did.
    pub message: Option<Message>,
    /// One for each channel that was tried, whether with these alerts or with earlier ones.
    pub deliveries: Vec<Delivery>,
    /// The checks that are [worth a quick second try](super::Incidents::suspects).
    pub suspects: Vec<String>,
    /// Why the state could not be saved.
    pub unsaved: Option<String>,
}

/// One try of one channel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Delivery {
    /// The channel's name.
    pub channel: String,
    /// Why it failed; `None` if it delivered.
    pub error: Option<ChannelError>,
}

enum Input {
    Round(Round),
    OneOff(Box<Alert>),
    Nothing,
}

struct Job {
    to: Named,
    claim: Claim,
    message: Message,
}

impl Alerter {
    /// Starts building an alerter that keeps `alerts.json` in `state_dir`.
    pub fn builder(env: Environment, state_dir: impl AsRef<Path>) -> AlerterBuilder {
        AlerterBuilder::new(env, state_dir.as_ref())
    }

    /// Applies the rule to a round, and sends what is due with what earlier rounds could not.
    pub async fn observe(&self, round: Round) -> Dispatch {
        self.dispatch(Input::Round(round)).await
    }

    /// Sends an alert that has no check behind it, at once.
    pub async fn raise(&self, about: &CheckInfo, outcome: Outcome) -> Dispatch {
        let alert = Alert::one_off(&outcome.into_result(about, &self.0.context));
        self.dispatch(Input::OneOff(Box::new(alert))).await
    }

    /// Sends what has come due between rounds: retries, and what a channel
    /// [must hear again](Channel::resend). A daemon calls it about twice a minute.
    pub async fn flush(&self) -> Dispatch {
        self.dispatch(Input::Nothing).await
    }

    /// Sends a test message to each channel, once. It is not logged or queued.
    pub async fn test(&self) -> Vec<Delivery> {
        let about = CheckInfo::new("alert_test", "Test alert", findings::category());
        let outcome = Outcome::new(Severity::Warning, "This channel works. Nothing is wrong.");
        let alert = Alert::one_off(&outcome.into_result(&about, &self.0.context));
        let claim = self.0.claim(alert.timestamp);
        let message = Message::new(&self.0.host, vec![alert], claim.time);
        let job = |to: &Named| Job { to: to.clone(), claim, message: message.clone() };
        self.deliver(self.0.channels.iter().map(job).collect()).await
    }

    /// While set, new alerts are logged and not sent, because another host sends them.
    #[doc(hidden)]
    pub fn set_log_only(&self, log_only: bool) {
        self.0.log_only.store(log_only, Relaxed);
    }

    /// The checks of alerting itself, for the engine: `alert_channel:<name>` and `alert_state`.
    pub fn checks(&self) -> impl CheckSource + use<> {
        Findings(Arc::clone(&self.0))
    }

    /// Each channel and its name.
    #[doc(hidden)]
    pub fn channels(&self) -> impl Iterator<Item = (&str, &Arc<dyn Channel>)> {
        self.0.channels.iter().map(|named| (named.name.as_str(), &named.channel))
    }

    /// When it alerts.
    #[doc(hidden)]
    pub fn policy(&self) -> Policy {
        self.0.policy
    }

    async fn dispatch(&self, input: Input) -> Dispatch {
        let inner = Arc::clone(&self.0);
        let decided = spawn_blocking(move || {
            let mut logged = HashSet::new();
            let (dispatch, jobs) =
                inner.ledger.update(&inner.context.clock, |state, saving, now| {
                    let (dispatch, jobs) = inner.decide(&input, state, saving, now);
                    // Before the save, so that a kill can repeat an entry but not lose one.
                    for alert in dispatch.message.iter().flat_map(Message::alerts) {
                        if logged.insert(alert.check_id.clone()) {
                            inner.log(alert);
                        }
                    }
                    (dispatch, jobs)
                });
            (Dispatch { unsaved: inner.ledger.unsaved(), ..dispatch }, jobs)
        });
        // It fails only when the runtime is shutting down.
        let (dispatch, jobs) = decided.await.unwrap_or_default();
        Dispatch { deliveries: self.deliver(jobs).await, ..dispatch }
    }

    /// Tries all channels at once, so that a slow one delays no other.
    async fn deliver(&self, jobs: Vec<Job>) -> Vec<Delivery> {
        let mut tasks = JoinSet::new();
        for (index, job) in jobs.into_iter().enumerate() {
            let inner = Arc::clone(&self.0);
            tasks.spawn(async move { (index, inner.carry_out(job).await) });
        }
        let mut deliveries = tasks.join_all().await;
        deliveries.sort_by_key(|(index, _)| *index);
        deliveries.into_iter().map(|(_, delivery)| delivery).collect()
    }
}

impl Inner {
    fn decide(
        &self,
        input: &Input,
        state: &mut State,
        saving: Saving,
        now: DateTime<Utc>,
    ) -> (Dispatch, Vec<Job>) {
        // A strike that cannot be saved would never be followed by a second.
        let policy = if saving == Saving::Works { self.policy } else { self.policy.strikes(1) };
        let alerts = match input {
            Input::Round(round) => state.incidents.observe(&policy, round, now),
            Input::OneOff(alert) => vec![Alert::clone(alert)],
            Input::Nothing => Vec::new(),
        };

        let sending = !self.log_only.load(Relaxed);
        let eager = !alerts.is_empty() || matches!(input, Input::Round(round) if round.is_whole());
        let firing: Vec<_> = state.incidents.firing().filter(|_| sending).cloned().collect();
        let claim = self.claim(now);
        let mut jobs = Vec::new();
        for to in &self.channels {
            let outbox = state.outboxes.entry(to.name.clone()).or_insert_with(|| {
                // A new channel has missed the start of what is open.
                let mut outbox = Outbox::default();
                let is_missed = |open: &&Alert| !alerts.contains(open);
                outbox.push(&firing.iter().filter(is_missed).cloned().collect::<Vec<_>>());
                outbox
            });
            if sending {
                outbox.push(&alerts);
            }
            let resend = to.channel.resend().filter(|_| !firing.is_empty());
            if let Some(batch) = outbox.take(claim, eager, resend, is_alive) {
                let message = Message::new(&self.host, batch.alerts, now)
                    .with_firing(firing.iter().cloned())
                    .with_dropped(batch.dropped);
                jobs.push(Job { to: to.clone(), claim, message });
            }
        }
        state.outboxes.retain(|name, outbox| {
            self.channels.iter().any(|known| known.name == *name)
                || outbox.tried.is_some_and(|tried| within(tried.min(now), ABANDONED, now))
        });

        let dispatch = Dispatch {
            message: (!alerts.is_empty()).then(|| Message::new(&self.host, alerts, now)),
            suspects: state.incidents.suspects().map(Into::into).collect(),
            ..Dispatch::default()
        };
        (dispatch, jobs)
    }

    fn claim(&self, time: DateTime<Utc>) -> Claim {
        Claim { pid: std::process::id(), serial: self.tries.fetch_add(1, Relaxed), time }
    }

    fn log(&self, alert: &Alert) {
        let Some(sink) = &self.sink else { return };
        if let Ok(Err(error)) = catch_unwind(AssertUnwindSafe(|| sink.record(alert.log_entry()))) {
            tracing::warn!("an alert could not be logged: {error}");
        }
    }

    async fn carry_out(self: Arc<Self>, Job { to, claim, message }: Job) -> Delivery {
        let Named { name, channel } = to;
        let error = attempt(channel, message).await.err();
        let error = error.map(|error| error.cleaned(&self.context.redactor));
        let delivery = Delivery { channel: name.clone(), error: error.clone() };
        let settle = move |state: &mut State, _, now| {
            state.outboxes.entry(name.clone()).or_default().settle(claim, error.clone(), now);
        };
        let _ = spawn_blocking(move || self.ledger.update(&self.context.clock, settle)).await;
        delivery
    }
}

fn is_alive(pid: u32) -> bool {
    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw);
    pid.is_some_and(|pid| test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}

impl fmt::Debug for Alerter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let channels: Vec<_> = self.channels().map(|(name, _)| name).collect();
        f.debug_struct("Alerter").field("channels", &channels).finish_non_exhaustive()
    }
}
