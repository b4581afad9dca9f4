//! Keeps the connection and the bucket, and writes this host's report.

use std::sync::Arc;

use health_core::{Outcome, support::lock};
use tokio::time::{Instant, sleep_until};

use super::{
    shared::{Link, Shared},
    upkeep::Upkeep,
};
use crate::{
    FleetError,
    bus::{Bus, Stream, Write},
    findings::{self, Topic},
    names,
    report::HostReport,
};

pub(super) async fn run(shared: Arc<Shared>) {
    let mut changes = shared.engine.subscribe();
    let (mut connection, mut bucket) = (None, Upkeep::new(Stream::Bucket));
    loop {
        let began = Instant::now();
        let result = report(&shared, &mut connection, &mut bucket).await;
        let is_up = result.is_ok();
        note(&shared, result, &bucket);
        // However fast results change, a host writes once in a tick.
        sleep_until(began + shared.pace.tick()).await;
        if is_up {
            tokio::select! {
                () = sleep_until(began + shared.pace.0) => {}
                () = shared.report_now.notified() => {}
                Some(_) = changes.next() => {}
            }
        }
    }
}

async fn report(
    shared: &Arc<Shared>,
    connection: &mut Option<Bus>,
    bucket: &mut Upkeep,
) -> Result<Bus, FleetError> {
    // The old client goes on trying, as it knows the cluster's other servers. A new one reads the
    // credentials again, and says why it fails.
    let bus = match connection.clone().filter(Bus::is_connected) {
        Some(bus) => bus,
        None => Bus::connect(&shared.config, shared.redactor(), shared.pace.timeout()).await?,
    };
    *connection = Some(bus.clone());
    bucket.prepare(shared, &bus).await?;
    publish(shared, &bus, false).await.inspect_err(|_| bucket.doubt())?;
    Ok(bus)
}

fn note(shared: &Shared, result: Result<Bus, FleetError>, bucket: &Upkeep) {
    let (fleet, host, now) = (&shared.config.name, &shared.config.host, shared.now());
    let error = result.as_ref().err().cloned();
    {
        let mut link = lock(&shared.link);
        match (result, &*link) {
            (Ok(bus), _) => *link = Link::Up(bus),
            (Err(_), Link::Up(_)) => *link = Link::Down { since: now },
            (Err(_), Link::Down { .. }) => {}
        }
    }
    let trouble = error.map(|error| match shared.is_cut_off() {
        true => findings::warning(&format!("Cut off from fleet {fleet}"), &error).confirmed(),
        false => Outcome::skipped(format!("Connecting: {error}")),
    });
    shared.find(Topic::Connection, trouble, &format!("Reporting to fleet {fleet} as {host}"));
    shared.find(Topic::Bucket, bucket.trouble(shared), "The bucket is in order");

    let clash = lock(&shared.name).clashes(now).then(|| {
        Outcome::warning(format!("Another daemon also reports as {host}"))
            .fix("Give each its own `host` in [fleet]")
    });
    shared.find(Topic::Name, clash, "This host has its name to itself");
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
    let found = bus.get(&names::host_key(&shared.config.host)).await?;
    let theirs = found.as_ref().and_then(|it| HostReport::decode(&it.payload, &bus.redactor).ok());
    let rival = theirs.filter(|it| it.instance != shared.instance && !it.stopped);
    let revision = found.map_or(0, |item| item.revision);
    lock(&shared.name).found(revision, rival.map(|it| it.pace()), shared.now());
    write(shared, bus, stopped).await
}

async fn write(shared: &Arc<Shared>, bus: &Bus, stopped: bool) -> Result<(), FleetError> {
    let (revision, name_clash) = {
        let name = lock(&shared.name);
        (name.revision, name.clashes(shared.now()))
    };
    let summary = shared.report().summary();
    let mut report = HostReport {
        instance: shared.instance.clone(),
        release: env!("CARGO_PKG_VERSION").into(),
        interval_ms: shared.pace.millis(),
        stopped,
        name_clash,
        issue_count: summary.issues.len(),
        summary: Some(summary),
        ..HostReport::default()
    };
    let mut serials = lock(&shared.handover).describe(&mut report);
    // The key has never been written, so the bucket is not the one that the notices were put in.
    let is_first = revision == 0;
    if is_first {
        report.notices.iter_mut().for_each(|notice| notice.revision = None);
    }
    let bytes = report.fit(bus.room());
    serials.truncate(report.notices.len());

    let key = names::host_key(&shared.config.host);
    let revision = bus.swap(&key, revision, Write::Put(bytes)).await?;
    lock(&shared.name).wrote(revision);
    if !serials.is_empty() {
        let published = shared.hand_over(move |handover| {
            if is_first {
                handover.unpublish();
            }
            handover.published(&serials, revision);
        });
        published.await;
    }
    Ok(())
}
