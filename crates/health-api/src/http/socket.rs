//! `/ws`: pushes the summary as it changes, and answers a few actions.

use std::time::Duration;

use axum::{
    extract::{
        State, WebSocketUpgrade,
        ws::{Message, WebSocket, rejection::WebSocketUpgradeRejection},
    },
    http::HeaderMap,
    response::Response,
};
use health_core::support::lock;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};

use super::{Refusal, SEND_TIMEOUT, errors::Search};
use crate::{Daemon, daemon::Topic};

const PROTOCOL: &str = "agent-health";
const MAX_MESSAGE_BYTES: usize = 16 << 10;
const PING_PERIOD: Duration = Duration::from_secs(15);
/// A client that has sent nothing for this long, not even a pong, is disconnected.
const SILENCE: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case", expecting = "an object with an `action`")]
enum Action {
    GetHealth,
    RunHealthCheck,
    GetHealthErrors(Search),
    Subscribe,
}

pub(super) async fn open(
    State(daemon): State<Daemon>,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, Refusal> {
    let upgrade = upgrade.map_err(|why| Refusal::new(why.status(), why.body_text()))?;
    let place = daemon.0.quotas.socket()?;
    let upgrade = upgrade
        .protocols([PROTOCOL])
        .read_buffer_size(4 << 10)
        .max_frame_size(MAX_MESSAGE_BYTES)
        .max_message_size(MAX_MESSAGE_BYTES);
    Ok(upgrade.on_upgrade(async move |socket| {
        let mut session = Session { daemon, socket, headers, subscribed: false };
        session.run().await;
        session.send(Message::Close(None)).await;
        drop(place);
    }))
}

/// Its methods return `None` when the session is over.
struct Session {
    daemon: Daemon,
    socket: WebSocket,
    /// The handshake's headers. They are checked again later, since the settings may change.
    headers: HeaderMap,
    subscribed: bool,
}

impl Session {
    async fn run(&mut self) -> Option<()> {
        let mut news = self.daemon.0.news.subscribe();
        let (mut seen, mut heard) = (*news.borrow_and_update(), Instant::now());
        let mut pings = interval_at(heard + PING_PERIOD, PING_PERIOD);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.send_summary().await?;
        while !seen.stopped {
            tokio::select! {
                message = self.socket.recv() => {
                    heard = Instant::now();
                    if let Message::Text(text) = message?.ok()? {
                        self.answer(&text).await?;
                    }
                }
                _ = news.changed() => {
                    let latest = *news.borrow_and_update();
                    self.push(latest.since(&std::mem::replace(&mut seen, latest))).await?;
                }
                _ = pings.tick() => {
                    (heard.elapsed() < SILENCE).then_some(())?;
                    self.send(Message::Ping(Default::default())).await?;
                    // Browsers do not expose pings to a page, so send a message as well.
                    self.send_topics(&[]).await?;
                }
            }
        }
        None
    }

    async fn answer(&mut self, text: &str) -> Option<()> {
        self.is_still_allowed()?;
        let refusal = match serde_json::from_str(text) {
            Ok(Action::GetHealth) => return self.send_summary().await,
            Ok(Action::Subscribe) => {
                self.subscribed = true;
                self.send_topics(&[Topic::Checks, Topic::Teams, Topic::Errors]).await?;
                return self.send_fleet().await;
            }
            // The summary that the round broadcasts serves as the reply.
            Ok(Action::RunHealthCheck) => match self.daemon.0.quotas.forced_run() {
                Ok(()) => {
                    drop(self.daemon.force_round());
                    return Some(());
                }
                Err(refusal) => refusal,
            },
            Ok(Action::GetHealthErrors(search)) => match search.entries(&self.daemon).await {
                Ok(errors) => {
                    return self
                        .send_json(json!({ "type": "health_errors", "errors": errors }))
                        .await;
                }
                Err(refusal) => refusal,
            },
            Err(error) => Refusal::bad_request(error),
        };
        self.send_json(json!({ "type": "error", "error": refusal.reason })).await
    }

    async fn push(&mut self, mut topics: Vec<Topic>) -> Option<()> {
        self.is_still_allowed()?;
        if topics.contains(&Topic::Summary) {
            self.send_summary().await?;
        }
        if topics.contains(&Topic::Fleet) {
            self.send_fleet().await?;
        }
        topics.retain(|topic| !matches!(topic, Topic::Summary | Topic::Fleet));
        if topics.is_empty() { Some(()) } else { self.send_topics(&topics).await }
    }

    fn is_still_allowed(&self) -> Option<()> {
        let access = &self.daemon.parts().access;
        access.admit(&self.headers).and_then(|_| access.authorize(&self.headers)).ok()
    }

    async fn send_summary(&mut self) -> Option<()> {
        self.send_json(json!({ "type": "health_update", "data": self.daemon.summary() })).await
    }

    async fn send_topics(&mut self, topics: &[Topic]) -> Option<()> {
        if !self.subscribed {
            return Some(());
        }
        self.send_json(json!({ "type": "changed", "topics": topics })).await
    }

    async fn send_fleet(&mut self) -> Option<()> {
        let fleet = lock(&self.daemon.0.fleet).clone().filter(|_| self.subscribed);
        let Some(fleet) = fleet else { return Some(()) };
        self.send(Message::text(format!(r#"{{"type":"fleet_update","data":{fleet}}}"#))).await
    }

    async fn send_json(&mut self, value: Value) -> Option<()> {
        self.send(Message::text(value.to_string())).await
    }

    async fn send(&mut self, message: Message) -> Option<()> {
        timeout(SEND_TIMEOUT, self.socket.send(message)).await.ok()?.ok()
    }
}
