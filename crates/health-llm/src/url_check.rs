//! A user's own check: a URL that must answer with success.

use std::time::Duration;

use health_core::{
    BoxError, Check, CheckInfo, Context, Outcome, async_trait,
    support::http::{self, HttpFailure},
};
use reqwest::{StatusCode, Url};

use crate::wording::{explain_transport, transport_kind};

/// Passes when a GET answers with a status from 200 to 399, as a Kubernetes probe does. Otherwise
/// it fails with the check's severity. The body is not read.
#[derive(Clone)]
pub struct UrlCheck {
    info: CheckInfo,
    url: String,
    fix_hint: Option<String>,
}

impl UrlCheck {
    /// A connectivity check on `url`.
    pub fn new(info: CheckInfo, url: impl Into<String>) -> Self {
        Self { info: info.connectivity(), url: url.into(), fix_hint: None }
    }

    /// Sets the fix that is shown when it fails.
    #[must_use]
    pub fn fix(self, hint: impl Into<String>) -> Self {
        Self { fix_hint: Some(hint.into()), ..self }
    }

    async fn status(&self, url: &Url) -> Result<StatusCode, HttpFailure> {
        Ok(http::client(url, self.info.timeout)?.get(url.clone()).send().await?.status())
    }

    fn failure(&self, message: String, fix: &str) -> Outcome {
        Outcome::new(self.info.severity, message).fix(self.fix_hint.as_deref().unwrap_or(fix))
    }
}

#[async_trait]
impl Check for UrlCheck {
    fn info(&self) -> CheckInfo {
        // Let our own timeout fire first, so that the result has the user's fix.
        self.info.clone().timeout(self.info.timeout.saturating_add(Duration::from_secs(1)))
    }

    async fn run(&self, cx: &Context) -> Result<Outcome, BoxError> {
        let url =
            Url::parse(&self.url).map_err(|error| format!("its URL is not valid: {error}"))?;
        // Hide the path if the whole URL is a secret, since the redactor would miss the shortened
        // form.
        let is_public = cx.redactor().redact(&self.url).contains(url.path());
        let path = if is_public { url.path() } else { "" };
        let shown = format!("{}{path}", url.origin().ascii_serialization());
        Ok(match self.status(&url).await {
            Ok(status) if status.is_success() || status.is_redirection() => {
                Outcome::ok(format!("{shown} answers {status}"))
            }
            Ok(status) => self
                .failure(format!("{shown} answers {status}"), "Look at that service's log")
                .detail("http_status", status.as_u16()),
            Err(failure) => {
                let (message, fix) = explain_transport(&failure, self.info.timeout);
                self.failure(format!("{shown} {message}"), fix)
                    .detail("kind", transport_kind(&failure))
            }
        })
    }
}
