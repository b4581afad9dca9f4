//! Carries out the reactions that settings can ask for, and logs each one.

use std::{fmt, sync::Arc};

use health_core::{
    BoxError, Environment, ErrorSeverity, ErrorSink, NewError, Redactor,
    support::{process, text},
};
use serde_json::json;

use super::{Action, Reaction, Trigger};
use crate::{Registry, registry::Message};

const LOG_SOURCE: &str = "agent-health.reaction";
const MEMBERS_IN_LOG: usize = 10;
const OUTPUT_CHARS: usize = 1_000;

/// A [handler](crate::TeamManagerBuilder::handler) that restarts and stops supervised members, and
/// runs commands.
#[doc(hidden)]
#[derive(Clone)]
pub struct Performer {
    env: Environment,
    registry: Registry,
    log: Arc<dyn ErrorSink>,
}

impl Performer {
    /// Commands run in the home folder of `env`, with its variables.
    pub fn new(env: Environment, registry: Registry, log: impl ErrorSink + 'static) -> Self {
        Self { env, registry, log: Arc::new(log) }
    }

    /// Performs the reaction, and logs the outcome.
    pub async fn perform(self, reaction: Reaction) -> Result<(), BoxError> {
        let mut entry = Entry { log: &*self.log, error: describe(&reaction), is_done: false };
        let outcome = match &reaction.action {
            Action::Restart => self.order(Message::Restart, &reaction),
            Action::Stop => self.order(Message::Stop, &reaction),
            Action::Command(command) => self.run(command, &reaction, &mut entry.error).await,
            _ => Ok(()),
        };
        entry.is_done = true;
        match &outcome {
            Ok(()) => tracing::info!("{}", entry.error.message),
            Err(cause) => entry.fail(cause),
        }
        Ok(outcome?)
    }

    fn order(&self, order: Message, reaction: &Reaction) -> Result<(), String> {
        let slots = reaction.member_ids.iter().map(|id| self.registry.slot(&reaction.team, id));
        let mut supervised = slots.filter(|slot| slot.path().exists());
        let sent = supervised.try_for_each(|slot| slot.send(order, reaction.on()));
        sent.map_err(|error| format!("its supervisor was not reached: {error}"))
    }

    async fn run(
        &self,
        command: &[String],
        reaction: &Reaction,
        entry: &mut NewError,
    ) -> Result<(), String> {
        let (name, args) = command.split_first().ok_or("the command is empty")?;
        let env = self.env.clone().with_cwd(self.env.home());
        let program = env.which(name).ok_or("the command is not found, or not executable")?;
        let Reaction { team, member_ids, reason, attempt, .. } = reaction;
        let member_id = member_ids.first().filter(|_| reaction.trigger != Trigger::MassDeath);
        let event = json!({"version": 1, "on": reaction.on(), "team": team, "member_id": member_id,
                           "member_ids": member_ids, "reason": reason, "attempt": attempt});
        let input = format!("{event}\n").into_bytes();
        let output = process::output_for(Some(input), &program, args, &env).await;
        let output = output.map_err(|error| format!("the command did not start: {error}"))?;
        if output.status.success() {
            return Ok(());
        }
        let redactor = Redactor::for_environment(&env);
        redactor.learn_arguments(command);
        let said = text::safe_line(&output.stderr, OUTPUT_CHARS, &redactor);
        // The output goes in the context, since in the message it would be diagnosed as an agent's
        // error.
        entry.context.insert("command_said".into(), said.into());
        Err(format!("the command {}", process::describe_exit(output.status)))
    }
}

fn describe(reaction: &Reaction) -> NewError {
    let Reaction { team, member_ids, action, attempt, .. } = reaction;
    let named: Vec<_> = member_ids.iter().take(MEMBERS_IN_LOG).map(|id| &**id).collect();
    let subject = format!("Reaction to {} ({}) in team {team}", named.join(", "), reaction.on());
    let message = match action {
        Action::Escalate => format!("{subject}: nothing has helped, so a person is needed"),
        action => format!("{subject}: {}, try {attempt}", action.name()),
    };
    let error = NewError::new(message).source(LOG_SOURCE).severity(ErrorSeverity::Warning);
    let error = error.context("team", &**team).context("on", reaction.on());
    match named[..] {
        [member] => error.context("member_id", member),
        _ => error,
    }
}

/// A log entry that is written on drop, so that a cancelled command is logged too.
struct Entry<'a> {
    log: &'a dyn ErrorSink,
    error: NewError,
    is_done: bool,
}

impl Entry<'_> {
    fn fail(&mut self, cause: &str) {
        self.error.message += &format!(". It failed: {cause}");
        self.error.severity = ErrorSeverity::Error;
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        if !self.is_done {
            self.fail("the command was cut off");
        }
        if let Err(error) = self.log.record(self.error.clone()) {
            tracing::warn!("a reaction could not be logged: {error}");
        }
    }
}

impl fmt::Debug for Performer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Performer").field("registry", &self.registry).finish_non_exhaustive()
    }
}
