//! The connection to NATS, and JetStream's request API on top of it.
//!
//! The NATS client's own JetStream layer is not used. It cannot create a bucket on a 2.9 server,
//! and its watches reconnect silently, whereas an observer must know how long it was disconnected.

mod feed;
mod keys;
mod streams;

use std::{sync::Arc, time::Duration};

use async_nats::{
    Client, ConnectError, ConnectErrorKind, ConnectOptions, HeaderMap, Request, RequestErrorKind,
    connection::State,
};
use health_core::{
    Redactor,
    support::{files, text},
};
use secrecy::ExposeSecret;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

pub(crate) use feed::{Feed, Item, Start};
pub(crate) use keys::Write;
pub(crate) use streams::Stream;

use crate::{FleetConfig, FleetError, names, wire};

const MAX_CREDENTIALS_BYTES: u64 = 1 << 20;
/// The part of the server's `max_payload` that is left for headers.
const HEADER_BYTES: usize = 256;

#[derive(Clone, Debug)]
pub(crate) struct Bus {
    client: Client,
    pub(crate) config: Arc<FleetConfig>,
    pub(crate) redactor: Redactor,
    timeout: Duration,
    _in_use: Arc<()>,
}

/// An error as JetStream sends it.
#[derive(Deserialize)]
struct ApiError {
    #[serde(default)]
    err_code: u32,
    #[serde(default)]
    description: String,
}

#[derive(Deserialize)]
struct Ack {
    seq: u64,
}

