//! What a host does about alerts without a leader: it sends its own, and checks its own findings.

use std::sync::Arc;

use health_core::{Category, Scope, alert::Round, support::lock};

use super::{
    sending::{self, Sender},
    shared::Shared,
};

/// The name under which the fleet's own findings go to the alert rule.
const OBSERVER: &str = "fleet";

/// Sends the alerts that no leader has taken in time.
pub(super) async fn send_overdue(shared: Arc<Shared>) {
    let mut sender = Sender::new(shared.config.host.clone());
    loop {
        shared.rest().await;
        shared.review_alerting();
        // Two hosts of one name overwrite each other's reports, so neither is sure to be heard.
        let isolated = shared.is_cut_off() || lock(&shared.name).clashes(shared.now());
        let (overdue, before, firing) = {
            let handover = lock(&shared.handover);
            let overdue = handover.overdue(isolated, shared.pace, shared.now());
            (overdue, handover.outbox.clone(), handover.firing_alone())
        };
        let mut outbox = before.clone();
        overdue.iter().for_each(|(_, alert)| outbox.push(alert.clone()));
        let time = shared.engine.context().now();
        let attempts = sender.send(&shared, &mut outbox, &firing, time).await;
        sending::note(&shared, &attempts);

        let is_told = !outbox.has_untold();
        outbox.drop_untold();
        if overdue.is_empty() && outbox == before {
            continue;
        }
        let changed = shared.hand_over(move |handover| {
            handover.outbox = outbox;
            if is_told { handover.sent(&overdue) } else { handover.disown() }
        });
        if changed.await {
            shared.report_now.notify_one();
        }
    }
}

/// Runs the fleet's checks whenever a finding changes, so that it does not wait for a round.
pub(super) async fn check_on_news(shared: Arc<Shared>) {
    loop {
        shared.check_now.notified().await;
        let report = shared.engine.run(Scope::all().category(Category::FLEET).unattended()).await;
        shared.observe(Round::whole(OBSERVER, report)).await;
        shared.rest().await;
    }
}
