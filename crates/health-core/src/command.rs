//! A user's own check: a command that answers with Nagios exit codes.

use async_trait::async_trait;

use crate::{
    BoxError, Check, CheckInfo, Context, Outcome,
    support::process::{self, Output},
};

/// Runs a command, without a shell, in the home folder.
///
/// Exit 0 is ok, 1 a warning, 2 critical and 3 (unknown) skipped. Any other end is a failure of the
/// check's severity. The first line of output is the message.
#[derive(Clone, Debug)]
pub struct CommandCheck {
    info: CheckInfo,
    program: String,
    args: Vec<String>,
    fix_hint: String,
}

impl CommandCheck {
    /// A check that runs `program`. It may be slow or use the network, so it never runs at startup.
    pub fn new(
        info: CheckInfo,
        program: impl Into<String>,
        args: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let args = args.into_iter().map(Into::into).collect();
        Self { info: info.connectivity(), program: program.into(), args, fix_hint: String::new() }
    }

    /// Sets the fix that is shown when it fails.
    #[must_use]
    pub fn fix(mut self, hint: impl Into<String>) -> Self {
        self.fix_hint = hint.into();
        self
    }

    fn judge(&self, output: &Output) -> Outcome {
        let ending = format!("{} {}", self.program, process::describe_exit(output.status));
        let first_line = output.stdout.lines().find(|line| !line.trim().is_empty());
        // What follows `|` is Nagios performance data.
        let summary = first_line.and_then(|line| line.split('|').next());
        let said = summary.or_else(|| output.stderr.lines().rfind(|line| !line.trim().is_empty()));
        let message = said.unwrap_or(&ending);
        let failure = match output.status.code() {
            Some(0) => return Outcome::ok(message),
            Some(3) => return Outcome::skipped(message),
            Some(1) => Outcome::warning(message),
            Some(2) => Outcome::critical(message),
            _ => Outcome::new(
                self.info.severity,
                said.map_or(ending.clone(), |said| format!("{ending}: {said}")),
            ),
        };
        let fallback = format!("Run {} by hand to see why it fails", self.program);
        failure.drifting().fix(if self.fix_hint.is_empty() { &fallback } else { &self.fix_hint })
    }
}

#[async_trait]
impl Check for CommandCheck {
    fn info(&self) -> CheckInfo {
        self.info.clone()
    }

    async fn run(&self, cx: &Context) -> Result<Outcome, BoxError> {
        cx.redactor().learn_arguments([&self.program].into_iter().chain(&self.args));
        let env = cx.env().clone().with_cwd(cx.env().home());
        let Some(program) = env.which(&self.program) else {
            let message = format!("Command not found, or not executable: {}", self.program);
            return Ok(Outcome::new(self.info.severity, message)
                .fix("Install it, or give its full path in the check's command"));
        };
        Ok(self.judge(&process::output(&program, &self.args, &env).await?))
    }
}
