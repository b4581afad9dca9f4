//! Reads and compare-and-swap writes on the key-value bucket.

use async_nats::HeaderMap;
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::json;

use super::{Bus, Item, Stream};
use crate::FleetError;

const NO_MESSAGE: u32 = 10037;

pub(crate) enum Write {
    Put(Vec<u8>),
    Delete,
}

#[derive(Deserialize)]
struct Fetched {
    message: Stored,
}

#[derive(Deserialize)]
struct Stored {
    subject: String,
    seq: u64,
    time: DateTime<Utc>,
    #[serde(default)]
    data: String,
}

impl Bus {
    /// Reads a key from the stream's leader, so the value is never stale.
    pub(crate) async fn get(&self, key: &str) -> Result<Option<Item>, FleetError> {
        let body = json!({ "last_by_subj": Stream::Bucket.subject(&self.config, key) });
        match self.api("STREAM.MSG.GET", Stream::Bucket, &body).await? {
            Ok(Fetched { message: Stored { subject, seq, time, data } }) => {
                let payload = BASE64_STANDARD.decode(data).unwrap_or_default();
                Ok(Some(Item { subject, revision: seq, stamp: time, payload }))
            }
            Err(no) if no.err_code == NO_MESSAGE => Ok(None),
            Err(no) => Err(self.to_fleet_error(Stream::Bucket, no)),
        }
    }

    /// Writes the key if it is at `revision`, where 0 means that it has never been written.
    pub(crate) async fn swap(
        &self,
        key: &str,
        revision: u64,
        write: Write,
    ) -> Result<u64, FleetError> {
        let mut headers = HeaderMap::new();
        headers.insert("Nats-Expected-Last-Subject-Sequence", revision.to_string());
        let payload = match write {
            Write::Put(payload) => payload,
            Write::Delete => {
                headers.insert("KV-Operation", "DEL");
                Vec::new()
            }
        };
        self.publish(Stream::Bucket, key, headers, payload).await
    }
}
