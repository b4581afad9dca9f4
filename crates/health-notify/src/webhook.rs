//! Any receiver of JSON.

use health_core::{
    Redactor,
    alert::{Channel, ChannelError, Message},
    async_trait,
    support::time,
};
use serde_json::{Value, json};

use crate::endpoint::Endpoint;

const MAX_TEXT_BYTES: usize = 16_000;

/// Posts `{"version", "host", "timestamp", "severity", "title", "text", "alerts"}` to a URL.
#[derive(Clone, Debug)]
pub struct Webhook(Endpoint);

impl Webhook {
    /// The channel of this URL.
    pub fn new(url: impl AsRef<str>) -> Self {
        Self(Endpoint::new(url.as_ref()))
    }

    /// Sets a bearer token.
    #[must_use]
    pub fn token(self, token: impl AsRef<str>) -> Self {
        Self(self.0.bearer(token.as_ref()))
    }
}

pub(crate) fn body(message: &Message) -> Value {
    json!({
        "version": 1,
        "host": message.host(),
        "timestamp": time::iso(&message.timestamp()),
        "severity": message.severity(),
        "title": message.title(),
        "text": message.text_within(MAX_TEXT_BYTES, char::len_utf8),
        "alerts": message.alerts(),
    })
}

#[async_trait]
impl Channel for Webhook {
    fn kind(&self) -> &str {
        "webhook"
    }

    async fn send(&self, message: &Message) -> Result<(), ChannelError> {
        let body = body(message);
        self.0
            .post(self.0.url()?, message.timestamp(), |post| post.json(&body))
            .await?
            .final_on(&[410])
            .succeeded()
    }

    fn ready(&self) -> Result<(), ChannelError> {
        self.0.url().map(drop)
    }

    fn fingerprint(&self) -> String {
        self.0.fingerprint()
    }

    fn teach(&self, redactor: &Redactor) {
        self.0.teach(redactor);
    }
}
