//! Every decision of the fleet, as a function of state and time. No I/O and no clock.
//!
//! A `Duration` named `now` is from this host's monotonic clock. A `DateTime` is the NATS server's
//! time, which is the only clock that hosts share.

pub(crate) mod handover;
pub(crate) mod incident;
pub(crate) mod lease;
pub(crate) mod ledger;
mod legacy;
pub(crate) mod name_claim;
pub(crate) mod roster;
#[cfg(test)]
mod scenarios;
#[cfg(test)]
mod simulation;
#[cfg(test)]
pub(crate) mod testing;

use std::time::Duration;

use chrono::{DateTime, Utc};

/// Whether the two times are at least `span` apart. Setting the clock far back thus ends a wait.
fn has_passed(span: Duration, since: DateTime<Utc>, now: DateTime<Utc>) -> bool {
    (now - since).abs().to_std().is_ok_and(|elapsed| elapsed >= span)
}
