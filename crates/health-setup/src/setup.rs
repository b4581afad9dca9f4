//! Works out what a machine lacks to be watched, and applies it step by step.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use chrono::{DateTime, Utc};
use health_core::{
    Environment, StateError,
    support::{digest::Digest, files, time},
};
use health_edit::FileEdit;
use health_hooks::Client;

use crate::{
    Installation, Plan, SavedEnv, Scheduler, SetupError, Step, channel,
    installation::as_text,
    record::{Record, Started},
    saved_env,
    scheduler::{self, Installed},
    step::Action,
    variables,
};

/// What the machine should have.
#[derive(Clone)]
pub struct Wanted {
    /// The settings file.
    pub settings_file: PathBuf,
    /// What a new settings file starts with.
    pub template: &'static str,
    /// The URL of an ntfy channel.
    pub ntfy: Option<String>,
    /// `None` is no service.
    pub scheduler: Option<Scheduler>,
    /// The time between two rounds.
    pub interval: Duration,
    /// The variables that the checks are known to read, set or not.
    pub variables: BTreeSet<String>,
    /// Those that a trial has shown a check to need.
    pub discovered: BTreeSet<String>,
}

/// One machine's setup.
pub struct Setup {
    pub(crate) installation: Installation,
    pub(crate) record: Record,
}

impl Setup {
    /// Reads what an earlier run has added.
    pub fn open(installation: Installation) -> Result<Self, SetupError> {
        as_text(installation.env.home())?;
        let record = match Record::file(&installation.home).load() {
            Err(error @ StateError::Damaged { .. }) => return Err(SetupError::Damaged(error)),
            loaded => loaded?.unwrap_or_default(),
        };
        Ok(Self { installation, record })
    }

    /// The scheduler of an earlier run, else the best one here. After a run that chose none, that
    /// choice stands.
    pub fn usual_scheduler(&self) -> Option<Scheduler> {
        let detect = || (!self.record.chose_none).then(|| Scheduler::detect(&self.installation))?;
        self.record.scheduler.or_else(detect)
    }

    /// Whether the user has asked for no service.
    pub fn chose_none(&self) -> bool {
        self.record.chose_none
    }

    /// Remembers whether the user asked for no service.
    pub fn note_choice(&mut self, chose_none: bool) -> Result<(), SetupError> {
        self.note(|record| record.chose_none = chose_none)
    }

    /// The clients that are in use on this machine.
    pub fn clients(&self) -> Vec<Client> {
        Client::ALL.iter().copied().filter(|client| client.is_present(self.env())).collect()
    }

    /// All that a scheduler's round has: its few variables, the saved ones and the home folder.
    pub fn scheduler_env(&self) -> Result<Environment, SetupError> {
        let user = self.env().var("LOGNAME").map(|user| ("LOGNAME", user));
        let variables = self.installation.scheduler_variables()?.into_iter().chain(user);
        let bare = Environment::new(self.env().home());
        let bare = variables.fold(bare, |env, (name, value)| env.with_var(name, value));
        Ok(self.saved().beneath(&bare))
    }

    /// Whether the channels have passed a test.
    pub fn is_tested(&self) -> bool {
        self.record.tested
    }

    /// Remembers how the test went.
    pub fn note_test(&mut self, passed: bool) -> Result<(), SetupError> {
        self.note(|record| record.tested = passed)
    }

    pub(crate) fn env(&self) -> &Environment {
        &self.installation.env
    }

    pub(crate) fn saved(&self) -> SavedEnv {
        SavedEnv::in_dir(&self.installation.home)
    }

    /// The steps that are missing. There are none after they have all been applied.
    pub fn plan(&self, wanted: &Wanted) -> Result<Plan, SetupError> {
        let mut plan = Plan::default();
        if self.installation.needs_copying() {
            let path = self.env().show(self.installation.program());
            let summary =
                format!("Copy this program to {path}, since its own folder will not last");
            plan.steps.push(Step::new(summary, Action::CopyProgram));
        }
        plan.steps.extend(self.settings_step(wanted)?);
        plan.steps.extend(self.variables_step(wanted)?);
        let is_changing =
            plan.steps.iter().any(|it| !matches!(it.action, Action::WriteSettings { .. }));
        for client in self.clients() {
            match self.client_step(client, wanted) {
                Ok(step) => plan.steps.extend(step),
                Err(error) => {
                    plan.problems.push(format!("{} is left out: {error}", client.title()))
                }
            }
        }
        if let Some(old) = self.record.scheduler.filter(|old| Some(*old) != wanted.scheduler) {
            plan.steps.extend(self.service_removal(old)?);
        }
        if let Some(scheduler) = wanted.scheduler {
            self.plan_service(scheduler, wanted.interval, is_changing, &mut plan)?;
        }
        Ok(plan)
    }

