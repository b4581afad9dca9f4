//! Ensures that a stream exists and matches the settings.

use std::time::Duration;

use health_core::Outcome;

use super::shared::Shared;
use crate::{
    FleetError,
    bus::{Bus, Stream},
    findings,
};

pub(super) struct StreamKeeper {
    stream: Stream,
    /// When to check the stream again.
    due: Duration,
    was_there: bool,
    remade: Option<Duration>,
    /// Settings are applied only once, so that hosts with different ones do not keep undoing them.
    adjusted: Option<Result<(), FleetError>>,
}

impl StreamKeeper {
    pub(super) fn new(stream: Stream) -> Self {
        Self { stream, due: Duration::ZERO, was_there: false, remade: None, adjusted: None }
    }

    pub(super) fn recheck_soon(&mut self) {
        self.due = Duration::ZERO;
    }

    pub(super) async fn prepare(&mut self, shared: &Shared, bus: &Bus) -> Result<(), FleetError> {
        let now = shared.now();
        if now < self.due {
            return Ok(());
        }
        if bus.ensure_exists(self.stream).await? && self.was_there {
            self.remade = Some(now);
        }
        self.was_there = true;
        if self.adjusted != Some(Ok(())) {
            self.adjusted = match bus.adjust(self.stream).await {
                Err(error @ (FleetError::NoAnswer | FleetError::Unreachable(_))) => {
                    return Err(error);
                }
                adjusted => Some(adjusted),
            };
        }
        // A failed write triggers an earlier check, through `recheck_soon`.
        let is_settled = self.adjusted == Some(Ok(()));
        self.due = now
            + if is_settled {
                shared.timings.group_interval()
            } else {
                shared.timings.silence_timeout()
            };
        Ok(())
    }

    pub(super) fn problem(&self, shared: &Shared) -> Option<Outcome> {
        let name = self.stream.name(&shared.config);
        if let Some(Err(error)) = &self.adjusted {
            return Some(findings::warning(&format!("{name} keeps its old settings"), error));
        }
        self.remade.filter(|&at| shared.now() < at + shared.timings.group_interval()).map(|_| {
            Outcome::warning(format!("{name} was deleted, and has been recreated empty"))
                .fix("Nothing, unless it happens again; then give NATS a persistent store_dir")
                .confirmed()
        })
    }
}
