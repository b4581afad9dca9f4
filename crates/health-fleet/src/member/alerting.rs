//! The alerting that a host does without the leader.

use std::sync::Arc;

use health_core::{Category, DAEMON_OBSERVER, Scope, alert::Round, support::lock};

use super::shared::Shared;

/// Sends, through this host's own channels, the alerts that no leader has accepted in time.
pub(super) async fn send_overdue(shared: Arc<Shared>) {
    loop {
        shared.sleep_tick().await;
        shared.pick_up_alerts().await;
        shared.update_alerting_check();
        // Two hosts with one name overwrite each other's reports, so the leader may miss either.
        let isolated = shared.is_cut_off() || lock(&shared.name).clashes(shared.now());
        let (routes, time) = (shared.alerter.ready_routes(), shared.engine.context().now());
        let (overdue, before, (mut outboxes, firing)) = {
            let mut handover = lock(&shared.handover);
            let overdue = handover.overdue(isolated, shared.timings, shared.now());
            let alerts: Vec<_> = overdue.iter().map(|(_, alert)| alert.clone()).collect();
            (overdue, handover.outboxes.clone(), handover.outboxes_with(&alerts, &routes, time))
        };
        let host = &shared.config.host;
        shared.note_deliveries(
            &shared.alerter.send_from(&mut outboxes, host, &firing, shared.timings.0, time).await,
        );

        let is_sent = !routes.is_empty() && !outboxes.has_undelivered();
        if !is_sent {
            outboxes.withdraw_undelivered();
        }
        if overdue.is_empty() && before.as_ref() == Some(&outboxes) {
            continue;
        }
        let changed = shared.update_handover(move |handover| {
            handover.outboxes = Some(outboxes);
            if is_sent { handover.sent(&overdue) } else { handover.return_to_leader() }
        });
        if changed.await {
            shared.report_now.notify_one();
        }
    }
}

/// Runs the fleet's checks whenever an outcome changes, without waiting for the next round.
pub(super) async fn check_on_change(shared: Arc<Shared>) {
    loop {
        shared.check_now.notified().await;
        let mut running = shared.engine.start(Scope::all().category(Category::FLEET).unattended());
        while let Some(run) = running.next().await {
            shared.observe(Round::of_run(DAEMON_OBSERVER, &run, shared.report())).await;
        }
        shared.sleep_tick().await;
    }
}
