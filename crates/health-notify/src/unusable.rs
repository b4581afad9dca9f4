//! A placeholder for a channel that is configured but could not be created.

use health_core::{
    alert::{Channel, ChannelError, Message},
    async_trait,
};

/// Replaces a channel whose secret is missing. Its check fails, and its alerts stay queued for a
/// run that has the secret.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Unusable {
    kind: String,
    why: ChannelError,
}

impl Unusable {
    /// A channel of this kind that always fails with `why`.
    pub fn new(kind: impl Into<String>, why: ChannelError) -> Self {
        Self { kind: kind.into(), why }
    }
}

#[async_trait]
impl Channel for Unusable {
    fn kind(&self) -> &str {
        &self.kind
    }

    async fn send(&self, _: &Message) -> Result<(), ChannelError> {
        self.ready()
    }

    fn ready(&self) -> Result<(), ChannelError> {
        Err(self.why.clone())
    }
}
