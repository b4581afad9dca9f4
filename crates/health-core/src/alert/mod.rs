//! Alerts a person when a check fails, once, and again when it recovers.
//!
//! An [`Alerter`] passes each [`Round`] of results through one pipeline, around a state file:
//!
//! | Stage | Question |
//! |---|---|
//! | decide | Has the check failed often enough, got worse or recovered? |
//! | damp | Is it flapping? |
//! | mute | Has a person muted or acknowledged it? |
//! | route | Which channels want it? |
//! | group | Are more alerts of the same event about to come? |
//! | deliver | Did each [`Channel`] take its [`Message`]? |
//!
//! All stages but the last are pure functions of saved state and the time. A program that stores
//! its own state can use the first stage, [`Incidents`], alone.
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
mod clock;
mod damp;
mod decide;
mod deliver;
mod findings;
mod for_fleet;
mod forward;
mod group;
mod ledger;
mod message;
mod mute;
mod notice;
mod observers;
mod outbox;
mod outboxes;
mod pipeline;
mod round;
mod route;
mod shared;

pub use alerter::Alerter;
pub use builder::AlerterBuilder;
pub use channel::{Channel, ChannelError};
pub use decide::{Incidents, Policy};
pub use deliver::Delivery;
pub use message::Message;
pub use notice::{Alert, LOG_SOURCE, Reason};
pub use round::Round;
pub use route::{InvalidPattern, Route};
pub use shared::Dispatch;

/// What the fleet shares with a host's alerter. This is not public API.
#[doc(hidden)]
pub mod fleet {
    pub use super::{
        forward::Forwarded,
        outboxes::{Outboxes, Routes},
    };
}
