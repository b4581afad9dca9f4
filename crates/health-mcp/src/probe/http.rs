//! Streamable HTTP: each message is a POST, whose reply is JSON or a stream of events.

use std::time::Duration;

use health_core::{
    async_trait,
    support::http::{self, HttpFailure},
};
use reqwest::{
    Client, RequestBuilder, Response, Url,
    header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, WWW_AUTHENTICATE},
};
use serde_json::Value;

use super::{
    Fault, MAX_MESSAGE_BYTES,
    events::Events,
    message::{Connection, METHOD_NOT_FOUND, Message},
    session::VERSION_KEY,
};
use crate::launch::Remote;

const SESSION: &str = "mcp-session-id";
const MAX_ERROR_BODY_BYTES: usize = 64 << 10;

impl From<HttpFailure> for Fault {
    fn from(failure: HttpFailure) -> Self {
        match failure {
            HttpFailure::TooLarge(limit) => Self::over_limit("a reply", limit),
            HttpFailure::Timeout => Self::Timeout,
            other => Self::Network(other),
        }
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        HttpFailure::from(error).into()
    }
}

pub(super) fn client(remote: &Remote) -> Result<Client, Fault> {
    let mut headers = HeaderMap::new();
    for (name, value) in &remote.headers {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
        let invalid = || HttpFailure::Other(format!("the header `{name}` is not valid in HTTP"));
        let (name, mut value) = header.ok_or_else(invalid)?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(http::builder(&remote.url)?.default_headers(headers).build()?)
}

pub(super) fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    header(response, CONTENT_TYPE).is_some_and(|kind| kind.starts_with("text/event-stream"))
}

/// The reply, if its status is one of success.
pub(super) async fn accepted(request: RequestBuilder, is_modern: bool) -> Result<Response, Fault> {
    let response = request.send().await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let challenge = header(&response, WWW_AUTHENTICATE).map(Into::into);
    let body =
        tokio::time::timeout(Duration::from_secs(2), http::body(response, MAX_ERROR_BODY_BYTES));
    let body = body.await.ok().and_then(Result::ok).unwrap_or_default();
    let is_about_login = matches!(status.as_u16(), 401 | 403);
    let said = match Message::parse(&body).and_then(|message| message.error) {
        Some(error) if is_about_login => error.message,
        Some(error) if error.is_modern() || is_modern && error.code == METHOD_NOT_FOUND => {
            return Err(Fault::Refused(error));
        }
        Some(error) => error.message,
        None if body.trim_ascii().starts_with(b"<") => String::new(),
        None => String::from_utf8_lossy(&body).into(),
    };
    Err(Fault::Status { status, challenge, said })
}

pub(super) struct Streamable {
    client: Client,
    url: Url,
    session: Option<HeaderValue>,
    version: Option<String>,
    reply: Reply,
}

/// What is left of the reply to the last request.
enum Reply {
    Spent,
    Whole(Message),
    Stream(Events),
}

impl Streamable {
    pub(super) fn new(client: Client, url: Url) -> Self {
        Self { client, url, session: None, version: None, reply: Reply::Spent }
    }

    /// Ends the session on the server, if there is one.
    pub(super) async fn end(mut self) {
        self.reply = Reply::Spent;
        if self.session.is_some() {
            let request = self.in_session(self.client.delete(self.url.clone()));
            let _ = request.timeout(Duration::from_secs(2)).send().await;
        }
    }

    fn in_session(&self, mut request: RequestBuilder) -> RequestBuilder {
        if let Some(session) = &self.session {
            request = request.header(SESSION, session);
        }
        match &self.version {
            Some(version) => request.header("mcp-protocol-version", version),
            None => request,
        }
    }
}

#[async_trait]
impl Connection for Streamable {
    async fn send(&mut self, message: &Value) -> Result<(), Fault> {
        let method = message["method"].as_str();
        let modern = message["params"]["_meta"][VERSION_KEY].as_str().zip(method);
        let request = self.client.post(self.url.clone()).json(message);
        let request = request.header(ACCEPT, "application/json, text/event-stream");
        let request = match modern {
            Some((version, method)) => {
                let request =
                    request.header("mcp-protocol-version", version).header("mcp-method", method);
                let tool = message["params"]["name"].as_str();
                tool.into_iter().fold(request, |request, tool| request.header("mcp-name", tool))
            }
            None => self.in_session(request),
        };
        let response = accepted(request, modern.is_some()).await?;
        if method == Some("initialize") {
            self.session = response.headers().get(SESSION).cloned();
        }
        if method.is_none() || message.get("id").is_none() {
            return Ok(());
        }
        self.reply = if is_event_stream(&response) {
            Reply::Stream(Events::new(response))
        } else {
            let status = response.status();
            let kind = header(&response, CONTENT_TYPE).unwrap_or("no content type").to_owned();
            let not_mcp =
                || Fault::Protocol(format!("answered {status} ({kind}) with no MCP message"));
            let body = http::body(response, MAX_MESSAGE_BYTES).await?;
            Reply::Whole(Message::parse(&body).ok_or_else(not_mcp)?)
        };
        Ok(())
    }

    async fn receive(&mut self) -> Result<Message, Fault> {
        if let Reply::Stream(events) = &mut self.reply {
            return events.message().await;
        }
        match std::mem::replace(&mut self.reply, Reply::Spent) {
            Reply::Whole(message) => Ok(message),
            _ => Err(Fault::Protocol("answered another request than ours".into())),
        }
    }

    fn discover_timeout(&self) -> Duration {
        Duration::from_secs(5)
    }

    fn agreed(&mut self, version: &str) {
        self.version = Some(version.into());
    }
}
