//! Checks on alerting itself: channels that fail to deliver, and state that is lost or unsaved.

use std::{io::Write, sync::Arc, time::Duration};

use async_trait::async_trait;

use super::{ChannelError, clock::within, deliver::Named, ledger::State, shared::Inner};
use crate::{Category, Check, CheckInfo, CheckSource, Context, Outcome, support::time, sync_check};

/// How long to warn after the state was rebuilt, so that other processes report it too.
const REBUILT_WARNING_PERIOD: Duration = Duration::from_secs(15 * 60);

pub(super) fn category() -> Category {
    Category::new("alerts")
}

pub(super) struct Findings(pub(super) Arc<Inner>);

#[async_trait]
impl CheckSource for Findings {
    fn category(&self) -> Category {
        category()
    }

    async fn checks(&self, _: &Context) -> Vec<Arc<dyn Check>> {
        let mut checks: Vec<Arc<dyn Check>> = Vec::new();
        for named in &self.0.channels {
            let id = format!("alert_channel:{}", named.name);
            let info = CheckInfo::new(id, format!("Alert Channel {}", named.name), category());
            let (inner, named) = (Arc::clone(&self.0), named.clone());
            checks.push(Arc::new(sync_check(info, move |_| channel(&inner, &named))));
        }
        // Omit this check for users who have never set up alerts.
        if !checks.is_empty() || self.0.ledger.path().symlink_metadata().is_ok() {
            let (inner, info) =
                (self.0.clone(), CheckInfo::new("alert_state", "Alert State", category()));
            checks.push(Arc::new(sync_check(info, move |cx| state(&inner, cx))));
        }
        checks
    }
}

fn channel(inner: &Inner, named: &Named) -> Outcome {
    let mut state = inner.ledger.read().ok().flatten().unwrap_or_default();
    let outbox = state.outboxes.0.remove(&named.name).unwrap_or_default();
    let failing =
        |what, error: ChannelError| error.to_outcome(what).detail("waiting", outbox.waiting.len());
    match (named.channel.ready(), outbox.failure.clone(), outbox.delivered) {
        (Err(error), ..) => failing("Alerts cannot be sent", error),
        (_, Some(error), _) if named.is_stopped(&outbox) => {
            failing("The channel is stopped, as its service has rejected it permanently", error)
        }
        (_, Some(error), _) => failing("The last message was not delivered", error),
        (_, _, Some(delivered)) => {
            Outcome::ok("The last message was delivered").detail("delivered", time::iso(&delivered))
        }
        _ => Outcome::skipped("Nothing was sent yet. To try it, run: agent-health alerts test"),
    }
}

fn state(inner: &Inner, cx: &Context) -> Outcome {
    let dir = inner.ledger.path().parent().unwrap_or(inner.ledger.path());
    let probe = || tempfile::tempfile_in(dir).and_then(|mut file| file.write_all(b"{}"));
    let refused = || {
        let error = probe().err().filter(|error| error.kind() != std::io::ErrorKind::NotFound)?;
        Some(format!("cannot write in {}: {}", cx.env().show(dir), error.kind()))
    };
    if let Some(cause) = inner.ledger.unsaved().or_else(refused) {
        return Outcome::warning(format!(
            "Alert state is not saved, so alerts may repeat: {cause}"
        ))
        .fix(format!("Free some disk space, or make {} writable", cx.env().show(dir)));
    }
    if let Err(error) = inner.mutes.list(cx.now()) {
        return Outcome::warning(format!("Mutes are not applied: {error}"))
            .fix("Delete the file, and set the mutes again");
    }
    let cause = match inner.ledger.read() {
        Err(error) => error.to_string(),
        Ok(Some(State { rebuilt: Some(it), .. }))
            if within(it.time, REBUILT_WARNING_PERIOD, cx.now()) =>
        {
            it.cause
        }
        Ok(_) => return Outcome::ok("Alert state is saved"),
    };
    Outcome::warning(format!("Alert state was lost and has been reset: {cause}"))
        .fix("Nothing, unless it happens again; open alerts may be sent a second time")
        .confirmed()
}
