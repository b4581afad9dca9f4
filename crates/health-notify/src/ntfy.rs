//! ntfy, hosted or one's own.

use base64::{Engine, prelude::BASE64_STANDARD};
use health_core::{
    Redactor, Severity,
    alert::{Channel, ChannelError, Message},
    async_trait,
};
use reqwest::{RequestBuilder, Url};

use crate::endpoint::Endpoint;

/// ntfy turns a message of 4,096 bytes or more into an attachment.
const MAX_BYTES: usize = 4_000;

/// Publishes to an ntfy topic.
#[derive(Clone, Debug)]
pub struct Ntfy(Endpoint);

impl Ntfy {
    /// The channel of this topic, such as `https://ntfy.sh/my-topic`.
    pub fn new(url: impl AsRef<str>) -> Self {
        Self(Endpoint::new(url.as_ref()))
    }

    /// Sets the access token.
    #[must_use]
    pub fn token(self, token: impl AsRef<str>) -> Self {
        Self(self.0.bearer(token.as_ref()))
    }

    fn topic_url(&self) -> Result<Url, ChannelError> {
        let mut url = self.0.url()?;
        let path = url.path().trim_end_matches('/').to_owned();
        let topic = path.rsplit('/').next().unwrap_or_default();
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if !(1..=64).contains(&topic.len()) || !topic.chars().all(allowed) {
            return Err(ChannelError::new("the URL does not end in a topic")
                .fix("End the URL with a topic of 1 to 64 letters, digits, - and _"));
        }
        url.set_path(&path);
        Ok(url)
    }
}

/// RFC 2047, for text that a header cannot hold or that ntfy would take for encoded.
fn header_text(text: String) -> String {
    let plain = text.is_ascii() && !text.contains("=?");
    if plain { text } else { format!("=?UTF-8?B?{}?=", BASE64_STANDARD.encode(text)) }
}

#[async_trait]
impl Channel for Ntfy {
    fn kind(&self) -> &str {
        "ntfy"
    }

    async fn send(&self, message: &Message) -> Result<(), ChannelError> {
        let (priority, tag) = match message.severity() {
            Some(Severity::Critical) => ("5", "rotating_light"),
            Some(Severity::Warning) => ("4", "warning"),
            None => ("3", "white_check_mark"),
        };
        let fill = |post: RequestBuilder| {
            post.header("Content-Type", "text/plain; charset=utf-8")
                .header("Title", header_text(message.title()))
                .header("Priority", priority)
                .header("Tags", tag)
                .body(message.text_within(MAX_BYTES, char::len_utf8))
        };
        self.0.post(self.topic_url()?, message.timestamp(), fill).await?.accepted()
    }

    fn ready(&self) -> Result<(), ChannelError> {
        self.topic_url().map(drop)
    }

    fn teach(&self, redactor: &Redactor) {
        self.0.teach(redactor);
    }
}
