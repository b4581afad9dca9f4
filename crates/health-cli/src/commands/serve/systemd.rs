//! Status notifications for systemd. Without a service manager, nothing is sent.

use agent_health::api::Daemon;
use health_core::support::text;
use sd_notify::NotifyState;

/// Keeps the line in `systemctl status` current.
pub(super) async fn report_status(daemon: &Daemon) {
    let mut report = daemon.report();
    loop {
        let issues = text::count(report.issues().len(), "issue");
        let status =
            if report.verified() == 0 { "nothing verified" } else { report.status().as_str() };
        notify(&[NotifyState::Status(&format!("{status}, {issues}"))]);
        report = daemon.changed(&report).await;
    }
}

pub(super) fn notify(states: &[NotifyState]) {
    if !states.is_empty()
        && let Err(error) = sd_notify::notify(states)
    {
        tracing::debug!("the service manager could not be notified: {error}");
    }
}
