//! Slack, through an incoming webhook.

use health_core::{
    Redactor,
    alert::{Channel, ChannelError, Message},
    async_trait,
};
use serde_json::json;

use crate::endpoint::Endpoint;

const MAX_CHARS: usize = 4_000;

/// Posts to a Slack incoming webhook.
#[derive(Clone, Debug)]
pub struct Slack(Endpoint);

impl Slack {
    /// The channel of this webhook.
    pub fn new(url: impl AsRef<str>) -> Self {
        Self(Endpoint::new(url.as_ref()))
    }
}

#[async_trait]
impl Channel for Slack {
    fn kind(&self) -> &str {
        "slack"
    }

    async fn send(&self, message: &Message) -> Result<(), ChannelError> {
        let width = |c| match c {
            '&' => "&amp;".len(),
            '<' | '>' => "&lt;".len(),
            _ => c.len_utf16(),
        };
        // The escaping below also stops `<!channel>` and `<@user>` from notifying anyone.
        let text = message.text_within(MAX_CHARS, width);
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let body =
            json!({"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false});
        self.0
            .post(self.0.url()?, message.timestamp(), |post| post.json(&body))
            .await?
            .final_on(&[403, 404, 410])
            .accepted()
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
