//! Alert channels: [`Telegram`], [`Slack`], [`Discord`], [`Ntfy`], [`Alertmanager`], a JSON
//! [`Webhook`] and a [`Command`].
//!
//! Creating a channel never fails. A bad URL or token is reported by `Channel::ready`, so that it
//! shows up as a failed check while the other channels keep working.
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
//! assert_eq!(alerter.channel_names(), ["ntfy"]);
//! ```

mod alertmanager;
mod command;
mod discord;
mod endpoint;
mod ntfy;
mod slack;
mod telegram;
mod webhook;

pub use alertmanager::Alertmanager;
pub use command::Command;
pub use discord::Discord;
pub use ntfy::Ntfy;
pub use slack::Slack;
pub use telegram::Telegram;
pub use webhook::Webhook;
