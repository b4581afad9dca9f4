//! The old HTTP+SSE transport.

use std::time::Duration;

use health_core::async_trait;
use reqwest::{Client, Url, header::ACCEPT};
use serde_json::Value;

use super::{
    Fault,
    events::Events,
    http::{accepted, is_event_stream},
    message::{Connection, Message},
};

/// Messages go by POST to the endpoint that the stream names, and replies come on the stream.
pub(super) struct SseConnection {
    client: Client,
    endpoint: Url,
    events: Events,
}

impl SseConnection {
    pub(super) async fn open(client: Client, url: &Url) -> Result<Self, Fault> {
        let request = client.get(url.clone()).header(ACCEPT, "text/event-stream");
        let response = accepted(request, false).await?;
        if !is_event_stream(&response) {
            return Err(Fault::Protocol("answered with no event stream and no MCP message".into()));
        }
        let mut events = Events::new(response);
        let endpoint = url.join(events.next("endpoint").await?.trim()).ok();
        // Our headers may hold a key, which is for this origin alone.
        let endpoint = endpoint.filter(|endpoint| endpoint.origin() == url.origin());
        let elsewhere = || Fault::Protocol("named an endpoint on another origin".into());
        Ok(Self { client, endpoint: endpoint.ok_or_else(elsewhere)?, events })
    }
}

#[async_trait]
impl Connection for SseConnection {
    async fn send(&mut self, message: &Value) -> Result<(), Fault> {
        accepted(self.client.post(self.endpoint.clone()).json(message), false).await.map(drop)
    }

    async fn receive(&mut self) -> Result<Message, Fault> {
        self.events.message().await
    }

    /// This transport predates `server/discover`, so that is never sent on it.
    fn discover_timeout(&self) -> Duration {
        Duration::ZERO
    }
}
