//! `serve`: the daemon as a process, with its settings and its signals.

mod settings_watch;
mod systemd;

use std::{net::SocketAddr, process::ExitCode, time::Duration};

use agent_health::{
    AgentHealth, Category, Engine, Scope,
    api::{Daemon, DaemonBuilder, ServeError, Server},
    monitor::{Performer, Registry, TeamManager},
};
use anyhow::{Result, anyhow};
use health_core::support::text;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sd_notify::NotifyState;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::{mpsc, oneshot},
};

use self::{
    settings_watch::SettingsWatch,
    systemd::{notify, report_status},
};
use crate::{
    invocation::Invocation,
    output, report_view, runtime,
    settings::{Listen, Settings, SettingsError, SettingsFile, Span},
};

/// Twice the default limit of connections.
const OPEN_FILES: u64 = 8_192;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The address and port; port 0 takes a free one [default: 127.0.0.1:8877]
    #[arg(long, value_name = "ADDR")]
    listen: Option<Listen>,
    #[command(flatten)]
    mcp: super::mcp::Discovery,
}

/// The settings in force, and what was made of them.
struct Current {
    settings: Settings,
    health: AgentHealth,
    address: SocketAddr,
    file: SettingsFile,
}

/// Requests a reload of the settings, with a channel for the confirmation.
type Looks = mpsc::UnboundedSender<oneshot::Sender<()>>;

pub(crate) fn run(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    allow_more_files();
    runtime::block_on(serve(args, invocation))?.map(|()| ExitCode::SUCCESS)
}

async fn serve(args: &Args, invocation: &Invocation) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;

    let mut settings_file = SettingsWatch::new(invocation.settings_path());
    let mut env_file = SettingsWatch::new(invocation.saved.path().into());
    let (looks, mut look_wanted) = mpsc::unbounded_channel();
    let (mut current, parts) = args.load(invocation, None, &looks)?;
    let daemon = parts.build();
    let mut server = Server::bind(&daemon, current.address).await?;
    if let Some(limit) = current.settings.server.max_connections {
        server = server.max_connections(limit.get());
    }
    output::note(format_args!("Listening on {}", server.url()));
    if current.settings.health_check_on_startup.unwrap_or(true) {
        tokio::spawn(print_startup_checks(current.health.engine().clone(), invocation.global.json));
    }
    #[cfg(feature = "fleet")]
    current.health.join_fleet(&daemon);
    notify(&[NotifyState::Ready]);

    let drive = async {
        let watchdog = sd_notify::watchdog_enabled();
        let mut settings_are_lost = false;
        loop {
            let wait = daemon.tick().min(watchdog.map_or(Duration::MAX, |period| period / 2));
            notify(watchdog.map(|_| NotifyState::Watchdog).as_slice());
            let (must_reload, waiting) = tokio::select! {
                () = tokio::time::sleep(wait) => (false, None),
                waiting = look_wanted.recv() => (false, waiting),
                _ = hangup.recv() => (true, None),
                _ = interrupt.recv() => break,
                _ = terminate.recv() => break,
            };
            let has_changed = settings_file.has_changed().await;
            settings_are_lost =
                settings_file.is_gone() && (has_changed || settings_are_lost) && !must_reload;
            let has_changed = env_file.has_changed().await || has_changed;
            if has_changed && settings_are_lost {
                // Keep the old settings: without them there is no channel on which to report the
                // problem.
                let path = invocation.env.show(invocation.settings_path());
                keep_old_settings(&format!("{path} is gone"), &daemon, &current);
            } else if has_changed || must_reload {
                args.reload(invocation, &daemon, &mut current, &looks).await;
            }
            waiting.into_iter().for_each(|waiting| _ = waiting.send(()));
        }
    };
    tokio::select! {
        () = drive => {}
        never = server.run() => match never {},
        never = report_status(&daemon) => never,
    }
    notify(&[NotifyState::Stopping]);
    daemon.stop().await;
    #[cfg(feature = "fleet")]
    current.health.leave_fleet().await;
    Ok(())
}

