//! `setup`: shows what a machine lacks to be watched, asks once and adds it; or takes it back.

mod transcript;

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use agent_health::{
    AgentHealth, Category, Clock, Environment, Projects, Report, ResultStore, Scope, SystemClock,
};
use anyhow::{Result, anyhow};
use health_core::{ANONYMOUS_OBSERVER, Submission};
use health_setup::{Plan, Scheduler, Setup, Step, Wanted, compare};

use self::transcript::{Found, Transcript};
use crate::{
    invocation::Invocation,
    output, refused_keys, runtime,
    settings::{self, Settings, Span},
    watching,
};

const USUAL_INTERVAL: Duration = Duration::from_secs(300);
/// launchd does not wait for a service to be ready.
const START_PATIENCE: Duration = Duration::from_secs(10);
const NO_SCHEDULER: &str = "Neither systemd, launchd nor cron can be used here, so nothing will \
                            run the checks. Keep `agent-health serve` running some other way";
const NO_CHANNEL: &str =
    "No alert channel is set, so nobody will be told of a failure. To add one, pass --ntfy URL";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Send alerts to this ntfy topic, such as https://ntfy.sh/a-name-that-nobody-can-guess
    #[arg(long, value_name = "URL")]
    ntfy: Option<String>,
    /// What runs the checks [default: that of the last setup, else the best one here]
    #[arg(long, value_name = "NAME")]
    scheduler: Option<Choice>,
    /// Go ahead without asking
    #[arg(long, short)]
    yes: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Take back what setup added; results, history and the error log stay
    #[arg(long, conflicts_with_all = ["ntfy", "scheduler"])]
    undo: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Choice {
    /// A user unit that runs the daemon
    Systemd,
    /// A launch agent that runs the daemon
    Launchd,
    /// A crontab line that runs the watchdog
    Cron,
    /// No service
    None,
}

/// One run of the command.
struct Session<'a> {
    args: &'a Args,
    invocation: Invocation,
    setup: Setup,
    transcript: Transcript,
}

/// Exits 1 if something was left undone, or needs the user's attention.
pub(crate) fn run(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    args.ntfy.iter().try_for_each(|url| require_topic(url))?;
    let setup = Setup::open(invocation.installation()?)?;
    let env = args.ntfy.iter().fold(invocation.env.clone(), Environment::with_secret);
    let transcript = Transcript::new(env, invocation.global.json);
    let mut session = Session { args, invocation: invocation.clone(), setup, transcript };
    runtime::run(async move {
        let done = if args.undo { session.undo().await } else { session.set_up().await };
        let is_complete = session.transcript.finish()?;
        done.map(|()| u8::from(!is_complete).into())
    })
}

fn require_topic(url: &str) -> Result<()> {
    settings::require_web_url("--ntfy", url).map_err(|refusal| anyhow!(refusal))?;
    let path = url.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
    anyhow::ensure!(
        path.matches('/').count() > 2,
        "--ntfy must end in a topic, as in https://ntfy.sh/a-name-that-nobody-can-guess"
    );
    Ok(())
}

