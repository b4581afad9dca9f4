//! The HTTP code that the channels share: a secret URL, posting to it, and classifying errors.

use std::time::Duration;

use chrono::{DateTime, Utc};
use health_core::{
    Redactor,
    alert::ChannelError,
    support::{
        digest::Digest,
        http::{self, HttpFailure},
        text,
    },
};
use reqwest::{RequestBuilder, StatusCode, Url, redirect::Policy};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

const TIMEOUT: Duration = Duration::from_secs(10);
/// The longest `Retry-After` that is waited out here. Longer waits are left to the alerter.
const SHORT_WAIT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 64 << 10;
/// Shorter parts of a URL are not redacted, since they are likely to be ordinary words.
const SECRET_PART_BYTES: usize = 16;

#[derive(Clone, Debug)]
pub(crate) struct Endpoint {
    url: SecretString,
    token: Option<SecretString>,
}

/// The service's reply, successful or not.
pub(crate) struct Reply {
    status: StatusCode,
    retry_after: Option<Duration>,
    /// Without the endpoint's secrets.
    text: String,
    pub(crate) json: Value,
    is_final: bool,
}

impl Endpoint {
    pub(crate) fn new(url: &str) -> Self {
        Self { url: url.trim().into(), token: None }
    }

    pub(crate) fn bearer(self, token: &str) -> Self {
        Self { token: Some(token.trim().into()), ..self }
    }

    pub(crate) fn url(&self) -> Result<Url, ChannelError> {
        if self.token.as_ref().is_some_and(|token| !is_one_word(token.expose_secret())) {
            let cause = "the token is empty, or has a space or a character outside ASCII";
            return Err(ChannelError::new(cause).fix("Copy the token again"));
        }
        let bad = |why: &str| {
            ChannelError::new(format!("the URL is not valid: {why}"))
                .fix("Give the channel its full URL, starting with https://")
        };
        let url = Url::parse(self.url.expose_secret()).map_err(|error| bad(&error.to_string()))?;
        if matches!(url.scheme(), "http" | "https") { Ok(url) } else { Err(bad("it is not HTTP")) }
    }

    pub(crate) fn fingerprint(&self) -> String {
        let secrets = [&self.url].into_iter().chain(&self.token).map(ExposeSecret::expose_secret);
        secrets.fold(Digest::EMPTY, Digest::with).short()
    }

    pub(crate) fn teach(&self, redactor: &Redactor) {
        self.register_parts(redactor, SECRET_PART_BYTES);
    }

    fn register_parts(&self, redactor: &Redactor, min_bytes: usize) {
        self.token.iter().for_each(|token| redactor.learn(token.expose_secret()));
        let Ok(url) = Url::parse(self.url.expose_secret()) else { return };
        // A server's bare address is no secret, and checks may need to name it.
        if url.path() != "/" || url.query().is_some() {
            redactor.learn(self.url.expose_secret());
        }
        redactor.learn_if_secret("url", url.as_str());
        redactor.learn(url.password().unwrap_or_default());
        let values = url.query_pairs().map(|(_, value)| value.into_owned());
        let parts = url.path().split('/').map(String::from).chain(values);
        parts.filter(|part| part.len() >= min_bytes).for_each(|part| redactor.learn(&part));
    }

    /// Posts to `url`, which is this endpoint's or made from it. When asked for a short wait, it
    /// waits and posts once more.
    pub(crate) async fn post(
        &self,
        url: Url,
        now: DateTime<Utc>,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Reply, ChannelError> {
        let posting = async {
            // A redirected POST becomes a GET, whose success would pass for a delivery.
            let client = http::builder(&url)?.redirect(Policy::none()).timeout(TIMEOUT).build()?;
            let request = || fill(client.post(url.clone()));
            let reply = self.exchange(request(), now).await?;
            match reply.retry_after {
                Some(wait) if wait <= SHORT_WAIT => {
                    tokio::time::sleep(wait).await;
                    self.exchange(request(), now).await
                }
                _ => Ok(reply),
            }
        };
        posting.await.map_err(|failure| {
            ChannelError::new(failure.to_string()).fix("Check the network and the channel's URL")
        })
    }

    async fn exchange(
        &self,
        mut request: RequestBuilder,
        now: DateTime<Utc>,
    ) -> Result<Reply, HttpFailure> {
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose_secret());
        }
        let response = request.send().await?;
        let (status, header) = (response.status(), retry_after_header(&response, now));
        // The status decides success. The body only adds an explanation, so ignore errors in
        // reading it.
        let body = http::body(response, MAX_REPLY_BYTES).await.unwrap_or_default();
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();

        // Telegram and Discord put the wait in the body, under different keys.
        let in_body = json["parameters"]["retry_after"].as_f64().or(json["retry_after"].as_f64());
        let in_body = in_body.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let retry_after = header.max(in_body).filter(|_| !status.is_success());

        let said = ["description", "message", "error"].iter().find_map(|key| json[key].as_str());
        let said = said.or(json.as_str()).map_or(String::from_utf8_lossy(&body), Into::into);
        // Error pages often echo the path.
        let redactor = Redactor::new();
        self.register_parts(&redactor, 0);
        let text = text::safe_line(&said, 200, &redactor);
        Ok(Reply { status, retry_after, text, json, is_final: false })
    }
}

impl Reply {
    /// Sets the statuses that the service documents as permanent. An HTML page with such a status
    /// comes from a proxy and may be temporary.
    pub(crate) fn final_on(self, statuses: &[u16]) -> Self {
        Self {
            is_final: statuses.contains(&self.status.as_u16()) && !self.text.starts_with('<'),
            ..self
        }
    }

    /// Checks for success. An HTML reply counts as failure, since these services never send one.
    pub(crate) fn accepted(&self) -> Result<(), ChannelError> {
        self.succeeded()?;
        if self.text.starts_with('<') {
            return Err(ChannelError::new("a web page answered in place of the service").fix(
                "Check the channel's URL, and that no login page or proxy is in front of it",
            ));
        }
        Ok(())
    }

    pub(crate) fn succeeded(&self) -> Result<(), ChannelError> {
        if self.status.is_success() { Ok(()) } else { Err(self.refusal()) }
    }

    pub(crate) fn refusal(&self) -> ChannelError {
        let mut cause = format!("HTTP {}", self.status.as_u16());
        if !self.text.is_empty() && !self.text.starts_with('<') {
            cause = format!("{cause}: {}", self.text);
        }
        let error = ChannelError::new(cause).fix(match self.status.as_u16() {
            300..=399 => "Give the channel the URL that this one redirects to",
            401 | 403 => "Check the channel's token, and that it may post there",
            404 | 410 => "Check the channel's URL or token; it may have been revoked",
            429 => "Wait for the service's rate limit to pass",
            500.. => "Wait for the service to recover",
            _ => "Check the channel's settings",
        });
        match self.retry_after {
            Some(wait) => error.retry_after(wait),
            None if self.is_final => error.for_good(),
            None => error,
        }
    }
}

/// The wait that a `Retry-After` header asks for, given in seconds or as a date.
fn retry_after_header(response: &reqwest::Response, now: DateTime<Utc>) -> Option<Duration> {
    let value = response.headers().get(reqwest::header::RETRY_AFTER)?.to_str().ok()?.trim();
    match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => (DateTime::parse_from_rfc2822(value).ok()?.to_utc() - now).to_std().ok(),
    }
}

fn is_one_word(token: &str) -> bool {
    !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic())
}

/// A message's text as its head and the alerts below it.
pub(crate) fn head_and_body(text: &str) -> (&str, &str) {
    text.split_once("\n\n").unwrap_or((text, ""))
}
