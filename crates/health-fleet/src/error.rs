//! Fleet errors, each with a suggested fix.

/// Why the fleet could not be reached or used. The text holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FleetError {
    /// A setting is invalid.
    #[error("`{key}` {reason}")]
    #[non_exhaustive]
    Setting {
        /// The setting.
        key: &'static str,
        /// What is wrong with it.
        reason: String,
    },
    /// No server could be reached.
    #[error("NATS cannot be reached: {0}")]
    Unreachable(String),
    /// The credentials could not be read.
    #[error("cannot log in to NATS: {0}")]
    Credentials(String),
    /// The server rejected the credentials, or requires credentials and got none.
    #[error("NATS refused this host's credentials")]
    Refused,
    /// The handshake or a certificate failed.
    #[error("TLS with NATS failed: {0}")]
    Tls(String),
    /// The server or the account runs without JetStream.
    #[error("JetStream is not enabled on the NATS server, or for this account")]
    NoJetStream,
    /// The server is there, but JetStream did not answer in time.
    #[error("JetStream does not answer")]
    NoAnswer,
    /// The fleet has no such stream or bucket.
    #[error("NATS has no stream {0}")]
    Missing(String),
    /// There are too few servers for the replicas.
    #[error("NATS cannot keep {replicas} replicas: {reason}")]
    #[non_exhaustive]
    Replicas {
        /// How many were asked for.
        replicas: usize,
        /// What the server said.
        reason: String,
    },
    /// Another host wrote the same key first.
    #[error("another host wrote the same key first")]
    Conflict,
    /// A message is over the server's `max_payload`.
    #[error("a message is larger than the server's max_payload")]
    TooLarge,
    /// Any other error from the server, with its message.
    #[error("JetStream refused: {0}")]
    Server(String),
    /// The alert ledger was written by a later release, in a format that this one cannot read.
    #[error("a later release has written the record of alerts")]
    LaterRelease,
    /// The search text is invalid, for example too long.
    #[error("{0}")]
    Search(String),
    /// The fleet has no host of this name.
    #[error("the fleet has no host `{0}`")]
    UnknownHost(String),
    /// The host cannot be retired, since its next report would bring it back.
    #[error("`{0}` is still reporting")]
    StillReporting(String),
}

impl FleetError {
    /// What to do about it.
    pub fn fix_hint(&self) -> &'static str {
        match self {
            Self::Setting { .. } => "Correct the setting in [fleet]",
            Self::Unreachable(_) => "Start the server (nats-server -js), or correct url in [fleet]",
            Self::Credentials(_) => "Provide what the message names, or correct [fleet]",
            Self::Refused => "Correct token or credentials in [fleet]",
            Self::Tls(_) => "Check ca, cert and key in [fleet], and the name in the certificate",
            Self::NoJetStream => "Start the server with -js, and enable JetStream for the account",
            Self::NoAnswer => {
                "Check that most of the NATS servers run, and that this user may use JetStream"
            }
            Self::Missing(_) => {
                "Check name in [fleet], and that a host runs `agent-health serve` and lists no fleet issue"
            }
            Self::Replicas { .. } => "Start more NATS servers, or lower replicas in [fleet]",
            Self::Conflict => "Try again",
            Self::TooLarge => "Raise max_payload in the server's configuration",
            Self::Server(_) => {
                "Raise that limit of JetStream; for storage, you can lower max_mib in [fleet]"
            }
            Self::LaterRelease => "Upgrade agent-health on this host",
            Self::Search(_) => "Search for a shorter text",
            Self::UnknownHost(_) => "List the hosts with: agent-health fleet",
            Self::StillReporting(_) => "Stop its daemon first, or take [fleet] out of its settings",
        }
    }
}
