//! Reads a stream in order. If a message may have been missed, the feed ends with an error.

use std::{num::NonZeroU64, time::Duration};

use async_nats::{Message, StatusCode, Subscriber};
use chrono::{DateTime, Utc};
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Bus, Stream, streams::nanos};
use crate::FleetError;

/// Limits the messages in flight to us, which must fit in the server's `max_pending`.
const BATCH: u64 = 512;
/// After this many pull requests expire with messages still pending, treat the feed as drained. One
/// expiry is not enough, since a stalled server lets requests expire. The server's pending count is
/// not enough either, since it can stay too high once messages are overwritten.
const UNFILLED_REQUESTS: usize = 3;
/// How long the server keeps an idle consumer.
const CONSUMER_IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// One stored message. A deleted key has an empty payload.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub(crate) subject: String,
    pub(crate) revision: u64,
    /// When it was stored, by the server's clock.
    pub(crate) stamp: DateTime<Utc>,
    pub(crate) payload: Vec<u8>,
}

#[derive(Clone, Copy)]
pub(crate) enum Start {
    First,
    At(u64),
}

#[derive(Deserialize)]
struct Consumer {
    name: String,
    created: DateTime<Utc>,
    num_pending: u64,
    config: ConsumerConfig,
}

#[derive(Deserialize)]
struct ConsumerConfig {
    /// The server's `max_request_batch`, if it has one.
    max_batch: Option<NonZeroU64>,
}

#[derive(Debug)]
pub(crate) struct Feed {
    bus: Bus,
    /// `stream.consumer`, the suffix of the API subjects for this consumer.
    address: String,
    inbox: String,
    replies: Subscriber,
    batch: u64,
    delivered: u64,
    /// How many more messages the current pull request may deliver.
    asked: u64,
    /// The server's time when the feed was opened.
    pub(crate) opened: DateTime<Utc>,
    /// The number of pending messages that the server last reported.
    pending: u64,
    /// How many pull requests have expired since the server last reported no pending messages.
    unfilled: usize,
}

impl Bus {
    pub(crate) async fn feed(
        &self,
        stream: Stream,
        keys: &str,
        start: Start,
    ) -> Result<Feed, FleetError> {
        let mut config = json!({
            "deliver_policy": "all", "ack_policy": "none", "mem_storage": true, "num_replicas": 1,
            "filter_subject": stream.subject(&self.config, keys),
            "inactive_threshold": nanos(CONSUMER_IDLE_TIMEOUT),
        });
        if let Start::At(sequence) = start {
            config["deliver_policy"] = "by_start_sequence".into();
            config["opt_start_seq"] = sequence.max(1).into();
        }
        let name = stream.name(&self.config);
        let body = json!({ "stream_name": name, "config": config });
        let consumer = self.create_consumer(stream, &body).await?;
        let inbox = self.client.new_inbox();
        Ok(Feed {
            replies: self
                .client
                .subscribe(inbox.clone())
                .await
                .map_err(|_| FleetError::NoAnswer)?,
            bus: self.clone(),
            address: format!("{name}.{}", consumer.name),
            inbox,
            batch: consumer.config.max_batch.map_or(BATCH, |most| most.get().min(BATCH)),
            delivered: 0,
            asked: 0,
            opened: consumer.created,
            pending: consumer.num_pending,
            unfilled: 0,
        })
    }

    /// Creates a consumer, retrying with growing timeouts. A cluster may place the consumer on a
    /// server that has died, and then never answers.
    async fn create_consumer(&self, stream: Stream, body: &Value) -> Result<Consumer, FleetError> {
        for share in [20, 20, 10, 10, 10, 5, 5, 5, 2, 1] {
            let timeout = (self.timeout / share).max(Duration::from_millis(250));
            let asked = tokio::time::timeout(timeout, self.api("CONSUMER.CREATE", stream, body));
            match asked.await {
                Err(_) | Ok(Err(FleetError::NoAnswer)) => {}
                Ok(answer) => return answer?.map_err(|no| self.to_fleet_error(stream, no)),
            }
        }
        Err(FleetError::NoAnswer)
    }
}

