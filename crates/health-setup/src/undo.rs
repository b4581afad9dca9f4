//! Takes back what `setup` added. Results, history and the error log are the user's, and stay.

use std::{collections::BTreeSet, fs};

use health_core::support::files;
use health_edit::FileEdit;
use health_hooks::Client;

use crate::{
    Plan, Scheduler, Setup, SetupError, Step, channel, program,
    record::Record,
    saved_env,
    scheduler::{self, Installed},
    setup::read,
    step::Action,
};

impl Setup {
    /// The steps that take the setup back. `template` is what a new settings file starts with.
    pub fn undo_plan(&self, template: &str) -> Plan {
        let mut plan = Plan::default();
        match self.record.scheduler.map(|scheduler| self.service_removal(scheduler)).transpose() {
            Ok(steps) => plan.steps.extend(steps.into_iter().flatten()),
            // A service that lost its variables would raise false alarms.
            Err(error) => {
                plan.problems.push(format!("The service has to be removed first, but {error}"));
                return plan;
            }
        }
        let mut add = |planned: Result<Vec<Step>, SetupError>| match planned {
            Ok(steps) => plan.steps.extend(steps),
            Err(error) => plan.problems.push(error.to_string()),
        };
        let (ours, users): (Vec<Client>, Vec<Client>) =
            Client::ALL.iter().partition(|client| self.record.clients.contains(client.as_str()));
        ours.into_iter().for_each(|client| add(self.client_removal(client).map(Vec::from_iter)));
        add(self.variables_removal().map(Vec::from_iter));
        add(self.settings_removal(template).map(Vec::from_iter));

        let is_installed = |client: &Client| matches!(self.client_removal(*client), Ok(Some(_)));
        let kept: Vec<_> = users.into_iter().filter(is_installed).collect();
        plan.notes.extend(kept.iter().map(|client| {
            format!(
                "The hooks in {} were not added by setup, and stay. To remove them, run: \
                 agent-health uninstall {client}",
                client.title()
            )
        }));
        let copy = program::copy_in(&self.installation.home);
        if self.record.copied_program
            && copy.exists()
            && kept.is_empty()
            && plan.problems.is_empty()
        {
            let summary = format!("Remove {}", self.env().show(&copy));
            plan.steps.push(Step::new(summary, Action::RemoveProgram(copy)));
        }
        plan
    }

    pub(crate) fn service_removal(&self, scheduler: Scheduler) -> Result<Vec<Step>, SetupError> {
        let (service, mut steps) = (scheduler.service(&self.installation), Vec::new());
        if let Installed::Ours(definition) = service.installed()? {
            let detail = service.file().map_or(definition, |file| self.env().show(file));
            let summary = match scheduler {
                Scheduler::Cron => "Remove the line from your crontab".into(),
                _ => format!("Stop and remove the {scheduler} service"),
            };
            steps.push(Step::new(summary, Action::RemoveService(scheduler)).details([detail]));
        }
        if self.record.enabled_linger {
            let summary = "Let your systemd services end when you log out, as they did before";
            let step = Step::new(summary, Action::SetLinger(false));
            steps.push(step.details(["loginctl disable-linger".into()]));
        }
        Ok(steps)
    }

    fn uninstall_plan(&self, client: Client) -> Result<health_hooks::Plan, SetupError> {
        Ok(self.installation.installer(client, &BTreeSet::new())?.uninstall()?)
    }

    /// `fix --undo` must not bring back hooks whose program and variables are gone.
    fn forget_changes(&self, client: Client) -> Result<(), SetupError> {
        self.installation.installer(client, &BTreeSet::new())?.forget_changes();
        Ok(())
    }

    fn client_removal(&self, client: Client) -> Result<Option<Step>, SetupError> {
        let plan = self.uninstall_plan(client)?;
        let summary = format!("Remove the hooks and tools from {}", client.title());
        let files = plan.edits().iter().map(|edit| self.env().show(edit.path()));
        let step = Step::new(summary, Action::Uninstall(client)).details(files);
        Ok((!plan.edits().is_empty()).then_some(step))
    }

    fn variables_removal(&self) -> Result<Option<Step>, SetupError> {
        let saved = self.saved();
        let Some(text) = read(saved.path())? else { return Ok(None) };
        let (users, ours) = saved_env::split(&text);
        if users == *text {
            return Ok(None);
        }
        let names = ours.into_keys().collect::<Vec<_>>().join(", ");
        let summary = format!("Remove {names} from {}", self.env().show(saved.path()));
        let rest = (!users.is_empty() || saved.path().is_symlink()).then(|| users.into());
        let edit = FileEdit::text(saved.path(), Some(text), rest);
        Ok(Some(Step::new(summary, Action::Edit(vec![edit]))))
    }

    fn settings_removal(&self, template: &str) -> Result<Option<Step>, SetupError> {
        let Some(path) = &self.record.settings_file else { return Ok(None) };
        let Some(text) = read(path)? else { return Ok(None) };
        let rest = channel::remove(path, &text, &self.record.channels)?;
        let shown = self.env().show(path);
        let (summary, rest) = if self.record.created_settings && rest == template {
            (format!("Remove {shown}, which has no setting of yours"), None)
        } else if rest != *text {
            (format!("Remove the ntfy channel from {shown}"), Some(rest.into()))
        } else {
            return Ok(None);
        };
        Ok(Some(Step::new(summary, Action::Edit(vec![FileEdit::text(path, Some(text), rest)]))))
    }

    /// Does one step of [`Self::undo_plan`].
    pub fn apply_undo(&mut self, step: &Step) -> Result<(), SetupError> {
        match &step.action {
            Action::Edit(edits) => Ok(FileEdit::apply_all(edits)?),
            &Action::SetLinger(on) => {
                scheduler::set_linger(self.env(), on)?;
                self.note(|record| record.enabled_linger = on)
            }
            Action::RemoveService(scheduler) => {
                scheduler.service(&self.installation).remove()?;
                self.note(|record| (record.scheduler, record.started) = (None, None))
            }
            &Action::Uninstall(client) => {
                let plan = self.uninstall_plan(client)?;
                plan.apply()?;
                self.forget_changes(client)?;
                // A backup is one more copy of the user's keys.
                plan.edits().iter().filter_map(|edit| edit.backup()).try_for_each(|backup| {
                    let removed = files::optional(fs::remove_file(&backup));
                    removed.map(drop).map_err(SetupError::file("remove", backup))
                })
            }
            Action::RemoveProgram(path) => {
                Client::ALL.iter().try_for_each(|client| self.forget_changes(*client))?;
                fs::remove_file(path).map_err(SetupError::file("remove", path))?;
                path.parent().iter().for_each(|folder| drop(fs::remove_dir(folder)));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// After the last step: removes the record, and the folders that were made and are now empty.
    pub fn finish_undo(&mut self) -> Result<(), SetupError> {
        // A client that `uninstall` has already cleared had no step.
        let mut ours = Client::ALL.iter().filter(|it| self.record.clients.contains(it.as_str()));
        ours.try_for_each(|client| self.forget_changes(*client))?;
        self.record.folders.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
        crate::Watching::forget_rounds(&self.installation.state_dir);
        self.note(|record| *record = Record::default())
    }
}