impl Bus {
    pub(crate) async fn connect(
        config: &Arc<FleetConfig>,
        redactor: &Redactor,
        timeout: Duration,
    ) -> Result<Self, FleetError> {
        config.teach(redactor);
        let (retry, in_use) = (config.timings.tick(), Arc::new(()));
        let users = Arc::downgrade(&in_use);
        let delay = move |tries| match tries {
            // A client that is dropped while reconnecting would otherwise keep retrying forever.
            _ if users.strong_count() == 0 => Duration::MAX,
            0 | 1 => Duration::ZERO,
            _ => retry,
        };
        let options = login(config, redactor)?
            .name(format!("agent-health {}", names::token(&config.host)))
            .connection_timeout(timeout)
            .request_timeout(Some(timeout))
            .ping_interval(timeout * 2)
            .reconnect_delay_callback(delay);
        let client = options.connect(config.servers()?).await.map_err(|e| explain(&e, redactor))?;
        let (config, redactor) = (Arc::clone(config), redactor.clone());
        Ok(Self { client, config, redactor, timeout, _in_use: in_use })
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    /// The largest payload that the server takes.
    pub(crate) fn room(&self) -> usize {
        self.client.max_payload().saturating_sub(HEADER_BYTES)
    }

    /// Adds an error entry to the stream. The server drops it if it recently saw the same id.
    pub(crate) async fn ship(&self, id: &str, entry: Vec<u8>) -> Result<u64, FleetError> {
        let mut headers = HeaderMap::new();
        headers.insert("Nats-Msg-Id", id);
        self.publish(Stream::Errors, &names::token(&self.config.host), headers, entry).await
    }

    async fn publish(
        &self,
        stream: Stream,
        key: &str,
        headers: HeaderMap,
        payload: Vec<u8>,
    ) -> Result<u64, FleetError> {
        let request = Request::new().headers(headers).payload(payload.into());
        match self.ask::<Ack>(stream.subject(&self.config, key), request).await {
            // Nobody listens on the subject: the stream is gone, or is electing its leader.
            Err(FleetError::NoJetStream) => Err(FleetError::NoAnswer),
            answer => answer?
                .map(|ack| ack.seq)
                .map_err(|api_error| self.to_fleet_error(stream, api_error)),
        }
    }

    /// Calls `$JS.API.<verb>.<stream>`.
    async fn api<T: DeserializeOwned>(
        &self,
        verb: &str,
        stream: Stream,
        body: &Value,
    ) -> Result<Result<T, ApiError>, FleetError> {
        let subject = format!("$JS.API.{verb}.{}", stream.name(&self.config));
        self.ask(subject, Request::new().payload(body.to_string().into())).await
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        subject: String,
        request: Request,
    ) -> Result<Result<T, ApiError>, FleetError> {
        #[derive(Deserialize)]
        struct Failed {
            error: ApiError,
        }
        self.require_connection()?;
        let reply = tokio::time::timeout(self.timeout, self.client.send_request(subject, request));
        let reply = reply.await.map_err(|_| FleetError::NoAnswer)?;
        let reply = reply.map_err(|error| match error.kind() {
            RequestErrorKind::NoResponders => FleetError::NoJetStream,
            RequestErrorKind::MaxPayloadExceeded => FleetError::TooLarge,
            _ => FleetError::NoAnswer,
        })?;
        if let Ok(Failed { error }) = serde_json::from_slice(&reply.payload) {
            return Ok(Err(error));
        }
        let unreadable = |_| FleetError::Server("its answer cannot be read".into());
        serde_json::from_slice(&reply.payload).map(Ok).map_err(unreadable)
    }

    /// Fails if disconnected. The client would otherwise buffer the request and send it much later.
    fn require_connection(&self) -> Result<(), FleetError> {
        let lost = || FleetError::Unreachable("the connection was lost".into());
        self.is_connected().then_some(()).ok_or_else(lost)
    }

    fn to_fleet_error(&self, stream: Stream, mut api_error: ApiError) -> FleetError {
        wire::clean(&mut api_error.description, wire::LABEL_CHARS, &self.redactor);
        let (replicas, reason) = (self.config.replicas.unwrap_or(1), api_error.description);
        match api_error.err_code {
            10008 | 10118 => FleetError::NoAnswer,
            10039 | 10076 => FleetError::NoJetStream,
            10059 => FleetError::Missing(stream.name(&self.config)),
            10071 | 10164 => FleetError::Conflict,
            10005 | 10023 | 10074 if replicas > 1 => FleetError::Replicas { replicas, reason },
            _ => FleetError::Server(reason),
        }
    }
}

fn login(config: &FleetConfig, redactor: &Redactor) -> Result<ConnectOptions, FleetError> {
    if let Some(cause) = config.unusable.clone() {
        return Err(FleetError::Credentials(cause));
    }
    let mut options = ConnectOptions::new();
    match config.user_info() {
        Some((user, Some(password))) => options = options.user_and_password(user, password),
        Some((token, None)) => options = options.token(token),
        None => {}
    }
    if let Some(token) = &config.token {
        options = options.token(token.expose_secret().into());
    }
    if let Some(path) = &config.credentials {
        let unusable = |error| FleetError::Credentials(format!("{}: {error}", path.display()));
        let content = files::read_text(path, MAX_CREDENTIALS_BYTES).map_err(unusable)?;
        let is_secret = |word: &&str| word.starts_with("SU") || word.starts_with("eyJ");
        content.split_whitespace().filter(is_secret).for_each(|secret| redactor.learn(secret));
        let lines: Vec<_> = content.lines().map(str::trim).collect();
        options = options.credentials(&(lines.join("\n") + "\n")).map_err(unusable)?;
    }
    // Read the files first: the client's errors name no file, and it would hang on a FIFO.
    for path in config.ca.iter().chain(config.identity.iter().flat_map(|(cert, key)| [cert, key])) {
        let unusable = |error| FleetError::Tls(format!("{}: {error}", path.display()));
        files::read(path, MAX_CREDENTIALS_BYTES).map_err(unusable)?;
    }
    if let Some(ca) = config.ca.clone() {
        options = options.add_root_certificates(ca);
    }
    if let Some((cert, key)) = config.identity.clone() {
        options = options.add_client_certificate(cert, key);
    }
    Ok(options)
}

fn explain(error: &ConnectError, redactor: &Redactor) -> FleetError {
    let source = std::error::Error::source(error).unwrap_or(error);
    let mut cause = text::error_chain(source);
    wire::clean(&mut cause, wire::LABEL_CHARS, redactor);
    match error.kind() {
        ConnectErrorKind::AuthorizationViolation => FleetError::Refused,
        ConnectErrorKind::Authentication => FleetError::Credentials(cause),
        ConnectErrorKind::Tls => FleetError::Tls(cause),
        // The client reports a failed handshake as any other I/O error.
        _ if cause.contains("certificate") || cause.contains("alert") => FleetError::Tls(cause),
        _ => FleetError::Unreachable(cause),
    }
}
