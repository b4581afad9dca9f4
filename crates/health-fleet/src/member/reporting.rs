//! Maintains the connection and the bucket, and publishes this host's report.

use std::sync::Arc;

use health_core::{Mute, Outcome, support::lock};
use tokio::time::{Instant, sleep_until};

use super::{
    shared::{Link, Shared},
    stream_keeper::StreamKeeper,
};
use crate::{
    FleetError,
    bus::{Bus, Stream, Write},
    findings::{self, FleetCheck},
    names::{self, SILENT},
    report::HostReport,
};

pub(super) async fn run(shared: Arc<Shared>) {
    let mut changes = shared.engine.subscribe();
    let (mut connection, mut bucket) = (None, StreamKeeper::new(Stream::Bucket));
    loop {
        let began = Instant::now();
        let result = report(&shared, &mut connection, &mut bucket).await;
        let is_up = result.is_ok();
        note(&shared, result, &bucket);
        // Publish at most once per tick, however fast results change.
        sleep_until(began + shared.timings.tick()).await;
        if is_up {
            tokio::select! {
                () = sleep_until(began + shared.timings.0) => {}
                () = shared.report_now.notified() => {}
                Some(_) = changes.next() => {}
            }
        }
    }
}

async fn report(
    shared: &Arc<Shared>,
    connection: &mut Option<Bus>,
    bucket: &mut StreamKeeper,
) -> Result<Bus, FleetError> {
    // Keep the old client reconnecting, since it knows the cluster's other servers. Also try a new
    // one, which rereads the credentials and reports why it fails.
    let bus = match connection.clone().filter(Bus::is_connected) {
        Some(bus) => bus,
        None => Bus::connect(&shared.config, shared.redactor(), shared.timings.timeout()).await?,
    };
    *connection = Some(bus.clone());
    bucket.prepare(shared, &bus).await?;
    publish(shared, &bus, false).await.inspect_err(|_| bucket.recheck_soon())?;
    delete_fallback_report(shared, &bus).await?;
    Ok(bus)
}

/// Deletes any report that an earlier run left under the fallback name, which would otherwise
/// appear as a silent host.
async fn delete_fallback_report(shared: &Shared, bus: &Bus) -> Result<(), FleetError> {
    if !lock(&shared.name).has_deleted_fallback {
        let key = names::host_key(&shared.fallback_name);
        if let Some(left) = bus.get(&key).await?.filter(|item| !item.payload.is_empty()) {
            bus.swap(&key, left.revision, Write::Delete).await?;
        }
        lock(&shared.name).has_deleted_fallback = true;
    }
    Ok(())
}

fn note(shared: &Shared, result: Result<Bus, FleetError>, bucket: &StreamKeeper) {
    let (fleet, host, now) = (&shared.config.name, shared.reporting_name(), shared.now());
    let error = result.as_ref().err().cloned();
    {
        let mut link = lock(&shared.link);
        match (result, &*link) {
            (Ok(bus), _) => *link = Link::Up(bus),
            (Err(_), Link::Up(_)) => *link = Link::Down { since: now },
            (Err(_), Link::Down { .. }) => {}
        }
    }
    let problem = error.map(|error| match shared.is_cut_off() {
        true => findings::warning(&format!("Cut off from fleet {fleet}"), &error).confirmed(),
        false => Outcome::skipped(format!("Connecting: {error}")),
    });
    shared.set_outcome(
        FleetCheck::Connection,
        problem,
        &format!("Reporting to fleet {fleet} as {host}"),
    );
    shared.set_outcome(FleetCheck::Bucket, bucket.problem(shared), "The bucket is working");

    let uses_fallback = host != shared.config.host;
    let clash = (uses_fallback || lock(&shared.name).clashes(now)).then(|| {
        let moved =
            if uses_fallback { format!(", so this one reports as {host}") } else { String::new() };
        Outcome::warning(format!("Another daemon also reports as {}{moved}", shared.config.host))
            .fix("Give each its own `host` in [fleet]")
    });
    shared.set_outcome(FleetCheck::Name, clash, "No other daemon uses this host's name");
}

pub(super) async fn publish(
    shared: &Arc<Shared>,
    bus: &Bus,
    stopped: bool,
) -> Result<(), FleetError> {
    match write(shared, bus, stopped).await {
        Err(FleetError::Conflict) => {}
        other => return other,
    }
    let found = bus.get(&names::host_key(shared.reporting_name())).await?;
    let theirs = found.as_ref().and_then(|it| HostReport::decode(&it.payload, &bus.redactor).ok());
    let rival = theirs.filter(|it| it.instance != shared.instance && !it.stopped);
    let revision = found.map_or(0, |item| item.revision);
    let must_switch = {
        let mut name = lock(&shared.name);
        name.found(revision, rival.as_ref().map(HostReport::timings), shared.now());
        // Only one daemon switches names. It then stops writing this key, which ends the clash.
        name.clashes(shared.now())
            && !name.uses_fallback
            && rival.is_some_and(|it| it.instance < shared.instance)
    };
    if must_switch {
        let left = bus.get(&names::host_key(&shared.fallback_name)).await?;
        let mut name = lock(&shared.name);
        name.switch_to_fallback();
        name.found(left.map_or(0, |item| item.revision), None, shared.now());
        drop(name);
        lock(&shared.roster).rename_me(&shared.fallback_name);
    }
    write(shared, bus, stopped).await
}

async fn write(shared: &Arc<Shared>, bus: &Bus, stopped: bool) -> Result<(), FleetError> {
    let (revision, name_clash) = {
        let name = lock(&shared.name);
        (name.revision, name.uses_fallback || name.clashes(shared.now()))
    };
    let (summary, time) = (shared.report().summary(), shared.engine.context().now());
    let mutes = shared.alerter.mutes().list(time).unwrap_or_default();
    let muted_for = |which: fn(&&Mute) -> bool| {
        mutes
            .iter()
            .filter(which)
            .map(|mute| (mute.until - time).num_seconds().unsigned_abs())
            .max()
    };
    let mut report = HostReport {
        instance: shared.instance.clone(),
        release: env!("CARGO_PKG_VERSION").into(),
        interval_ms: shared.timings.millis(),
        stopped,
        name_clash,
        silence_muted_for: muted_for(|mute| mute.matches(SILENT)),
        // Only an exact pattern counts: muting `*` for local maintenance must not mute other hosts.
        all_silence_muted_for: muted_for(|mute| mute.pattern == SILENT),
        issue_count: summary.issues.len(),
        summary: Some(summary),
        ..HostReport::default()
    };
    let mut serials = lock(&shared.handover).describe(&mut report);
    // The key was never written, so the bucket is new and the notices' revisions are invalid.
    let is_first = revision == 0;
    if is_first {
        report.notices.iter_mut().for_each(|notice| notice.revision = None);
    }
    let bytes = report.fit(bus.room());
    serials.truncate(report.notices.len());

    let key = names::host_key(shared.reporting_name());
    let revision = bus.swap(&key, revision, Write::Put(bytes)).await?;
    lock(&shared.name).wrote(revision);
    if !serials.is_empty() {
        let published = shared.update_handover(move |handover| {
            if is_first {
                handover.unpublish();
            }
            handover.published(&serials, revision);
        });
        published.await;
    }
    Ok(())
}
