//! Creates and configures the fleet's two streams.

use std::time::Duration;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, json};

use super::Bus;
use crate::{FleetConfig, FleetError, timings::REPORT_RETENTION};

const BUCKET_BYTES: u64 = 256 << 20;
const ERROR_BYTES: u64 = 1 << 30;
const ERROR_AGE: Duration = Duration::from_secs(7 * 86_400);
const NAME_IN_USE: u32 = 10058;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    /// The key-value bucket, which holds host reports, the leader's lease and the alert ledger.
    Bucket,
    Errors,
}

#[derive(Deserialize)]
pub(crate) struct StreamInfo {
    config: Map<String, Value>,
    pub(crate) state: StreamState,
}

#[derive(Clone, Copy, Deserialize)]
pub(crate) struct StreamState {
    pub(crate) first_seq: u64,
    pub(crate) last_seq: u64,
}

impl Stream {
    pub(crate) fn name(self, config: &FleetConfig) -> String {
        match self {
            Self::Bucket => format!("KV_agent-health-{}", config.name),
            Self::Errors => format!("agent-health-{}-errors", config.name),
        }
    }

    pub(super) fn subject(self, config: &FleetConfig, key: &str) -> String {
        match self {
            Self::Bucket => format!("$KV.agent-health-{}.{key}", config.name),
            Self::Errors => format!("agent-health.{}.errors.{key}", config.name),
        }
    }

    fn defaults(self, config: &FleetConfig) -> Map<String, Value> {
        let mut stream = object(match self {
            Self::Bucket => json!({
                "max_age": nanos(REPORT_RETENTION), "max_bytes": BUCKET_BYTES, "discard": "new",
                "max_msgs_per_subject": 1, "allow_rollup_hdrs": true, "deny_delete": true,
            }),
            Self::Errors => json!({ "max_age": nanos(ERROR_AGE), "max_bytes": ERROR_BYTES }),
        });
        stream.extend(object(json!({
            "name": self.name(config), "subjects": [self.subject(config, ">")],
            "storage": "file", "num_replicas": 1,
        })));
        stream
    }

    /// Only the values set in this host's settings, so that a host with none changes nothing.
    fn chosen(self, config: &FleetConfig) -> Map<String, Value> {
        let mut chosen = object(json!({
            "num_replicas": config.replicas,
            "max_age": config.max_age.filter(|_| self == Self::Errors).map(nanos),
            "max_bytes": config.max_bytes.filter(|_| self == Self::Errors),
        }));
        chosen.retain(|_, value| !value.is_null());
        chosen
    }
}

pub(super) fn nanos(span: Duration) -> u64 {
    span.as_nanos().try_into().unwrap_or(u64::MAX)
}

fn object(value: Value) -> Map<String, Value> {
    if let Value::Object(fields) = value { fields } else { Map::new() }
}

impl Bus {
    pub(crate) async fn info(&self, stream: Stream) -> Result<StreamInfo, FleetError> {
        self.api("STREAM.INFO", stream, &json!({}))
            .await?
            .map_err(|no| self.to_fleet_error(stream, no))
    }

    /// Creates the stream if it is missing, and returns whether it did.
    pub(crate) async fn ensure_exists(&self, stream: Stream) -> Result<bool, FleetError> {
        match self.info(stream).await {
            Err(FleetError::Missing(_)) => {}
            other => return other.map(|_| false),
        }
        let mut wanted = stream.defaults(&self.config);
        wanted.extend(stream.chosen(&self.config));
        match self.api::<IgnoredAny>("STREAM.CREATE", stream, &wanted.into()).await? {
            Err(no) if no.err_code != NAME_IN_USE => Err(self.to_fleet_error(stream, no)),
            _ => Ok(true),
        }
    }

    /// Updates the stream's replicas and limits to match the settings.
    pub(crate) async fn adjust(&self, stream: Stream) -> Result<(), FleetError> {
        let present = self.info(stream).await?.config;
        let mut wanted = present.clone();
        wanted.extend(stream.chosen(&self.config));
        if wanted == present {
            return Ok(());
        }
        // A standalone 2.9 server accepts any replica count in an update, but keeps one copy.
        let replicas = self.config.replicas.unwrap_or(1);
        if replicas > 1 && self.client.server_info().cluster.is_none() {
            let reason = "the server is in no cluster".into();
            return Err(FleetError::Replicas { replicas, reason });
        }
        let updated = self.api::<IgnoredAny>("STREAM.UPDATE", stream, &wanted.into()).await?;
        updated.map(drop).map_err(|no| self.to_fleet_error(stream, no))
    }
}
