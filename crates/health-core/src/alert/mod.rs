//! Tells a person when a check fails, once, and again when it recovers.
//!
//! [`Incidents`] is the rule: a pure function of saved state, results and the time. The alerts of
//! a round make one [`Message`], which each [`Channel`] delivers. An [`Alerter`] puts the three
//! together around a state file; a host that keeps its state elsewhere can use them without it.
//!
//! ```
//! use health_core::alert::{Incidents, Message, Policy, Round};
//! use health_core::{Category, CheckInfo, Engine, Environment, Outcome, Scope, sync_check};
//!
//! # #[tokio::main] async fn main() {
//! let queue = CheckInfo::new("queue", "Job Queue", Category::STORAGE);
//! let engine = Engine::builder(Environment::new("/home/agent"))
//!     .check(sync_check(queue, |_| Outcome::critical("The queue is full").confirmed()))
//!     .build();
//!
//! let round = Round::whole("my-agent", engine.run(Scope::all()).await);
//! let now = engine.context().now();
//! let alerts = Incidents::default().observe(&Policy::default(), &round, now);
//! let text = Message::new("worker-1", alerts, now).text();
//! assert!(text.contains("[CRITICAL] Job Queue: The queue is full"));
//! # }
//! ```

mod alerter;
mod builder;
mod channel;
mod findings;
mod ledger;
mod message;
mod notice;
mod outbox;
mod rule;

use std::time::Duration;

use chrono::{DateTime, Utc};

pub use alerter::{Alerter, Delivery, Dispatch};
pub use builder::AlerterBuilder;
#[doc(hidden)]
pub use channel::attempt;
pub use channel::{Channel, ChannelError};
pub use message::Message;
pub use notice::{Alert, Reason};
pub use rule::{Incidents, Policy, Round};

/// The `source` of the entry that each alert leaves in the error log.
pub const LOG_SOURCE: &str = "agent-health.alert";

/// Whether `now` is in the `span` that began at `start`. A start in the future means that the
/// clock was set back, and then no wait holds.
fn within(start: DateTime<Utc>, span: Duration, now: DateTime<Utc>) -> bool {
    (now - start).to_std().is_ok_and(|elapsed| elapsed < span)
}
