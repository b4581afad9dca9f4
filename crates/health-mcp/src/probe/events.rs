//! Reads messages from a stream of server-sent events.

use std::io;

use futures_util::{StreamExt, stream::BoxStream};
use reqwest::Response;
use sse_stream::{Sse, SseByteStream};

use super::{Fault, MAX_STREAM_BYTES, message::Message};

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
    pub(super) async fn next(&mut self, kind: &str) -> Result<String, Fault> {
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
