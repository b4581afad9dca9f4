//! Discord, through a webhook.

use health_core::{
    Redactor,
    alert::{Channel, ChannelError, Message},
    async_trait,
};
use serde_json::json;

use crate::endpoint::{Endpoint, head_and_body};

const MAX_CHARS: usize = 2_000;
const FENCES: usize = "```\n\n```".len();
const MARKUP: &str = "\\*_~`|[]<>#";
const SUPPRESS_EMBEDS: u32 = 1 << 2;

/// Posts to a Discord webhook.
#[derive(Clone, Debug)]
pub struct Discord(Endpoint);

impl Discord {
    /// The channel of this webhook.
    pub fn new(url: impl AsRef<str>) -> Self {
        Self(Endpoint::new(url.as_ref()))
    }
}

/// The alerts go in a code block, where `__init__` stays as it is and a fix can be copied.
fn content(message: &Message) -> String {
    let width = |c: char| if MARKUP.contains(c) { 2 } else { c.len_utf16() };
    let text = message.text_within(MAX_CHARS - FENCES, width);
    let (head, body) = head_and_body(&text);
    let escaped = |c: char| MARKUP.contains(c).then_some('\\').into_iter().chain([c]);
    let head: String = head.chars().flat_map(escaped).collect();
    // Backticks cannot be escaped in a code block, so separate them with zero-width spaces.
    format!("{head}\n```\n{}\n```", body.replace("``", "`\u{200b}`\u{200b}"))
}

#[async_trait]
impl Channel for Discord {
    fn kind(&self) -> &str {
        "discord"
    }

    async fn send(&self, message: &Message) -> Result<(), ChannelError> {
        let mut url = self.0.url()?;
        // The address that users copy means version 6, whose waits are in milliseconds.
        if let Some(webhook) = url.path().strip_prefix("/api/webhooks/") {
            url.set_path(&format!("/api/v10/webhooks/{webhook}"));
        }
        // Without it, Discord reports success for a message that it has not saved.
        if !url.query_pairs().any(|(key, _)| key == "wait") {
            url.query_pairs_mut().append_pair("wait", "true");
        }
        let body = json!({
            "content": content(message),
            "allowed_mentions": {"parse": []},
            "flags": SUPPRESS_EMBEDS,
        });
        self.0
            .post(url, message.timestamp(), |post| post.json(&body))
            .await?
            .final_on(&[401, 404])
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