impl Args {
    fn load(
        &self,
        invocation: &Invocation,
        old: Option<&Current>,
        looks: &Looks,
    ) -> Result<(Current, DaemonBuilder)> {
        let invocation = &invocation.reread();
        let settings = invocation.settings()?;
        let Listen(wanted) = self.listen.unwrap_or(settings.server.listen);
        let address = old.map_or(wanted, |old| old.address);
        if address != wanted {
            tracing::warn!("the new `listen` needs a restart");
        }
        let advise = |error: ServeError| anyhow!("{error}: set AGENT_HEALTH_TOKEN");
        settings.server.access(&invocation.env)?.permits(address).map_err(advise)?;

        let teams = teams(&settings, old, invocation);
        let file = invocation.settings_file();
        let builder =
            invocation.builder_of(&settings, file.clone()).mcp(|servers| self.mcp.apply(servers));
        let health = builder.teams(teams).build();
        let mut parts = settings.server.apply(health.daemon(), &invocation.env)?;
        if let Some(Span(interval)) = settings.interval {
            parts = parts.interval(interval);
        }
        if let Some(limit) = settings.traces.tokens_per_hour() {
            parts = parts.tokens_per_hour(limit);
        }
        let looks = looks.clone();
        let parts = parts.before_forced_round(move || {
            let (done, looked) = oneshot::channel();
            let _ = looks.send(done);
            async { _ = looked.await }
        });
        Ok((Current { settings, health, address, file }, parts))
    }

    async fn reload(
        &self,
        invocation: &Invocation,
        daemon: &Daemon,
        current: &mut Current,
        looks: &Looks,
    ) {
        if let Ok(now) = NotifyState::monotonic_usec_now() {
            notify(&[NotifyState::Reloading, now]);
        }
        match self.load(invocation, Some(current), looks) {
            Ok((new, parts)) => {
                #[cfg(feature = "fleet")]
                current.health.leave_fleet().await;
                daemon.reload(parts).await;
                #[cfg(feature = "fleet")]
                new.health.join_fleet(daemon);
                *current = new;
                tracing::info!("the settings were reloaded");
            }
            Err(error) => {
                let redactor = current.health.engine().context().redactor();
                let cause = text::safe_line(&text::error_chain(error.as_ref()), 1_000, redactor);
                tracing::error!("the old settings stay: {cause}");
                let brief =
                    error.downcast_ref::<SettingsError>().map(|it| it.brief(&invocation.env));
                keep_old_settings(&brief.unwrap_or(cause), daemon, current);
            }
        }
        notify(&[NotifyState::Ready]);
    }
}

fn keep_old_settings(why: &str, daemon: &Daemon, current: &Current) {
    current.file.set_fault(format!("The daemon keeps its old settings: {why}"));
    let daemon = daemon.clone();
    tokio::spawn(async move { daemon.check(Scope::all().category(Category::CONFIG)).await });
}

/// The old manager, with the reactions that it has under way, unless its settings have changed.
fn teams(settings: &Settings, old: Option<&Current>, invocation: &Invocation) -> TeamManager {
    let (thresholds, rules) = (&settings.monitor.0, settings.reactions(&invocation.env));
    if let Some(Current { settings, health, .. }) = old
        && (&settings.monitor.0, &settings.reactions(&invocation.env)) == (thresholds, &rules)
    {
        return health.teams().clone();
    }
    let teams = TeamManager::builder(thresholds.clone()).host_driven();
    if rules.is_empty() {
        return teams.build();
    }
    let registry = Registry::in_dir(invocation.home().state_dir());
    let log = invocation.builder(settings).error_log();
    let performer = Performer::new(invocation.env.clone(), registry, log);
    teams.rules(rules).handler(move |reaction| performer.clone().perform(reaction)).build()
}

/// It shares its run with the daemon's first.
async fn print_startup_checks(engine: Engine, json: bool) {
    let report = engine.run(Scope::startup().unattended()).await;
    // A closed stdout is no reason to stop serving.
    let _ = match report.last_check() {
        None => Ok(()),
        Some(_) if json => output::print_json(&report),
        Some(_) => output::print(report_view::results(&report, None, engine.context().env())),
    };
}

/// The usual soft limit of 1,024 is too low for a thousand members that keep their connections.
fn allow_more_files() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES));
    if limit.current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}