    fn settings_step(&self, wanted: &Wanted) -> Result<Option<Step>, SetupError> {
        let path = &wanted.settings_file;
        let (shown, is_new) = (self.env().show(path), !path.exists());
        if !is_new && wanted.ntfy.is_none() {
            return Ok(None);
        }
        let before = read(path)?;
        let old = before.as_deref().map_or(wanted.template, String::as_str);
        let new = match &wanted.ntfy {
            Some(url) => channel::add(path, old, url, self.env())?,
            None => old.into(),
        };
        let channel = wanted.ntfy.as_deref().filter(|_| new != old).map(channel::digest);
        let summary = match (is_new, &channel) {
            (true, Some(_)) => format!("Write {shown}, with the ntfy channel"),
            (true, None) => format!("Write {shown}"),
            (false, Some(_)) => format!("Add the ntfy channel to {shown}"),
            (false, None) => return Ok(None),
        };
        let edit = FileEdit::text(path, before, Some(new.into()));
        Ok(Some(Step::new(summary, Action::WriteSettings { edit, is_new, channel })))
    }

    fn variables_step(&self, wanted: &Wanted) -> Result<Option<Step>, SetupError> {
        let (env, saved) = (self.env(), self.saved());
        let (path, shown) = (saved.path(), env.show(saved.path()));
        if let Some(fault) = saved.fault() {
            return Err(SetupError::file("add to", path)(std::io::Error::other(fault)));
        }
        let names = wanted.variables.iter().chain(&wanted.discovered).map(String::as_str);
        let names = names.chain(variables::NETWORK_VARIABLES).chain(saved.differing(env));
        let mut changed: BTreeMap<String, String> = names
            .filter(|name| variables::can_be_saved(name))
            .filter_map(|name| Some((name.into(), env.var(name)?.into())))
            .collect();
        changed.insert("PATH".into(), variables::lasting_path(env, saved.get("PATH")));
        changed.retain(|name, value| saved.get(name) != Some(value));

        // `PATH` keeps its saved folders.
        let is_replaced = |name: &&str| *name != "PATH" && saved.get(name).is_some();
        let (old, new): (Vec<_>, Vec<_>) =
            changed.keys().map(String::as_str).partition(is_replaced);
        let change = match (&*old.join(", "), &*new.join(", ")) {
            ("", new) => format!("Save {new} to"),
            (old, "") => format!("Replace {old} in"),
            (old, new) => format!("Replace {old} and save {new} in"),
        };
        let mut summary = format!("{change} {shown}, which only you can read");
        let mode = path.metadata().map_or(0o600, |it| it.permissions().mode() & 0o777);
        let mut edits: Vec<_> =
            (mode & 0o077 != 0).then(|| FileEdit::mode(path, mode, 0o600)).into_iter().collect();
        if changed.is_empty() {
            summary = format!("Let only you read {shown}");
        } else {
            let before = read(path)?;
            let (users, mut ours) = saved_env::split(before.as_deref().map_or("", String::as_str));
            ours.extend(changed);
            edits.push(FileEdit::text(path, before, Some(saved_env::join(&users, &ours).into())));
        }
        Ok((!edits.is_empty()).then(|| Step::new(summary, Action::Edit(edits))))
    }

    fn client_step(&self, client: Client, wanted: &Wanted) -> Result<Option<Step>, SetupError> {
        let installer = self.installation.installer(client, &wanted.variables)?;
        let plan = installer.install()?;
        if plan.edits().is_empty() {
            return Ok(None);
        }
        let is_first = installer.uninstall()?.edits().is_empty();
        let verb = if is_first { "Install" } else { "Update" };
        let summary = format!("{verb} the hooks and tools in {}", client.title());
        let step = Step::new(summary, Action::Install { client, is_first });
        let step = step.details(plan.edits().iter().map(|edit| self.env().show(edit.path())));
        Ok(Some(Step { follow_up: Some(client.next_step()), ..step }))
    }

