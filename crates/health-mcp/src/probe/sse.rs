//! Streams of server-sent events, and the old HTTP+SSE transport that is built on one.

use std::{io, time::Duration};

use futures_util::{StreamExt, stream::BoxStream};
use health_core::async_trait;
use reqwest::{Client, Response, Url, header::ACCEPT};
use serde_json::Value;
use sse_stream::{Sse, SseByteStream};

use super::{
    Fault, MAX_STREAM_BYTES,
    http::{accepted, is_event_stream},
    message::{Connection, Message},
};

pub(super) struct Events(BoxStream<'static, Result<Sse, sse_stream::Error>>);

impl Events {
    pub(super) fn new(response: Response) -> Self {
        let mut total = 0;
        let bounded = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|error| io::Error::other(error.without_url()))?;
            total += chunk.len();
            if total > MAX_STREAM_BYTES {
                Err(io::ErrorKind::FileTooLarge.into())
            } else {
                Ok::<_, io::Error>(chunk)
            }
        });
        Self(SseByteStream::new(bounded).boxed())
    }

    /// The data of the next event of this kind.
    async fn next(&mut self, kind: &str) -> Result<String, Fault> {
        while let Some(event) = self.0.next().await {
            let Sse { event, data, .. } = event.map_err(fault)?;
            if event.as_deref().filter(|event| !event.is_empty()).unwrap_or("message") == kind {
                return Ok(data.unwrap_or_default());
            }
        }
        Err(Fault::Protocol("ended its event stream before it answered".into()))
    }

    pub(super) async fn message(&mut self) -> Result<Message, Fault> {
        loop {
            if let Some(message) = Message::parse(self.next("message").await?.as_bytes()) {
                return Ok(message);
            }
        }
    }
}

fn fault(error: sse_stream::Error) -> Fault {
    match &error {
        sse_stream::Error::Body(cause)
            if cause.downcast_ref::<io::Error>().map(io::Error::kind)
                == Some(io::ErrorKind::FileTooLarge) =>
        {
            Fault::over_limit("an event stream", MAX_STREAM_BYTES)
        }
        _ => Fault::Protocol(format!("broke off its event stream: {error}")),
    }
}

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
