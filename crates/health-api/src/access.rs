//! Access control: the token, and the `Host` and `Origin` checks that keep other web pages out.

use std::net::IpAddr;

use axum::http::{HeaderMap, HeaderValue, StatusCode, header::*};
use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD};
use health_core::Redactor;
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;
use url::Url;

use crate::refusal::Refusal;

/// A browser cannot set headers on a WebSocket, so it sends the token as a subprotocol.
const TOKEN_PROTOCOL: &str = "token.";

/// The access rules of a daemon.
///
/// Without a token, a request must be addressed to loopback, which defeats DNS rebinding. With or
/// without one, a page from another origin is refused.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Access {
    token: Option<SecretString>,
    hosts: Vec<String>,
    origins: Vec<String>,
}

/// The text is not an origin.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an origin is a scheme, a host and perhaps a port, such as https://app.example.com")]
#[non_exhaustive]
pub struct InvalidOrigin;

impl Access {
    /// No token, loopback only, and no other origin.
    pub fn new() -> Self {
        Self::default()
    }

    /// Requires `Authorization: Bearer <token>` on each request. A blank token counts as none.
    pub fn token(self, token: &str) -> Self {
        Self { token: Some(token.trim()).filter(|it| !it.is_empty()).map(Into::into), ..self }
    }

    /// Accepts this host name as well as loopback. With a token and no allowed names, any host name
    /// is accepted.
    pub fn allow_host(mut self, name: &str) -> Self {
        self.hosts.push(host_name(name).into());
        self
    }

    /// Lets pages from this origin use the API and embed the status indicator.
    pub fn allow_origin(mut self, origin: &str) -> Result<Self, InvalidOrigin> {
        let is_bare = |url: &Url| url.has_host() && matches!(url.path(), "" | "/");
        let url = Url::parse(origin).ok().filter(is_bare).ok_or(InvalidOrigin)?;
        // Not `Url::origin`, which cannot represent a desktop app's `tauri://localhost`.
        self.origins.push(url[..url::Position::BeforePath].into());
        Ok(self)
    }

    pub(crate) fn has_token(&self) -> bool {
        self.token.is_some()
    }

    pub(crate) fn teach(&self, redactor: &Redactor) {
        self.token.iter().for_each(|token| redactor.learn(token.expose_secret()));
    }

    /// Checks a request's `Host` and `Origin`. Returns the origin if it is an allowed other site.
    pub(crate) fn admit(&self, headers: &HeaderMap) -> Result<Option<HeaderValue>, Refusal> {
        let forbidden = |reason| Refusal::new(StatusCode::FORBIDDEN, reason);
        let host = headers.get(HOST).map(|host| host.to_str().unwrap_or_default());
        // A browser always sends `Host`, so a request without it does not come from a web page.
        if host.is_some_and(|host| !self.answers_to(host_name(host))) {
            return Err(forbidden("this host name is not allowed; add it to allowed_hosts"));
        }
        let Some(header) = headers.get(ORIGIN) else { return Ok(None) };
        let origin = header.to_str().unwrap_or_default();
        let own = origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://"));
        if own.zip(host).is_some_and(|(own, host)| own.eq_ignore_ascii_case(host)) {
            Ok(None)
        } else if self.origins.iter().any(|allowed| allowed == origin) {
            Ok(Some(header.clone()))
        } else {
            Err(forbidden("pages of this origin are not allowed; add it to allowed_origins"))
        }
    }

    fn answers_to(&self, name: &str) -> bool {
        (self.token.is_some() && self.hosts.is_empty())
            || name.eq_ignore_ascii_case("localhost")
            || name.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
            || self.hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name))
    }

    pub(crate) fn authorize(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let Some(token) = &self.token else { return Ok(()) };
        let is_right = |given: &[u8]| given.ct_eq(token.expose_secret().as_bytes()).into();
        let bearer = headers.get(AUTHORIZATION).and_then(|value| {
            let (scheme, given) = value.as_bytes().split_at_checked("bearer ".len())?;
            scheme.eq_ignore_ascii_case(b"bearer ").then(|| given.trim_ascii())
        });
        let offered = || {
            let mut protocols = headers.get(SEC_WEBSOCKET_PROTOCOL)?.to_str().ok()?.split(',');
            let encoded = protocols.find_map(|it| it.trim().strip_prefix(TOKEN_PROTOCOL))?;
            BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()
        };
        if bearer.is_some_and(is_right) || offered().as_deref().is_some_and(is_right) {
            return Ok(());
        }
        let reason = "the token is missing or wrong; send it as a bearer token";
        Err(Refusal::new(StatusCode::UNAUTHORIZED, reason))
    }
}

/// An authority without its port and brackets.
fn host_name(authority: &str) -> &str {
    let is_port = |port: &str| port.bytes().all(|byte| byte.is_ascii_digit());
    let name = authority.rsplit_once(':').filter(|it| is_port(it.1)).map_or(authority, |it| it.0);
    name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(health_testkit::seeded(256))]

        #[test]
        fn only_loopback_itself_passes_for_loopback(
            name in r"localhost|127\.0\.0\.1|\[::1\]",
            before in "([a-z]{1,3}[.@])?",
            after in r"([.:@][a-z]{1,3}\.test)?",
            port in "(:[0-9]{1,5})?",
        ) {
            let host = format!("{before}{name}{after}{port}");
            let is_plain = before.is_empty() && after.is_empty();
            prop_assert_eq!(Access::new().answers_to(host_name(&host)), is_plain, "{}", host);
        }
    }
}
