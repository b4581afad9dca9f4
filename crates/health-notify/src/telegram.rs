//! Telegram, through a bot.

use health_core::{
    Redactor,
    alert::{Channel, ChannelError, Message},
    async_trait,
};
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use crate::endpoint::{Endpoint, head_and_body};

const MAX_UTF16_UNITS: usize = 4_096;

/// Sends to a Telegram chat as a bot.
#[derive(Clone, Debug)]
pub struct Telegram {
    endpoint: Endpoint,
    token: SecretString,
    chat_id: String,
}

impl Telegram {
    /// The channel of this bot and chat. The chat is a number or an `@name`.
    pub fn new(token: impl AsRef<str>, chat_id: impl AsRef<str>) -> Self {
        let token = token.as_ref().trim();
        let endpoint = send_message("https://api.telegram.org", token);
        Self { endpoint, token: token.into(), chat_id: chat_id.as_ref().trim().into() }
    }

    /// Uses a Bot API server other than Telegram's.
    #[must_use]
    pub fn base_url(self, url: impl AsRef<str>) -> Self {
        Self { endpoint: send_message(url.as_ref(), self.token.expose_secret()), ..self }
    }

    fn url(&self) -> Result<Url, ChannelError> {
        let token = self.token.expose_secret();
        let allowed = |c: char| c.is_ascii_alphanumeric() || ":_-".contains(c);
        if token.is_empty() || !token.chars().all(allowed) {
            return Err(ChannelError::new("the token is not of the form 123456:ABC-def")
                .fix("Copy the token from @BotFather again"));
        }
        if self.chat_id.is_empty() {
            return Err(ChannelError::new("chat_id is empty").fix("Set chat_id"));
        }
        self.endpoint.url()
    }
}

fn send_message(base_url: &str, token: &str) -> Endpoint {
    Endpoint::new(&format!("{}/bot{token}/sendMessage", base_url.trim().trim_end_matches('/')))
}

#[async_trait]
impl Channel for Telegram {
    fn kind(&self) -> &str {
        "telegram"
    }

    async fn send(&self, message: &Message) -> Result<(), ChannelError> {
        let text = message.text_within(MAX_UTF16_UNITS, char::len_utf16);
        let mut body = json!({
            "chat_id": self.chat_id,
            "text": text,
            "link_preview_options": {"is_disabled": true},
        });
        // Even without a parse mode Telegram finds @mentions and /commands, except in code.
        let length = head_and_body(&text).1.encode_utf16().count();
        if length > 0 {
            let offset = text.encode_utf16().count() - length;
            body["entities"] = json!([{"type": "pre", "offset": offset, "length": length}]);
        }

        let reply = self.endpoint.post(self.url()?, message.timestamp(), |p| p.json(&body)).await?;
        let reply = reply.final_on(&[401, 404]);
        if let Some(id) = reply.json["parameters"]["migrate_to_chat_id"].as_i64() {
            return Err(reply.refusal().fix(format!("Set chat_id = \"{id}\"")));
        }
        if reply.json["ok"] == false { Err(reply.refusal()) } else { reply.accepted() }
    }

    fn ready(&self) -> Result<(), ChannelError> {
        self.url().map(drop)
    }

    fn fingerprint(&self) -> String {
        self.endpoint.fingerprint()
    }

    fn teach(&self, redactor: &Redactor) {
        redactor.learn(self.token.expose_secret());
        self.endpoint.teach(redactor);
    }
}
