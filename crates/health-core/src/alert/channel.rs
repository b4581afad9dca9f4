//! The trait for a way to reach a person.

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

    /// Delivers one message. `Ok` means that the other side has it.
    async fn send(&self, message: &Message) -> Result<(), ChannelError>;

    /// Whether it is set up well enough to try. Uses no network.
    fn ready(&self) -> Result<(), ChannelError> {
        Ok(())
    }

    /// For a receiver that forgets: how often it must hear [what is firing](Message::firing).
    fn resend(&self) -> Option<Duration> {
        None
    }

    /// A digest of its settings. After a [final](ChannelError::is_final) refusal it is not tried
    /// again until this changes. It is saved, so it holds no secret.
    fn fingerprint(&self) -> String {
        String::new()
    }

    /// Teaches the redactor the secrets that this channel holds.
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
    /// What was seen.
    pub cause: String,
    /// What to do about it; may be empty.
    pub fix_hint: String,
    /// How long the other side asked to be left alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<Duration>,
    /// The service has said that these settings will never work, so the channel is stopped.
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

    /// Marks a refusal that the service documents as [final](Self::is_final).
    #[must_use]
    pub fn for_good(self) -> Self {
        Self { is_final: true, ..self }
    }

    /// The warning that tells of it, after `what` has not happened.
    #[doc(hidden)]
    pub fn to_outcome(&self, what: &str) -> Outcome {
        let first = if self.fix_hint.is_empty() { "Check the channel" } else { &self.fix_hint };
        Outcome::warning(format!("{what}: {self}"))
            .fix(format!("{first}, then run: agent-health alerts test"))
    }

    /// Fit to be shown and saved.
    pub(super) fn cleaned(self, redactor: &Redactor) -> Self {
        let clean = |raw| text::safe_line(raw, 500, redactor);
        Self { cause: clean(&self.cause), fix_hint: clean(&self.fix_hint), ..self }
    }
}
