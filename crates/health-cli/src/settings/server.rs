//! `[server]`: where the daemon listens, and who may call it.

use std::{
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroUsize,
    str::FromStr,
};

use agent_health::{
    AgentHealthBuilder, Environment,
    api::{Access, DaemonBuilder},
};
use serde::{Deserialize, Deserializer};

use super::values::{Secret, Unset, require_web_url, validated};

pub(crate) const TOKEN_VARIABLE: &str = "AGENT_HEALTH_TOKEN";

/// An IP address or `localhost`, and a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Listen(pub(crate) SocketAddr);

impl Default for Listen {
    fn default() -> Self {
        Self((Ipv4Addr::LOCALHOST, 8877).into())
    }
}

impl FromStr for Listen {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let address = text.replacen("localhost:", "127.0.0.1:", 1).parse().map(Self);
        address
            .map_err(|_| format!("`{text}` is not an address and a port, such as 127.0.0.1:8877"))
    }
}

impl TryFrom<String> for Listen {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[derive(Default)]
pub(crate) struct Server {
    pub(crate) listen: Listen,
    pub(crate) max_connections: Option<NonZeroUsize>,
    token: Option<Secret>,
    ping_url: Option<Secret>,
    settings_url: Option<String>,
    access: Access,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Keys {
    listen: Listen,
    max_connections: Option<NonZeroUsize>,
    token: Option<String>,
    token_env: Option<String>,
    ping_url: Option<String>,
    ping_url_env: Option<String>,
    settings_url: Option<String>,
    allowed_hosts: Vec<String>,
    allowed_origins: Vec<String>,
}

impl<'de> Deserialize<'de> for Server {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        validated::<Keys, _, _>(from)
    }
}

impl TryFrom<Keys> for Server {
    type Error = String;

    fn try_from(keys: Keys) -> Result<Self, String> {
        for (key, url) in [("ping_url", &keys.ping_url), ("settings_url", &keys.settings_url)] {
            url.iter().try_for_each(|url| require_web_url(&format!("`{key}`"), url))?;
        }
        if keys.token.as_ref().is_some_and(|token| token.trim().is_empty()) {
            return Err("`token` is empty".into());
        }
        let mut access = keys.allowed_hosts.iter().fold(Access::new(), |it, h| it.allow_host(h));
        for origin in &keys.allowed_origins {
            let refused = |why| format!("`allowed_origins` has \"{origin}\", but {why}");
            access = access.allow_origin(origin).map_err(refused)?;
        }
        Ok(Self {
            listen: keys.listen,
            max_connections: keys.max_connections,
            token: Secret::either("token", keys.token, keys.token_env)?,
            ping_url: Secret::either("ping_url", keys.ping_url, keys.ping_url_env)?,
            settings_url: keys.settings_url,
            access,
        })
    }
}

impl Server {
    /// The usual variable may be unset. One of the user's choosing may not, or a typo would leave
    /// the daemon open.
    pub(crate) fn token<'a>(&'a self, env: &'a Environment) -> Result<Option<&'a str>, Unset> {
        match &self.token {
            Some(Secret::Variable(name)) if name == TOKEN_VARIABLE => Ok(env.var(name)),
            Some(secret) => secret.resolve(env).map(Some),
            None => Ok(env.var(TOKEN_VARIABLE)),
        }
    }

    pub(crate) fn access(&self, env: &Environment) -> Result<Access, Unset> {
        Ok(self.token(env)?.into_iter().fold(self.access.clone(), Access::token))
    }

    /// Keeps this section's secrets out of what any command prints or logs.
    pub(super) fn teach(
        &self,
        builder: AgentHealthBuilder,
        env: &Environment,
    ) -> AgentHealthBuilder {
        let secrets = self.token.iter().chain(&self.ping_url);
        secrets
            .filter_map(|secret| secret.resolve(env).ok())
            .fold(builder, AgentHealthBuilder::secret)
    }

    pub(crate) fn apply(
        &self,
        mut daemon: DaemonBuilder,
        env: &Environment,
    ) -> Result<DaemonBuilder, Unset> {
        if let Some(url) = &self.ping_url {
            daemon = daemon.ping_url(url.resolve(env)?);
        }
        daemon = self.settings_url.iter().fold(daemon, DaemonBuilder::settings_url);
        Ok(daemon.access(self.access(env)?))
    }
}
