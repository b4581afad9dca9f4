//! Results, alerts, reports and a channel for the tests of the rules.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use chrono::{DateTime, Utc};
use health_core::{
    Category, CheckInfo, CheckResult, Context, Environment, Outcome, Report,
    alert::{Alert, Alerter, Channel, ChannelError, Message, Reason, fleet::Outboxes},
    async_trait,
    support::lock,
};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use crate::report::HostReport;

pub(crate) fn context() -> Context {
    Context::new(Environment::new("/home/agent"))
}

pub(crate) fn result(id: &str, outcome: Outcome) -> CheckResult {
    outcome.into_result(&CheckInfo::new(id, id.to_uppercase(), Category::CONFIG), &context())
}

/// A critical result with this very message, not cleaned.
fn critical(id: &str, message: &str) -> CheckResult {
    let mut result = result(id, Outcome::critical(""));
    result.message = message.into();
    result
}

pub(crate) fn failure(id: &str, message: &str) -> Alert {
    let mut alert = Alert::one_off(&critical(id, message));
    alert.reason = Reason::Failing;
    alert
}

pub(crate) fn failing_report(ids: &[&str], message: &str) -> HostReport {
    let results = ids.iter().map(|id| critical(id, message)).collect();
    HostReport {
        instance: "1".into(),
        summary: Some(Report::new(results, context().now()).summary()),
        issue_count: ids.len(),
        open: ids.iter().map(ToString::to_string).collect(),
        ..HostReport::default()
    }
}

/// An alerter with one channel, on a clock that stands still.
pub(crate) struct Sender {
    alerter: Alerter,
    inbox: Arc<Inbox>,
    runtime: Runtime,
    _state_dir: TempDir,
}

/// The alerts that have arrived, or `None` while it is down.
#[derive(Default)]
struct Inbox(Mutex<Option<Vec<Alert>>>);

#[async_trait]
impl Channel for Inbox {
    fn kind(&self) -> &str {
        "inbox"
    }

    async fn send(&self, message: &Message) -> Result<(), ChannelError> {
        lock(&self.0)
            .as_mut()
            .ok_or(ChannelError::new("down"))?
            .extend_from_slice(message.alerts());
        Ok(())
    }
}

impl Sender {
    pub(crate) fn new(channel: &str) -> Self {
        let (inbox, state_dir) = (Arc::new(Inbox::default()), TempDir::new().unwrap());
        let alerter = Alerter::builder(context().env().clone(), &state_dir);
        Self {
            alerter: alerter.named_channel(channel, Arc::clone(&inbox)).build(),
            inbox,
            runtime: Builder::new_current_thread()
                .enable_time()
                .start_paused(true)
                .build()
                .unwrap(),
            _state_dir: state_dir,
        }
    }

    /// Sends what is due, and returns the alerts of the message if one has arrived.
    pub(crate) fn send(
        &self,
        outboxes: &mut Outboxes,
        is_up: bool,
        retry: Duration,
        time: DateTime<Utc>,
    ) -> Option<Vec<Alert>> {
        *lock(&self.inbox.0) = is_up.then(Vec::new);
        self.runtime.block_on(self.alerter.send_from(outboxes, "h0", &[], retry, time));
        lock(&self.inbox.0).take().filter(|alerts| !alerts.is_empty())
    }
}
