//! A program of the user's own, such as a desktop notifier or a mailer.

use std::{path::PathBuf, time::Duration};

use health_core::{
    Environment, Redactor,
    alert::{Channel, ChannelError, Message},
    async_trait,
    support::{process, stderr, time},
};

const USUAL_TIMEOUT: Duration = Duration::from_secs(10);

/// Runs a program with the [`Webhook`](crate::Webhook)'s JSON on its stdin, and with no shell. Exit
/// code 0 is a delivery.
#[derive(Clone, Debug)]
pub struct Command {
    program: PathBuf,
    args: Vec<String>,
    env: Environment,
    timeout: Duration,
}

impl Command {
    /// The maximum [`timeout`](Self::timeout). It is below the alerter's own limit for a channel.
    pub const LONGEST_TIMEOUT: Duration = Duration::from_secs(30);

    /// The channel of this program. It is found on the `PATH` of `env`, and runs in the home folder
    /// with the variables of `env`.
    pub fn new(
        program: impl Into<PathBuf>,
        args: impl IntoIterator<Item = impl Into<String>>,
        env: Environment,
    ) -> Self {
        let args = args.into_iter().map(Into::into).collect();
        Self { program: program.into(), args, env, timeout: USUAL_TIMEOUT }
    }

    /// Sets when its whole process group is ended: after 10 s by default, and 30 s at most.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: timeout.min(Self::LONGEST_TIMEOUT), ..self }
    }

    fn find(&self) -> Result<PathBuf, ChannelError> {
        self.env.which(&self.program).ok_or_else(|| {
            ChannelError::new(format!(
                "{} is not found, or not executable",
                self.env.show(&self.program)
            ))
            .fix("Give the channel's `command` the program's full path")
        })
    }
}

#[async_trait]
impl Channel for Command {
    fn kind(&self) -> &str {
        "command"
    }

    async fn send(&self, message: &Message) -> Result<(), ChannelError> {
        let (program, input) = (self.find()?, format!("{}\n", crate::webhook::body(message)));
        let running = process::output_for(Some(input.into()), &program, &self.args, &self.env);
        let cause = match tokio::time::timeout(self.timeout, running).await {
            Ok(Ok(output)) if output.status.success() => return Ok(()),
            Ok(Ok(output)) => {
                let said = stderr::main_error_line(&output.stderr).map(|line| format!(": {line}"));
                process::describe_exit(output.status) + &said.unwrap_or_default()
            }
            Ok(Err(error)) => format!("did not start: {error}"),
            Err(_) => format!("did not end within {}", time::span(self.timeout)),
        };
        let error = ChannelError::new(format!("{} {cause}", self.env.show(&self.program)));
        Err(error.fix("Try the command by hand, with the variables that agent-health has"))
    }

    fn ready(&self) -> Result<(), ChannelError> {
        self.find().map(drop)
    }

    fn teach(&self, redactor: &Redactor) {
        redactor.learn_arguments(
            [&self.program.to_string_lossy().into_owned()].into_iter().chain(&self.args),
        );
    }
}
