//! JSON-RPC messages, and the wire that carries them.

use std::time::Duration;

use health_core::async_trait;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::Fault;

pub(super) const METHOD_NOT_FOUND: i64 = -32601;
pub(super) const UNSUPPORTED_VERSION: i64 = -32022;

#[async_trait]
pub(super) trait Connection: Send {
    async fn send(&mut self, message: &Value) -> Result<(), Fault>;

    /// The server's next message. Loses nothing when it is cancelled.
    async fn receive(&mut self) -> Result<Message, Fault>;

    /// How long `server/discover` may go unanswered before `initialize` is tried too.
    fn discover_timeout(&self) -> Duration;

    /// Notes the version that a legacy handshake agreed on.
    fn agreed(&mut self, _version: &str) {}
}

/// The large parts stay text, which costs a fraction of a tree.
#[derive(Debug, Default, Deserialize)]
pub(super) struct Message {
    jsonrpc: Option<String>,
    pub(super) id: Option<Box<RawValue>>,
    pub(super) method: Option<String>,
    pub(super) result: Option<Box<RawValue>>,
    pub(super) error: Option<RpcError>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct RpcError {
    pub(crate) code: i64,
    pub(crate) message: String,
    data: Option<Box<RawValue>>,
}

impl Message {
    /// `None` for anything else, such as a log line in JSON.
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes = Some(bytes.trim_ascii()).filter(|bytes| bytes.starts_with(b"{"))?;
        let message: Self = serde_json::from_str(&String::from_utf8_lossy(bytes)).ok()?;
        message.jsonrpc.is_some().then_some(message)
    }

    /// The id, if it is one of ours. Some servers hand a number back as a string.
    pub(super) fn number(&self) -> Option<u64> {
        self.id.as_ref()?.get().trim_matches('"').parse().ok()
    }

    pub(super) fn into_answer(self) -> Result<Box<RawValue>, Fault> {
        match (self.error, self.result) {
            (Some(error), _) => Err(Fault::Refused(error)),
            (None, Some(result)) => Ok(result),
            (None, None) => Err(Fault::Protocol("answered with neither result nor error".into())),
        }
    }
}

impl RpcError {
    /// Whether only a server that implements `server/discover` would send this error.
    pub(super) fn is_modern(&self) -> bool {
        (UNSUPPORTED_VERSION..=-32020).contains(&self.code)
    }

    /// The versions that the server says it speaks.
    pub(super) fn supported(&self) -> Option<Vec<String>> {
        #[derive(Deserialize)]
        struct Data {
            supported: Vec<String>,
        }
        serde_json::from_str::<Data>(self.data.as_ref()?.get()).ok().map(|data| data.supported)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_json_log_line_is_no_message() {
        assert!(Message::parse(br#"{"level":30,"msg":"up","id":1}"#).is_none());
        assert!(Message::parse(br#"["2.0",1,null,{},null]"#).is_none());
    }

    proptest! {
        #![proptest_config(health_testkit::seeded(256))]

        #[test]
        fn a_reply_is_read_whole_and_never_in_part(id: u64, text: String, cut in 1..20usize) {
            let line = json!({"jsonrpc": "2.0", "id": id, "result": {"text": text}}).to_string();
            let message = Message::parse(format!(" {line}\r\n").as_bytes()).unwrap();
            prop_assert_eq!(message.number(), Some(id));
            prop_assert!(Message::parse(&line.as_bytes()[..line.len() - cut]).is_none());
        }
    }
}
