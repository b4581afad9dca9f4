//! Prometheus Alertmanager. It identifies an alert by its labels, and expires one that is not
//! resent.

use std::{collections::BTreeMap, time::Duration};

use chrono::TimeDelta;
use health_core::{
    Redactor, Severity,
    alert::{Alert, Channel, ChannelError, Message, Reason},
    async_trait,
    support::time,
};
use serde_json::{Value, json};

use crate::endpoint::Endpoint;

const PATH: &str = "/api/v2/alerts";
const RESEND: Duration = Duration::from_secs(60);
/// How long an alert stays active without being resent. Long enough for an hourly cron job.
const HOLD: TimeDelta = TimeDelta::minutes(90);
/// A one-off alert has no recovery, so it stays active just long enough to be routed.
const ONE_OFF_HOLD: TimeDelta = TimeDelta::minutes(10);
/// Resolve alerts slightly in the past, in case the server's clock is behind ours.
const ENDED: TimeDelta = TimeDelta::minutes(-1);

/// Keeps Alertmanager's list of alerts in step with the open incidents.
///
/// The labels are `alertname="AgentHealth"`, `instance`, `check_id`, `category`, `severity`
/// and, for a project's check, `project`.
#[derive(Clone, Debug)]
pub struct Alertmanager(Endpoint);

impl Alertmanager {
    /// The channel of the Alertmanager at this address, with or without `/api/v2/alerts`.
    pub fn new(url: impl AsRef<str>) -> Self {
        Self(Endpoint::new(url.as_ref()))
    }

    /// Sets a bearer token, for a proxy in front of it.
    #[must_use]
    pub fn token(self, token: impl AsRef<str>) -> Self {
        Self(self.0.bearer(token.as_ref()))
    }
}

fn postable(message: &Message) -> Vec<Value> {
    let now = message.timestamp();
    // What comes later is newer, and replaces what has the same labels.
    let mut latest = BTreeMap::<(String, Severity), (&Alert, TimeDelta)>::new();
    for alert in message.alerts().iter().chain(message.firing()) {
        let hold = match alert.reason {
            Reason::OneOff => ONE_OFF_HOLD,
            reason if reason.is_closing() => ENDED,
            _ => HOLD,
        };
        latest.insert((alert.key(), alert.severity), (alert, hold));
    }
    // Severity is a label, so a change of severity makes a new alert and the old one must end.
    for alert in message.alerts() {
        if let Some(former) = alert.previous_severity {
            latest.entry((alert.key(), former)).or_insert((alert, ENDED));
        }
    }
    let entry = |((_, severity), (alert, hold)): ((String, Severity), (&Alert, TimeDelta))| {
        let mut annotations = json!({
            "summary": alert.headline.as_ref().unwrap_or(&alert.name),
            "description": format!("{}: {}", alert.name, alert.message),
        });
        if !alert.fix_hint.is_empty() {
            annotations["fix"] = json!(alert.fix_hint);
        }
        if let Some(cause) = &alert.caused_by {
            annotations["caused_by"] = json!(cause);
        }
        let end = now.checked_add_signed(hold).unwrap_or(now);
        let mut labels = json!({
            "alertname": "AgentHealth",
            "instance": message.host(),
            "check_id": alert.check_id,
            "category": alert.category,
            "severity": if alert.is_test() { json!("info") } else { json!(severity) },
        });
        if let Some(project) = &alert.project {
            labels["project"] = json!(project);
        }
        json!({
            "labels": labels,
            "annotations": annotations,
            "startsAt": time::iso(&alert.since.min(now).min(end)),
            "endsAt": time::iso(&end),
        })
    };
    latest.into_iter().map(entry).collect()
}

#[async_trait]
impl Channel for Alertmanager {
    fn kind(&self) -> &str {
        "alertmanager"
    }

    async fn send(&self, message: &Message) -> Result<(), ChannelError> {
        let mut url = self.0.url()?;
        url.set_path(&format!("{}{PATH}", url.path().trim_end_matches('/').trim_end_matches(PATH)));
        let body = postable(message);
        self.0.post(url, message.timestamp(), |post| post.json(&body)).await?.accepted()
    }

    fn ready(&self) -> Result<(), ChannelError> {
        self.0.url().map(drop)
    }

    fn resend(&self) -> Option<Duration> {
        Some(RESEND)
    }

    fn teach(&self, redactor: &Redactor) {
        self.0.teach(redactor);
    }
}
