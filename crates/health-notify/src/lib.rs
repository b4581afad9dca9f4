//! Alert channels: [`Telegram`], [`Slack`], [`Discord`], [`Ntfy`], [`Alertmanager`], a JSON
//! [`Webhook`] and a [`Command`].
//!
//! Making a channel never fails. One with a bad URL or token says so when it is asked whether it is
//! ready, so that it becomes a finding and the other channels go on working.
//!
//! ```
//! use health_core::{Environment, alert::{Alerter, Channel}};
//! use health_notify::{Ntfy, Slack};
//!
//! assert!(Slack::new("hooks.slack.com/services/T0/B0/x").ready().is_err());
//!
//! let alerter = Alerter::builder(Environment::new("/home/agent"), "/home/agent/state")
//!     .channel(Ntfy::new("http://127.0.0.1:2586/my-agents"))
//!     .build();
//! assert_eq!(alerter.channels().next().map(|(name, _)| name), Some("ntfy"));
//! ```

mod alertmanager;
mod command;
mod discord;
mod endpoint;
mod ntfy;
mod slack;
mod telegram;
mod unusable;
mod webhook;

pub use alertmanager::Alertmanager;
pub use command::Command;
pub use discord::Discord;
pub use ntfy::Ntfy;
pub use slack::Slack;
pub use telegram::Telegram;
pub use unusable::Unusable;
pub use webhook::Webhook;
