//! `[fleet]`: the NATS server that joins this host to others.

use std::path::PathBuf;

use agent_health::{
    AgentHealthBuilder, Environment,
    fleet::{FleetConfig, FleetConfigBuilder, FleetError},
};
use serde::{Deserialize, Deserializer};

use super::values::{self, Secret, Span};

/// A placeholder for an address that is in a variable, used until the environment is available.
const ANY_URL: &str = "127.0.0.1";

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    url: Option<String>,
    url_env: Option<String>,
    name: Option<String>,
    host: Option<String>,
    report_interval: Option<Span>,
    observe: Option<bool>,
    token: Option<String>,
    token_env: Option<String>,
    credentials: Option<PathBuf>,
    ca: Option<PathBuf>,
    cert: Option<PathBuf>,
    key: Option<PathBuf>,
    replicas: Option<usize>,
    max_age: Option<Span>,
    max_mib: Option<u64>,
}

pub(super) struct Fleet {
    url: Secret,
    token: Option<Secret>,
    keys: Keys,
}

impl<'de> Deserialize<'de> for Fleet {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        values::validated::<Keys, _, _>(from)
    }
}

impl TryFrom<Keys> for Fleet {
    type Error = String;

    fn try_from(mut keys: Keys) -> Result<Self, String> {
        if keys.cert.is_some() != keys.key.is_some() {
            return Err("give both `cert` and `key`, or neither".into());
        }
        let url = Secret::either("url", keys.url.take(), keys.url_env.take())?;
        let url = url.ok_or("[fleet] needs `url`, such as \"nats://127.0.0.1:4222\"")?;
        let token = Secret::either("token", keys.token.take(), keys.token_env.take())?;
        let fleet = Self { url, token, keys };
        fleet.config(&Environment::new("/")).map_err(|error| error.to_string())?;
        Ok(fleet)
    }
}

impl Fleet {
    /// `env` resolves the paths of the settings file.
    pub(super) fn apply(
        &self,
        builder: AgentHealthBuilder,
        env: &Environment,
    ) -> AgentHealthBuilder {
        // The config was validated when the file was read, and no variable can make it invalid.
        self.config(env).into_iter().fold(builder, AgentHealthBuilder::fleet)
    }

    fn config(&self, env: &Environment) -> Result<FleetConfig, FleetError> {
        let keys = self.keys.clone();
        let mut config = self.address(env);
        macro_rules! set {
            ($($method:ident: $value:expr),* $(,)?) => {
                $(config = $value.into_iter().fold(config, FleetConfigBuilder::$method);)*
            };
        }
        set! {
            name: keys.name,
            host: keys.host,
            report_interval: keys.report_interval.map(|span| span.0),
            observe: keys.observe,
            credentials: keys.credentials.map(|path| env.resolve(path)),
            ca: keys.ca.map(|path| env.resolve(path)),
            replicas: keys.replicas,
            max_age: keys.max_age.map(|span| span.0),
            max_bytes: keys.max_mib.map(|mib| mib.saturating_mul(1 << 20)),
        }
        if let Some((cert, key)) = keys.cert.zip(keys.key) {
            config = config.client_certificate(env.resolve(cert), env.resolve(key));
        }
        match self.token.as_ref().map(|token| token.resolve(env)) {
            Some(Ok(token)) => config.token(token),
            Some(Err(unset)) => config.unusable(unset.to_string()),
            None => config,
        }
        .build()
    }

    /// An unset or invalid variable becomes a failing check, so that commands still run without it.
    fn address(&self, env: &Environment) -> FleetConfigBuilder {
        let unusable = |cause: String| FleetConfig::builder(ANY_URL).unusable(cause);
        match (&self.url, self.url.resolve(env)) {
            (Secret::Variable(name), Ok(url))
                if FleetConfig::builder(url).host("x").build().is_err() =>
            {
                unusable(format!("{name} is not the address of a NATS server"))
            }
            (_, Ok(url)) => FleetConfig::builder(url),
            (_, Err(unset)) => unusable(unset.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_that_cannot_work_are_refused_by_name() {
        for (keys, complaint) in [
            ("name = 'prod'", "needs `url`"),
            ("url = 'http://me:hunter22@x'", "`url` must be like"),
            ("url = 'x'\nname = 'a.b'", "`name` must be"),
            ("url = 'x'\nhost = \"a\\nb\"", "`host` must be"),
            ("url = 'x'\nreport_interval = '1ms'", "`report_interval` must be"),
            ("url = 'x'\nreplicas = 0", "`replicas` must be"),
            ("url = 'x'\nmax_mib = 0", "`max_mib` must be"),
            ("url = 'x'\ncert = 'c.pem'", "both `cert` and `key`"),
            ("url = 'x'\ntoken = 't'\ncredentials = 'c'", "cannot be used together"),
        ] {
            let error = toml::from_str::<Fleet>(keys).err().unwrap();
            assert!(error.message().contains(complaint), "{keys}: {error}");
            assert!(!error.message().contains("hunter22"));
        }
    }
}
