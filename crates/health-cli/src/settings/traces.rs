//! `[traces]`: what is expected of agents that send OpenTelemetry traces.

use std::num::NonZeroU64;

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Traces {
    tokens_per_hour: Option<NonZeroU64>,
}

impl Traces {
    pub(crate) fn tokens_per_hour(&self) -> Option<u64> {
        self.tokens_per_hour.map(NonZeroU64::get)
    }
}
