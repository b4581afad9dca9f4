//! An HTTP client that sends heartbeats to a daemon and reads its teams.

use std::{path::Path, time::Duration};

use health_core::{
    Environment,
    support::{
        http::{self, HttpFailure},
        text,
    },
};
use health_monitor::{BeatReply, TeamHealth};
use reqwest::{Method, RequestBuilder, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::{Heartbeat, address::Address};

const MAX_REPLY_BYTES: usize = 64 << 20;

/// Why a request to a daemon failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    /// The address is not an HTTP URL.
    #[error("the daemon's address must be a URL such as http://127.0.0.1:8877")]
    InvalidUrl,
    /// The name cannot be used as a URL path segment.
    #[error("a member id or team name cannot be empty, `.` or `..`")]
    InvalidName,
    /// There was no reply, or the reply was not from a daemon.
    #[error("no daemon answers at {origin}: {cause}")]
    #[non_exhaustive]
    Unreachable {
        /// The address that was tried.
        origin: String,
        /// What happened.
        cause: String,
    },
    /// The daemon replied with an error.
    #[error("the daemon refused ({status}): {reason}")]
    #[non_exhaustive]
    Refused {
        /// The HTTP status.
        status: u16,
        /// The daemon's error message.
        reason: String,
    },
}

/// A client of one daemon.
#[derive(Clone, Debug)]
#[must_use]
pub struct Client {
    http: reqwest::Client,
    base: Url,
    token: Option<SecretString>,
    timeout: Duration,
}

impl Client {
    /// A client of the daemon at `url`, which includes the prefix that it is mounted under.
    pub fn new(url: &str) -> Result<Self, ClientError> {
        let base = http::parse_url(url).ok_or(ClientError::InvalidUrl)?;
        let http = http::builder(&base).and_then(|builder| Ok(builder.build()?));
        let http = http.map_err(|cause| unreachable(&base, cause))?;
        Ok(Self { http, base, token: None, timeout: Duration::from_secs(10) })
    }

    /// The URL in `AGENT_HEALTH_URL`, or else the one that a daemon recorded in this state folder.
    /// A daemon that was killed leaves its address behind.
    pub fn locate(env: &Environment, state_dir: impl AsRef<Path>) -> Option<String> {
        let chosen = env.var("AGENT_HEALTH_URL").map(Into::into);
        chosen.or_else(|| Some(Address::file(state_dir.as_ref()).load().ok()??.url))
    }

    /// Sends this token with each request.
    pub fn token(self, token: &str) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Sets how long a request may take. The default is 10 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sends a heartbeat, and returns the member's state.
    pub async fn beat(
        &self,
        team: &str,
        member: &str,
        beat: &Heartbeat,
    ) -> Result<BeatReply, ClientError> {
        self.send(self.request(Method::POST, &[team, "members", member, "heartbeat"])?.json(beat))
            .await
    }

    /// Takes a member out of its team.
    pub async fn leave(&self, team: &str, member: &str) -> Result<(), ClientError> {
        let request = self.request(Method::DELETE, &[team, "members", member])?;
        self.send::<IgnoredAny>(request).await.map(drop)
    }

    /// One team.
    pub async fn team(&self, name: &str) -> Result<TeamHealth, ClientError> {
        self.send(self.request(Method::GET, &[name])?).await
    }

    /// All teams.
    pub async fn teams(&self) -> Result<Vec<TeamHealth>, ClientError> {
        self.send(self.request(Method::GET, &[])?).await
    }

    fn request(&self, method: Method, under_teams: &[&str]) -> Result<RequestBuilder, ClientError> {
        if under_teams.iter().any(|name| matches!(*name, "" | "." | "..")) {
            return Err(ClientError::InvalidName);
        }
        let mut url = self.base.clone();
        (url.path_segments_mut().map_err(|()| ClientError::InvalidUrl)?)
            .pop_if_empty()
            .extend(["api", "teams"])
            .extend(under_teams);
        let request = self.http.request(method, url).timeout(self.timeout);
        Ok(self.token.iter().fold(request, |request, it| request.bearer_auth(it.expose_secret())))
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, ClientError> {
        let exchange = async {
            let response = request.send().await?;
            Ok::<_, HttpFailure>((response.status(), http::body(response, MAX_REPLY_BYTES).await?))
        };
        let (status, body) = exchange.await.map_err(|cause| unreachable(&self.base, cause))?;
        let stranger = || unreachable(&self.base, format!("another program replied ({status})"));
        if status.is_success() {
            return serde_json::from_slice(&body).map_err(|_| stranger());
        }
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let reason = text::one_line(body["error"].as_str().ok_or_else(stranger)?);
        Err(ClientError::Refused { status: status.as_u16(), reason })
    }
}

fn unreachable(url: &Url, cause: impl ToString) -> ClientError {
    let origin = url.origin().ascii_serialization();
    ClientError::Unreachable { origin, cause: cause.to_string() }
}