    /// `is_changing` says that an earlier step replaces the binary or a variable.
    fn plan_service(
        &self,
        scheduler: Scheduler,
        interval: Duration,
        is_changing: bool,
        plan: &mut Plan,
    ) -> Result<(), SetupError> {
        scheduler.check(self.env())?;
        let service = scheduler.service(&self.installation);
        let (definition, installed) = (service.definition(interval)?, service.installed()?);
        if installed == Installed::Users {
            plan.notes.push(format!(
                "{scheduler} has an entry for agent-health that you made, and it is left as it is. \
                 To have setup manage the service, remove that entry"
            ));
            return Ok(());
        }
        let is_current = self.record.started.as_ref().is_some_and(|started| {
            !scheduler.runs_daemon() || (!is_changing && started.inputs == self.service_inputs())
        });
        let is_same = installed == Installed::Ours(definition.clone());
        if !(is_current && is_same && service.is_running()) {
            let period = time::span(service.period(interval));
            let summary = match (scheduler.runs_daemon(), is_same) {
                (true, true) => format!("Restart the {scheduler} service"),
                (true, false) => {
                    format!("Install and start a {scheduler} service, which checks every {period}")
                }
                (false, _) => format!("Have cron run the checks every {period}"),
            };
            let detail = service.file().map_or(definition, |file| self.env().show(file));
            plan.steps.push(Step::new(summary, Action::StartService(scheduler)).details([detail]));
        }
        if scheduler == Scheduler::Systemd && scheduler::ends_at_logout(self.env()) {
            let summary = "Keep your systemd services running after you log out";
            let step = Step::new(summary, Action::SetLinger(true));
            plan.steps.push(step.details(["loginctl enable-linger".into()]));
        }
        if scheduler == Scheduler::Cron && !scheduler::is_cron_seen() {
            plan.notes
                .push("No cron daemon was seen running. Nothing is watched until one is".into());
        }
        Ok(())
    }

    /// What a daemon has to be restarted for.
    fn service_inputs(&self) -> String {
        Digest::EMPTY.with(self.installation.program.stamp()).with(self.saved().content()).short()
    }

    /// Does one step of [`Self::plan`]. What it adds is recorded first, so that an undo finds it
    /// even after a crash.
    pub fn apply(
        &mut self,
        step: &Step,
        wanted: &Wanted,
        now: DateTime<Utc>,
    ) -> Result<(), SetupError> {
        match &step.action {
            Action::CopyProgram => {
                let is_first = !self.installation.program().exists();
                self.note(|record| record.copied_program |= is_first)?;
                self.installation.copy_program()
            }
            Action::WriteSettings { edit, is_new, channel } => {
                self.note(|record| {
                    record.settings_file = Some(edit.path().into());
                    record.created_settings |= is_new;
                    record.channels.extend(channel.clone());
                    record.tested = false;
                })?;
                Ok(FileEdit::apply_all(std::slice::from_ref(edit))?)
            }
            // It is planned again, since a running client may have rewritten its file meanwhile.
            &Action::Install { client, is_first } => {
                let plan = self.installation.installer(client, &wanted.variables)?.install()?;
                let folders = plan.edits().iter().flat_map(|edit| missing_folders(edit.path()));
                self.note(|record| {
                    record.clients.extend(is_first.then(|| client.as_str().into()));
                    record.folders.extend(folders);
                })?;
                Ok(plan.apply()?)
            }
            &Action::StartService(scheduler) => self.start_service(scheduler, wanted.interval, now),
            _ => self.apply_undo(step),
        }
    }

    fn start_service(
        &mut self,
        scheduler: Scheduler,
        interval: Duration,
        now: DateTime<Utc>,
    ) -> Result<(), SetupError> {
        let installation = self.installation.clone();
        let service = scheduler.service(&installation);
        self.note(|record| {
            (record.scheduler, record.started) = (Some(scheduler), None);
            record.folders.extend(service.file().into_iter().flat_map(missing_folders));
        })?;
        service.start(&service.definition(interval)?)?;
        let (period, inputs) = (service.period(interval), self.service_inputs());
        self.note(|record| record.started = Some(Started { time: now, period, inputs }))
    }

    /// Changes the record and saves it. An empty one leaves no file.
    pub(crate) fn note(&mut self, change: impl FnOnce(&mut Record)) -> Result<(), SetupError> {
        let (mut record, file) = (self.record.clone(), Record::file(&self.installation.home));
        change(&mut record);
        if record == Record::default() {
            let removed = files::optional(fs::remove_file(file.path()));
            removed.map_err(SetupError::file("remove", file.path()))?;
        } else if record != self.record {
            file.save(&record)?;
        }
        self.record = record;
        Ok(())
    }
}

pub(crate) fn read(path: &Path) -> Result<Option<Arc<String>>, SetupError> {
    health_edit::read(path).map_err(SetupError::file("read", path))
}

fn missing_folders(file: &Path) -> impl Iterator<Item = PathBuf> {
    file.ancestors().skip(1).take_while(|folder| !folder.exists()).map(Into::into)
}
