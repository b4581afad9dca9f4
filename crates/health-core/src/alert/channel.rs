//! The trait that alert channels implement.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::Message;
use crate::{Outcome, Redactor, support::text};

/// Delivers messages. `health-notify` has Telegram, Slack, Discord, ntfy, Alertmanager and webhooks.
#[async_trait]
pub trait Channel: Send + Sync {
    /// A short name for its kind, such as `telegram`. It is shown and saved, so it holds no secret.
    fn kind(&self) -> &str;

    /// Delivers one message. `Ok` means that the service accepted it.
    async fn send(&self, message: &Message) -> Result<(), ChannelError>;

    /// Validates the channel's settings, without using the network.
    fn ready(&self) -> Result<(), ChannelError> {
        Ok(())
    }

    /// How often to resend the [firing alerts](Message::firing), for a receiver that expires them.
    fn resend(&self) -> Option<Duration> {
        None
    }

    /// A hash of the channel's settings. After a [permanent error](ChannelError::is_final), the
    /// channel is not tried again until this changes. It is saved, so it must hold no secret.
    fn fingerprint(&self) -> String {
        String::new()
    }

    /// Registers this channel's secrets with the redactor.
    fn teach(&self, _redactor: &Redactor) {}
}

#[async_trait]
impl<C: Channel + ?Sized> Channel for Arc<C> {
    fn kind(&self) -> &str {
        C::kind(self)
    }

    async fn send(&self, message: &Message) -> Result<(), ChannelError> {
        C::send(self, message).await
    }

    fn ready(&self) -> Result<(), ChannelError> {
        C::ready(self)
    }

    fn resend(&self) -> Option<Duration> {
        C::resend(self)
    }

    fn fingerprint(&self) -> String {
        C::fingerprint(self)
    }

    fn teach(&self, redactor: &Redactor) {
        C::teach(self, redactor);
    }
}

/// Why a channel did not deliver.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{cause}")]
#[non_exhaustive]
pub struct ChannelError {
    /// What went wrong.
    pub cause: String,
    /// What to do about it; may be empty.
    pub fix_hint: String,
    /// How long the service asked us to wait before retrying.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<Duration>,
    /// The error is permanent for these settings, so the channel is stopped.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_final: bool,
}

impl ChannelError {
    /// A failure with this cause.
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), fix_hint: String::new(), retry_after: None, is_final: false }
    }

    /// Adds what to do about it.
    #[must_use]
    pub fn fix(self, hint: impl Into<String>) -> Self {
        Self { fix_hint: hint.into(), ..self }
    }

    /// Asks for a wait before the next try.
    #[must_use]
    pub fn retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    /// Marks an error that the service documents as [permanent](Self::is_final).
    #[must_use]
    pub fn for_good(self) -> Self {
        Self { is_final: true, ..self }
    }

    /// Converts the error to a warning whose message starts with `what`.
    #[doc(hidden)]
    pub fn to_outcome(&self, what: &str) -> Outcome {
        let first = if self.fix_hint.is_empty() { "Check the channel" } else { &self.fix_hint };
        Outcome::warning(format!("{what}: {self}"))
            .fix(format!("{first}, then run: agent-health alerts test"))
    }

    /// Redacts and truncates the text, so that it is safe to show and save.
    pub(super) fn cleaned(self, redactor: &Redactor) -> Self {
        let clean = |raw| text::safe_line(raw, 500, redactor);
        Self { cause: clean(&self.cause), fix_hint: clean(&self.fix_hint), ..self }
    }
}
