//! The shell around the pipeline: it logs what is due, saves it, and only then sends it.

use std::{
    collections::{BTreeSet, HashSet},
    fmt,
    sync::Arc,
};

use tokio::task::spawn_blocking;

use super::{
    Alert, Delivery, Dispatch, Message, Round,
    deliver::{self, Named},
    findings::{self, Findings},
    notice::TEST_ID,
    pipeline::Input,
    shared::{Inner, Job},
};
use crate::{BoxError, CheckInfo, CheckSource, Mutes, Outcome, Severity, support::state::Stamp};

/// Turns results into delivered alerts. Clones share one alerter.
///
/// Delivery is at least once: an alert is saved before it is sent, and stays saved until the
/// channel has taken it. Processes that share a state folder send each alert once between them.
/// Nothing here fails its caller; what goes wrong is in the [`Dispatch`] and the
/// [`checks`](Self::checks).
#[derive(Clone)]
pub struct Alerter(pub(super) Arc<Inner>);

impl Alerter {
    /// Passes a round through the pipeline, and sends what is due with what earlier rounds could not.
    pub async fn observe(&self, round: Round) -> Dispatch {
        self.dispatch(Input::Round(round)).await
    }

    /// Sends an alert that has no check behind it, at once.
    pub async fn raise(&self, about: &CheckInfo, outcome: Outcome) -> Dispatch {
        let alert = Alert::one_off(&outcome.into_result(about, &self.0.context));
        self.dispatch(Input::OneOff(Box::new(alert))).await
    }

    /// Sends what has come due between rounds: retries, and what a channel
    /// [must hear again](super::Channel::resend). A daemon calls it about twice a minute.
    pub async fn flush(&self) -> Dispatch {
        self.dispatch(Input::Nothing).await
    }

    /// Sends a test message to each channel, once. It is not logged or queued. A channel that was
    /// [stopped](super::ChannelError::is_final) and takes it is in use again.
    pub async fn test(&self) -> Vec<Delivery> {
        let about = CheckInfo::new(TEST_ID, "Test alert", findings::category());
        let outcome = Outcome::new(Severity::Warning, "This channel works. Nothing is wrong.");
        let alert = Alert::one_off(&outcome.into_result(&about, &self.0.context));
        let claim = self.0.claim(alert.timestamp);
        let message = Message::new(&self.0.host, vec![alert], claim.time);
        let job = |to: &Named| Job { to: to.clone(), claim, message: message.clone() };
        self.deliver(self.0.channels.iter().map(job).collect()).await
    }

    /// The mutes that it obeys.
    pub fn mutes(&self) -> &Mutes {
        &self.0.mutes
    }

    /// Stops the reminders of a failing check, in every project, until it recovers or gets worse.
    /// Returns `false` if no round has found it failing.
    pub async fn acknowledge(&self, check_id: &str) -> Result<bool, BoxError> {
        let (inner, id) = (Arc::clone(&self.0), check_id.to_owned());
        let acknowledge = move || {
            let clock = &inner.context.clock;
            let found = inner.ledger.update(clock, |state, _, _| state.pipeline.acknowledge(&id));
            inner.ledger.unsaved().map_or(Ok(found > 0), |cause| Err(cause.into()))
        };
        spawn_blocking(acknowledge).await?
    }

    /// The [keys](crate::CheckResult::key) of the failures that are acknowledged. It blocks.
    pub fn acknowledged(&self) -> BTreeSet<String> {
        let state = self.0.ledger.read().ok().flatten();
        state.map(|state| state.pipeline.acknowledged()).unwrap_or_default()
    }

    /// Differs once any process may have changed the mutes or the acknowledgements.
    #[doc(hidden)]
    pub fn stamps(&self) -> [Stamp; 2] {
        [self.0.mutes.path(), self.0.ledger.path()].map(Stamp::of)
    }

    /// The checks of alerting itself, for the engine: `alert_channel:<name>` and `alert_state`.
    pub fn checks(&self) -> impl CheckSource + use<> {
        Findings(Arc::clone(&self.0))
    }

    /// The name of each channel.
    pub fn channel_names(&self) -> Vec<&str> {
        self.0.channels.iter().map(|named| named.name.as_str()).collect()
    }

    async fn dispatch(&self, input: Input) -> Dispatch {
        let inner = Arc::clone(&self.0);
        let decided = spawn_blocking(move || {
            let mut logged = HashSet::new();
            // Mutes that cannot be read mute nothing.
            let mutes = inner.mutes.list(inner.context.now()).unwrap_or_default();
            let (dispatch, jobs) =
                inner.ledger.update(&inner.context.clock, |state, saving, now| {
                    let (dispatch, jobs) = inner.step(&input, &mutes, state, saving, now);
                    // Before the save, so that a kill can repeat an entry but not lose one.
                    for alert in dispatch.message.iter().flat_map(Message::alerts) {
                        if logged.insert(alert.key()) {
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

    async fn deliver(&self, jobs: Vec<Job>) -> Vec<Delivery> {
        let carry_out = |Job { to, claim, message }| {
            let inner = Arc::clone(&self.0);
            async move {
                let delivery = to.attempt(message, &inner.context.redactor).await;
                let error = delivery.error.clone();
                let _ = spawn_blocking(move || inner.settle(&to, claim, error.as_ref())).await;
                delivery
            }
        };
        deliver::all(jobs.into_iter().map(carry_out).collect::<Vec<_>>()).await
    }
}

impl fmt::Debug for Alerter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let channels = self.channel_names();
        f.debug_struct("Alerter").field("channels", &channels).finish_non_exhaustive()
    }
}