impl Feed {
    /// Returns the next message, or `None` if none arrives within `wait` and none is pending.
    pub(crate) async fn next(&mut self, wait: Duration) -> Result<Option<Item>, FleetError> {
        loop {
            let item = self.reply(wait).await?;
            if item.is_some() || self.is_drained() {
                return Ok(item);
            }
        }
    }

    async fn reply(&mut self, wait: Duration) -> Result<Option<Item>, FleetError> {
        if self.asked == 0 {
            self.bus.require_connection()?;
            let subject = format!("$JS.API.CONSUMER.MSG.NEXT.{}", self.address);
            let body = json!({ "batch": self.batch, "expires": nanos(wait) }).to_string();
            let sent = self.bus.client.publish_with_reply(subject, self.inbox.clone(), body.into());
            sent.await.map_err(|_| FleetError::NoAnswer)?;
            self.asked = self.batch;
        }
        let reply = tokio::time::timeout(wait + self.bus.timeout, self.replies.next()).await;
        let reply = reply.ok().flatten().ok_or(FleetError::NoAnswer)?;
        match reply.status {
            Some(StatusCode::TIMEOUT) => {
                self.asked = 0;
                self.unfilled += usize::from(!self.is_drained());
                if self.unfilled >= UNFILLED_REQUESTS {
                    self.pending = 0;
                }
                Ok(None)
            }
            Some(_) => Err(FleetError::NoAnswer),
            None => {
                (self.asked, self.delivered) = (self.asked - 1, self.delivered + 1);
                let in_order = parse(reply).filter(|(number, ..)| *number == self.delivered);
                let (_, pending, item) = in_order.ok_or(FleetError::NoAnswer)?;
                self.pending = pending;
                if pending == 0 {
                    self.unfilled = 0;
                }
                Ok(Some(item))
            }
        }
    }

    pub(crate) fn is_drained(&self) -> bool {
        self.pending == 0
    }

    /// The next message, or `None` once none is left.
    pub(crate) async fn next_stored(&mut self) -> Result<Option<Item>, FleetError> {
        if self.is_drained() { Ok(None) } else { self.next(Duration::from_millis(250)).await }
    }

    /// Deletes the consumer, so that the server need not wait for it to expire.
    pub(crate) async fn close(self) {
        let subject = format!("$JS.API.CONSUMER.DELETE.{}", self.address);
        let _ = self.bus.ask::<serde::de::IgnoredAny>(subject, Default::default()).await;
    }
}

/// Returns a message's position in the feed, the number still pending, and the message. They come
/// from its reply subject:
/// `$JS.ACK.[domain.account.]stream.consumer.tries.revision.number.nanos.pending[.token]`.
fn parse(message: Message) -> Option<(u64, u64, Item)> {
    let tokens: Vec<_> = message.reply.as_ref()?.split('.').collect();
    let [revision, number, nanos, pending, ..] =
        tokens.get(if tokens.len() == 9 { 5 } else { 7 }..)?
    else {
        return None;
    };
    let item = Item {
        subject: message.subject.to_string(),
        revision: revision.parse().ok()?,
        stamp: DateTime::from_timestamp_nanos(nanos.parse().ok()?),
        payload: message.payload.into(),
    };
    Some((number.parse().ok()?, pending.parse().ok()?, item))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(health_testkit::seeded(256))]

        #[test]
        fn both_forms_of_a_reply_subject_give_the_same_figures(
            [revision, number, pending]: [u64; 3],
            nanos in 0..i64::MAX,
            short in "[a-z.]{0,7}",
        ) {
            let read = |reply: String| {
                let (subject, reply, payload) = ("s".into(), Some(reply.into()), Default::default());
                let (headers, status, description) = (None, None, None);
                let message = Message { subject, reply, payload, headers, status, description, length: 0 };
                parse(message).map(|(number, pending, item)| [item.revision, number, pending])
            };
            let rest = format!("stream.consumer.1.{revision}.{number}.{nanos}.{pending}");
            for subject in [format!("$JS.ACK.{rest}"), format!("$JS.ACK._.a.{rest}"), format!("$JS.ACK.d.a.{rest}.t")] {
                prop_assert_eq!(read(subject), Some([revision, number, pending]));
            }
            prop_assert_eq!(read(short), None);
        }
    }
}