impl Session<'_> {
    async fn set_up(&mut self) -> Result<()> {
        let settings = Settings::load(&self.invocation.settings_path(), false)?;
        let refusal = self.hold_back_refused_keys(&settings).await?;
        let health = self.invocation.builder(&settings).build();
        let mut wanted = self.wanted(&settings, &health);
        let mut plan = self.setup.plan(&wanted)?;
        plan.problems.extend(refusal);
        if wanted.scheduler.is_none() && self.args.scheduler.is_none() && !self.setup.chose_none() {
            plan.problems.push(NO_SCHEDULER.into());
        }
        let has_channel = !health.alerter().channel_names().is_empty() || settings.is_in_fleet();
        plan.notes.extend((!has_channel && wanted.ntfy.is_none()).then(|| NO_CHANNEL.into()));
        let found = Found::new(&health, &settings, &self.setup.clients(), wanted.scheduler);
        self.transcript.found(found)?;
        self.transcript.plan(&plan)?;
        self.transcript.say_what_follows(plan.steps.is_empty())?;
        if !self.is_confirmed(&plan).await? {
            return Ok(());
        }

        if let Some(choice) = self.args.scheduler {
            self.setup.note_choice(choice == Choice::None)?;
        }
        for step in plan.steps.iter().filter(|step| !step.is_for_service()) {
            self.apply(step, &wanted)?;
        }
        let settings = self.invocation.settings()?;
        let health = self.compare_rounds(&settings, &mut wanted).await?;
        for step in self.setup.plan(&wanted)?.steps {
            self.apply(&step, &wanted)?;
        }
        self.send_test(&settings).await?;
        self.await_watcher(&health, &settings, wanted.scheduler).await
    }

    /// Goes on with the saved values in place of those that a provider refuses, and says so.
    async fn hold_back_refused_keys(&mut self, settings: &Settings) -> Result<Option<String>> {
        let refused = refused_keys::find(&self.invocation, settings).await;
        if refused.is_empty() {
            return Ok(None);
        }
        self.invocation = self.invocation.without(&refused);
        self.setup = Setup::open(self.invocation.installation()?)?;
        Ok(Some(format!(
            "The provider refuses this shell's key, so {} keeps what it has for {}, and the \
             checks here use that. For the reason, run: agent-health doctor",
            self.invocation.env.show(self.invocation.saved.path()),
            Vec::from_iter(refused).join(" and "),
        )))
    }

    fn wanted(&self, settings: &Settings, health: &AgentHealth) -> Wanted {
        let mut variables = settings.variables(health);
        variables.insert(settings::TOKEN_VARIABLE.into());
        Wanted {
            settings_file: self.invocation.settings_path(),
            template: settings::TEMPLATE,
            ntfy: self.args.ntfy.clone(),
            scheduler: match self.args.scheduler {
                Some(Choice::Systemd) => Some(Scheduler::Systemd),
                Some(Choice::Launchd) => Some(Scheduler::Launchd),
                Some(Choice::Cron) => Some(Scheduler::Cron),
                Some(Choice::None) => None,
                None => self.setup.usual_scheduler(),
            },
            interval: settings.interval.map_or(USUAL_INTERVAL, |Span(interval)| interval),
            variables,
            discovered: Default::default(),
        }
    }

    async fn is_confirmed(&mut self, plan: &Plan) -> Result<bool> {
        let can_ask = !self.invocation.global.json && output::can_ask();
        let why = if self.args.dry_run {
            "This was a dry run; nothing was changed."
        } else if self.args.yes || (can_ask && output::confirm("Go ahead?").await?) {
            return Ok(true);
        } else if can_ask || plan.steps.is_empty() {
            "Nothing was changed."
        } else {
            "Nothing was changed. To go ahead, run this in a terminal or with --yes."
        };
        self.transcript.stop(why, self.args.dry_run || plan.steps.is_empty())?;
        Ok(false)
    }

    /// A step that has failed is not tried a second time.
    fn apply(&mut self, step: &Step, wanted: &Wanted) -> Result<()> {
        if self.transcript.has_failed(step) {
            return Ok(());
        }
        match self.setup.apply(step, wanted, SystemClock.now()) {
            Err(error) if step.is_essential() => Err(error.into()),
            result => Ok(self.transcript.step(step, result.err())?),
        }
    }

    /// Runs `doctor`'s round and then the scheduler's, and adds what that lacks to `wanted`.
    async fn compare_rounds(
        &mut self,
        settings: &Settings,
        wanted: &mut Wanted,
    ) -> Result<AgentHealth> {
        let shell = self.invocation.reread();
        let health = shell.builder(settings).observer(shell.observer("doctor", [])).build();
        let cx = health.engine().context();
        Projects::in_dir(health.home().state_dir()).note(cx.env().cwd(), cx.now());
        self.transcript.say("\nChecking in this shell, and then as the scheduler would:\n")?;
        let in_shell = runtime::with_progress(health.engine(), health.check(Scope::all())).await;

        let trial = async |env, scope| {
            let health = Invocation { env, ..shell.clone() }
                .builder(settings)
                .results(ResultStore::in_memory())
                .build();
            Report::clone(&*runtime::with_progress(health.engine(), health.check(scope)).await)
        };
        let comparison =
            compare((&shell.env, &in_shell), &self.setup.scheduler_env()?, trial).await;
        wanted.discovered = comparison.needed();
        self.transcript.comparison(&in_shell, comparison, shell.current_issues().ok().as_ref())?;
        Ok(health)
    }

    /// With the scheduler's variables, since those are what an alert will have.
    async fn send_test(&mut self, settings: &Settings) -> Result<()> {
        let scheduler = Invocation { env: self.setup.scheduler_env()?, ..self.invocation.reread() };
        let health = scheduler.builder(settings).build();
        let is_due = self.transcript.has_changed() || !self.setup.is_tested();
        if is_due && !health.alerter().channel_names().is_empty() {
            let deliveries = health.test_channels().await;
            self.setup.note_test(deliveries.iter().all(|delivery| delivery.error.is_none()))?;
            self.transcript.deliveries(deliveries)?;
        }
        Ok(())
    }

    async fn await_watcher(
        &mut self,
        health: &AgentHealth,
        settings: &Settings,
        scheduler: Option<Scheduler>,
    ) -> Result<()> {
        let start = Instant::now();
        loop {
            let watching = watching::find(health, settings).await;
            let may_come =
                scheduler == Some(Scheduler::Launchd) && start.elapsed() < START_PATIENCE;
            if watching.active || !may_come {
                return Ok(self.transcript.watching(watching, scheduler.is_some())?);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// It needs no valid settings, which may be what is broken.
    async fn undo(&mut self) -> Result<()> {
        let plan = self.setup.undo_plan(settings::TEMPLATE);
        self.transcript.plan(&plan)?;
        if plan.steps.is_empty() {
            if self.args.yes && !self.args.dry_run && plan.problems.is_empty() {
                self.setup.finish_undo()?;
            }
            let why =
                if plan.problems.is_empty() { "Nothing to undo." } else { "Nothing was changed." };
            return Ok(self.transcript.stop(why, true)?);
        }
        if !self.is_confirmed(&plan).await? {
            return Ok(());
        }
        for step in &plan.steps {
            // A service without its variables would raise false alarms, and a hook without the
            // program would fail, so the first failure ends the undo. It can be run again.
            match self.setup.apply_undo(step) {
                Err(error) if step.is_essential() => return Err(error.into()),
                result => self.transcript.step(step, result.err())?,
            }
        }
        if plan.problems.is_empty() {
            self.setup.finish_undo()?;
        }
        self.drop_results_of_removed_checks().await;
        let home = self.invocation.env.show(self.invocation.home().dir());
        Ok(self
            .transcript
            .say(format!("\nYour results, history and error log stay in {home}.\n"))?)
    }

    /// No round will follow that could notice that our MCP server and the channel are gone.
    async fn drop_results_of_removed_checks(&self) {
        let shell = self.invocation.reread();
        let Ok(settings) = Settings::load(&shell.settings_path(), false) else { return };
        let health = shell.builder(&settings).observer(ANONYMOUS_OBSERVER).build();
        let known = health.current();
        if known.checks().is_empty() {
            return;
        }
        // This reads the clients' files, and starts no server.
        health.check(Scope::all().category(Category::MCP).ids([""; 0])).await;

        let alerts = Category::new("alerts");
        let left = health.check(Scope::all().category(alerts.clone())).await;
        let channels = known.checks().iter().filter(|result| result.category == alerts);
        let gone = channels.filter(|it| left.get(&it.check_id).is_none()).map(|it| it.key());
        health.engine().results().submit(Submission::removal(gone, SystemClock.now()));
    }
}
