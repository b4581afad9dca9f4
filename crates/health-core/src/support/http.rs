//! The HTTP client that all crates use, and descriptions of its failures.

use std::{error::Error, io, sync::Arc, time::Duration};

use reqwest::{Client, ClientBuilder, Response, Url, redirect::Policy};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

const MAX_REDIRECTS: usize = 5;

/// Why a request got no usable reply. The text never holds the URL, which may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HttpFailure {
    /// The host name has no address.
    #[error("the host name could not be resolved (DNS)")]
    Dns,
    /// Nothing listens there.
    #[error("the connection was refused")]
    Refused,
    /// The handshake or the certificate failed.
    #[error("TLS failed: {0}")]
    Tls(String),
    /// The client's timeout passed.
    #[error("the request timed out")]
    Timeout,
    /// The body is over the caller's limit.
    #[error("the reply is larger than {0} bytes")]
    TooLarge(usize),
    /// Any other failure, with the message of its innermost cause.
    #[error("{0}")]
    Other(String),
}

impl From<reqwest::Error> for HttpFailure {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        if error.is_timeout() {
            return Self::Timeout;
        }
        let mut deepest = String::new();
        for cause in std::iter::successors(Some(&error as &dyn Error), |&error| cause_of(error)) {
            deepest = cause.to_string();
            if cause.is::<rustls::Error>() {
                return Self::Tls(deepest);
            }
            // hyper's resolver error has no public type.
            if deepest.starts_with("dns error") {
                return Self::Dns;
            }
            match cause.downcast_ref::<io::Error>().map(io::Error::kind) {
                Some(io::ErrorKind::ConnectionRefused) => return Self::Refused,
                Some(io::ErrorKind::TimedOut) => return Self::Timeout,
                _ => {}
            }
        }
        Self::Other(deepest)
    }
}

/// `io::Error::source` passes over the error that it wraps, which is the one we look for.
fn cause_of<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(inner) => Some(inner),
        None => error.source(),
    }
}

/// A client for requests to the origin of `url`. See [`builder`].
pub fn client(url: &Url, timeout: Duration) -> Result<Client, HttpFailure> {
    Ok(builder(url)?.timeout(timeout).build()?)
}

/// A builder with the system's roots and proxy, and no timeout.
///
/// A redirect to another origin is returned and not followed, so that a key stays with the host it
/// was meant for. Loopback never goes through a proxy.
pub fn builder(url: &Url) -> Result<ClientBuilder, HttpFailure> {
    let local = is_loopback(url);
    let tls_failure = |error: rustls::Error| HttpFailure::Tls(error.to_string());
    let tls = ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()
        .map_err(tls_failure)?;
    let tls = if local && url.scheme() == "http" {
        // Loading the system's roots takes longer than a whole local request.
        tls.with_root_certificates(RootCertStore::empty())
    } else {
        tls.with_platform_verifier().map_err(tls_failure)?
    };
    let builder = Client::builder()
        .tls_backend_preconfigured(tls.with_no_client_auth())
        .user_agent(concat!("agent-health/", env!("CARGO_PKG_VERSION")))
        .referer(false)
        .redirect(Policy::custom(|attempt| match attempt.previous() {
            hops @ [.., from] if hops.len() <= MAX_REDIRECTS && stays(from, attempt.url()) => {
                attempt.follow()
            }
            _ => attempt.stop(),
        }));
    Ok(if local { builder.no_proxy() } else { builder })
}

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is small and quick to build"
)]
fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn stays(from: &Url, to: &Url) -> bool {
    let upgrade = to.scheme() == "https" && from.port().is_none() && to.port().is_none();
    from.origin() == to.origin() || (upgrade && from.host() == to.host())
}

/// The URL in `text`, if it is one of HTTP or HTTPS.
pub fn parse_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Whether the URL names this machine.
fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let address = host.parse::<std::net::IpAddr>();
    host == "localhost" || address.is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
}

/// Reads a body of at most `limit` bytes.
pub async fn body(mut response: Response, limit: usize) -> Result<Vec<u8>, HttpFailure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Err(HttpFailure::TooLarge(limit));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
