//! A host's fleet settings: the server's address, the credentials and the host's name.

use std::{path::PathBuf, time::Duration};

use async_nats::ServerAddr;
use health_core::{
    Redactor,
    support::{host_name, time},
};
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};

use crate::{
    FleetError, names,
    timings::{LONGEST_INTERVAL, SHORTEST_INTERVAL, Timings},
};

/// The settings of one host in a fleet.
#[derive(Clone, Debug)]
pub struct FleetConfig {
    url: SecretString,
    pub(crate) name: String,
    pub(crate) host: String,
    pub(crate) timings: Timings,
    pub(crate) observe: bool,
    pub(crate) token: Option<SecretString>,
    pub(crate) unusable: Option<String>,
    pub(crate) credentials: Option<PathBuf>,
    pub(crate) ca: Option<PathBuf>,
    pub(crate) identity: Option<(PathBuf, PathBuf)>,
    pub(crate) replicas: Option<usize>,
    pub(crate) max_age: Option<Duration>,
    pub(crate) max_bytes: Option<u64>,
}

impl FleetConfig {
    /// Starts from the address of a server, or of several with commas between them.
    pub fn builder(url: impl Into<String>) -> FleetConfigBuilder {
        FleetConfigBuilder(Self {
            url: url.into().into(),
            name: "default".into(),
            host: host_name(),
            timings: Timings(Duration::from_secs(10)),
            observe: true,
            token: None,
            unusable: None,
            credentials: None,
            ca: None,
            identity: None,
            replicas: None,
            max_age: None,
            max_bytes: None,
        })
    }

    /// The fleet's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// This host's name in it.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Registers the token, and any password in the address, for redaction.
    #[doc(hidden)]
    pub fn teach(&self, redactor: &Redactor) {
        self.token.iter().for_each(|token| redactor.learn(token.expose_secret()));
        if let Some((user, password)) = self.user_info() {
            redactor.learn(&password.unwrap_or(user));
        }
    }

    /// The user and password in the address, or a token alone.
    pub(crate) fn user_info(&self) -> Option<(String, Option<String>)> {
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let servers = self.servers().ok()?;
        servers.iter().find_map(|it| Some((decode(it.username()?), it.password().map(decode))))
    }

    pub(crate) fn servers(&self) -> Result<Vec<ServerAddr>, FleetError> {
        let parse = |url: &str| url.trim().parse().ok().filter(|it: &ServerAddr| is_nats(it));
        let servers: Option<_> = self.url.expose_secret().split(',').map(parse).collect();
        // Do not quote the URL, since it may hold a password.
        let reason =
            "must be like nats://host:4222 or tls://host:4222, with commas between servers";
        servers.ok_or_else(|| FleetError::Setting { key: "url", reason: reason.into() })
    }
}

fn is_nats(server: &ServerAddr) -> bool {
    !server.is_websocket() && server.clone().into_inner().host_str().is_some_and(|h| !h.is_empty())
}

/// Makes a [`FleetConfig`].
#[derive(Clone, Debug)]
#[must_use]
pub struct FleetConfigBuilder(FleetConfig);

impl FleetConfigBuilder {
    /// Names the fleet, so that several can share a server. The default is `default`.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self(FleetConfig { name: name.into(), ..self.0 })
    }

    /// Names this host. The default is the system's host name.
    pub fn host(self, host: impl Into<String>) -> Self {
        Self(FleetConfig { host: host.into(), ..self.0 })
    }

    /// Sets how often this host reports. It counts as silent after three missed reports. The
    /// default is 10 s.
    pub fn report_interval(self, interval: Duration) -> Self {
        Self(FleetConfig { timings: Timings(interval), ..self.0 })
    }

    /// Sets whether this host reads all hosts' reports, which is required to become the leader. The
    /// default is on.
    pub fn observe(self, observe: bool) -> Self {
        Self(FleetConfig { observe, ..self.0 })
    }

    /// Logs in with a token.
    pub fn token(self, token: impl AsRef<str>) -> Self {
        Self(FleetConfig { token: Some(token.as_ref().trim().into()), ..self.0 })
    }

    /// Records why the token or the address could not be read. No connection is attempted, and
    /// `fleet_connection` reports this cause.
    #[doc(hidden)]
    pub fn unusable(self, cause: impl Into<String>) -> Self {
        Self(FleetConfig { unusable: Some(cause.into()), ..self.0 })
    }

    /// Logs in with a `.creds` file, which is read again whenever the server refuses it.
    pub fn credentials(self, path: impl Into<PathBuf>) -> Self {
        Self(FleetConfig { credentials: Some(path.into()), ..self.0 })
    }

    /// Requires TLS, and trusts the certificate authorities in this PEM file instead of the
    /// system's.
    pub fn ca(self, path: impl Into<PathBuf>) -> Self {
        Self(FleetConfig { ca: Some(path.into()), ..self.0 })
    }

    /// Requires TLS, and presents this client certificate. Both files are PEM.
    pub fn client_certificate(self, cert: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        Self(FleetConfig { identity: Some((cert.into(), key.into())), ..self.0 })
    }

    /// Sets how many servers keep a copy of everything. A new fleet has one.
    pub fn replicas(self, replicas: usize) -> Self {
        Self(FleetConfig { replicas: Some(replicas), ..self.0 })
    }

    /// Sets how long the server keeps errors. A new fleet keeps them for 7 days.
    pub fn max_age(self, age: Duration) -> Self {
        Self(FleetConfig { max_age: Some(age), ..self.0 })
    }

    /// Sets how many bytes of errors the server keeps. A new fleet keeps 1 GiB.
    pub fn max_bytes(self, bytes: u64) -> Self {
        Self(FleetConfig { max_bytes: Some(bytes), ..self.0 })
    }

    /// Validates the settings, and returns the first error if there is one.
    pub fn build(self) -> Result<FleetConfig, FleetError> {
        let config = self.0;
        let require = |holds: bool, key, reason: &str| match holds {
            true => Ok(()),
            false => Err(FleetError::Setting { key, reason: reason.into() }),
        };
        config.servers()?;
        require(names::is_fleet(&config.name), "name", "must be 1 to 32 letters, digits, - or _")?;
        require(names::is_host(&config.host), "host", "must be one line of 1 to 100 bytes")?;
        let Timings(interval) = config.timings;
        require(
            (SHORTEST_INTERVAL..=LONGEST_INTERVAL).contains(&interval),
            "report_interval",
            &format!("must be from 100ms to 1h, not {}", time::span(interval)),
        )?;
        let replicas = config.replicas.unwrap_or(1);
        require((1..=5).contains(&replicas), "replicas", "must be from 1 to 5")?;
        let is_kept = |age: Duration| (120..=100 * 366 * 86_400).contains(&age.as_secs());
        require(config.max_age.is_none_or(is_kept), "max_age", "must be from 2m to 100 years")?;
        let has_room = |bytes| (1 << 20..=1 << 50).contains(&bytes);
        require(config.max_bytes.is_none_or(has_room), "max_mib", "must be from 1 MiB to 1 PiB")?;
        let is_twice = config.token.is_some() && config.credentials.is_some();
        require(!is_twice, "token", "cannot be used together with `credentials`")?;
        Ok(config)
    }
}
