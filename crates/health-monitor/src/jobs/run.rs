//! One run of a job: how it ended and, if it failed, why.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use health_core::{
    Context, Diagnosis, Evidence, Exit, NewError, Redactor,
    support::{
        stderr::{has_labelled_failure, has_own_failure, main_error_line},
        text, time,
    },
};
use serde::{Deserialize, Serialize};

const KEPT_BYTES: usize = 16_000;
const LINE_CHARS: usize = 300;
const TIMED_OUT_AFTER: &str = "timed out after";
const TIMED_OUT: i32 = 124;
pub(super) const KILLED: &str = "was killed, or the machine went down, before it ended";

/// A run that is over. Its text is redacted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// When it ended. For a run that was killed before it could record that, when it began.
    #[serde(serialize_with = "time::serialize")]
    pub time: DateTime<Utc>,
    /// How long it took, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    /// Its exit code, or 128 plus a signal, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// What went wrong, such as `exited with status 1: no such file`; `None` if it succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// The cause of the failure, if its output shows that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Diagnosis>,
}

/// How a run ended.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Ending {
    exit_code: Option<i32>,
    failure: Option<String>,
    is_hang: bool,
    /// Its reader closed the pipe, so it is not known whether it would have succeeded.
    pub(super) is_cut_off: bool,
    outputs: Vec<String>,
    command: Vec<String>,
    logged: Option<Box<LoggedFailure>>,
}

/// A failure during a run, which is in the error log already.
#[derive(Clone, Debug)]
struct LoggedFailure {
    message: String,
    cause: Option<Diagnosis>,
}

/// The end of a failed run's output, for the error log.
#[derive(Default)]
pub(super) struct Output {
    /// The streams that may show the cause.
    relevant: String,
    /// The rest, which is kept apart so that a reader of the log finds no cause in it either.
    other: String,
}

impl Ending {
    /// It succeeded.
    pub fn succeeded() -> Self {
        Self::default()
    }

    /// It failed, as in `failed("could not be started")`.
    pub fn failed(how: impl Into<String>) -> Self {
        Self { failure: Some(how.into()), ..Self::default() }
    }

    /// It ended with this code, of which only 0 is a success.
    pub fn exited(code: i32) -> Self {
        let failure = (code != 0).then(|| format!("exited with status {code}"));
        Self { failure, ..Self::default() }.exit_code(code)
    }

    /// It ended with this code only because its reader had closed the pipe.
    pub(crate) fn cut_off(code: i32) -> Self {
        Self { is_cut_off: true, ..Self::succeeded().exit_code(code) }
    }

    /// It was stopped after reaching this timeout.
    pub fn timed_out(limit: Duration) -> Self {
        let failed = Self::failed(format!("{TIMED_OUT_AFTER} {}", time::span(limit)));
        Self { is_hang: true, ..failed.exit_code(TIMED_OUT) }
    }

    /// Adds its exit code.
    pub fn exit_code(self, code: i32) -> Self {
        Self { exit_code: Some(code), ..self }
    }

    /// Adds the end of what it wrote to one stream. Add stderr before stdout.
    pub fn output(mut self, text: impl AsRef<[u8]>) -> Self {
        self.outputs.push(String::from_utf8_lossy(text.as_ref()).into_owned());
        self
    }

    /// Adds the program and its arguments, so that the suggested fix can be specific to them.
    pub fn command(self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { command: words.into_iter().map(Into::into).collect(), ..self }
    }

    /// Adds a failure that is in the error log already. It fails the run, whatever its exit code.
    #[doc(hidden)]
    pub fn logged_failure(self, message: String, cause: Option<Diagnosis>) -> Self {
        Self { logged: Some(Box::new(LoggedFailure { message, cause })), ..self }
    }

    /// Whether the run failed.
    pub fn is_failure(&self) -> bool {
        self.failure.is_some() || self.logged.is_some()
    }

    /// Builds the run, and returns it with the end of its output if it failed.
    pub(super) fn explain(&self, time: DateTime<Utc>, cx: &Context) -> (Run, Output) {
        let mut run = Run { exit_code: self.exit_code, ..Run::new(time, None) };
        if !self.is_failure() {
            return (run, Output::default());
        }
        cx.redactor().learn_arguments(&self.command);
        let how = self.failure.as_deref().unwrap_or(match self.is_cut_off {
            true => "was cut off by its reader after a failure",
            false => "exited with status 0 after a failure",
        });
        let clean = |output: &String| text::safe_text(output, cx.redactor());
        let outputs: Vec<_> = self.outputs.iter().map(clean).collect();
        let mut outputs: Vec<_> =
            outputs.iter().map(|it| it.trim_end()).filter(|it| !it.is_empty()).collect();
        let relevant = self.rank(&mut outputs, cx);
        let (outputs, others) = outputs.split_at(relevant);

        // Prefer a cause found in the output to one inferred from the exit code alone.
        let mut causes = outputs.iter().filter_map(|output| self.diagnose(output, cx));
        let found = self.failure.as_ref().and_then(|_| causes.find(|it| !it.evidence.is_empty()));
        // A logged failure explains a run that exited with 0, or whose output shows no cause.
        let logged = (self.logged.as_deref())
            .filter(|it| found.is_none() && (it.cause.is_some() || self.failure.is_none()));
        run.diagnosis = match logged {
            Some(logged) => logged.cause.clone(),
            None => found.or_else(|| self.diagnose("", cx)),
        };
        let evidence = run.diagnosis.as_ref().map(|it| &*it.evidence).filter(|it| !it.is_empty());
        let evidence = logged.map(|it| &*it.message).or(evidence);
        // Do not quote the last output of a run that hung, since it may be unrelated.
        let last = || outputs.iter().find_map(|it| main_error_line(it)).filter(|_| !self.is_hang);
        run.failure = Some(match evidence.or_else(last) {
            Some(line) => format!("{how}: {}", text::safe_line(line, LINE_CHARS, cx.redactor())),
            None => how.into(),
        });
        (run.cleaned(cx.redactor()), Output { relevant: ends(outputs), other: ends(others) })
    }

    /// Puts first the stream that is likeliest to show the cause, and returns how many may show it.
    fn rank(&self, outputs: &mut [&str], cx: &Context) -> usize {
        let ends_with_a_cause = |output: &str| {
            let cause = output.lines().last().and_then(|line| self.diagnose(line, cx));
            cause.is_some_and(|it| !it.evidence.is_empty())
        };
        // `claude -p` ends its stdout with its error, while a shell may complain of anything.
        if let [stderr, stdout] = *outputs
            && !has_labelled_failure(stderr)
            && ends_with_a_cause(stdout)
        {
            outputs.reverse();
            return outputs.len();
        }
        // After a real error on stderr, a cause on stdout is likely just quoted, as in a report.
        outputs.iter().position(|output| has_own_failure(output)).map_or(outputs.len(), |at| at + 1)
    }

    fn diagnose(&self, output: &str, cx: &Context) -> Option<Diagnosis> {
        let exit =
            if self.is_hang { Some(Exit::Hung) } else { self.exit_code.map(Exit::from_shell) };
        let mut evidence = exit.into_iter().fold(Evidence::new(output), Evidence::exit);
        if let Some((program, args)) = self.command.split_first() {
            evidence = evidence.launch(program, args);
        }
        cx.diagnoser()?.diagnose(&evidence)
    }

    /// The entry for the error log of a failure that is not recorded as a run.
    pub fn to_error(&self, name: &str, cx: &Context) -> Option<NewError> {
        let (run, output) = self.explain(cx.now(), cx);
        self.error_of(name, &run, output)
    }

    /// The error log entry of a failed run. Its source is `job:<name>`.
    pub(super) fn error_of(&self, name: &str, run: &Run, output: Output) -> Option<NewError> {
        // A run that only has a logged failure needs no second entry.
        let message = format!("Job {name} {}", self.failure.as_ref().and(run.failure.as_ref())?);
        let error = NewError::new(message).source(format!("job:{name}")).traceback(output.relevant);
        let other = Some(output.other).filter(|it| !it.is_empty());
        let error = other.into_iter().fold(error, |it, text| it.context("stdout", text));
        let error = self.exit_code.iter().fold(error, |it, code| it.context("exit_code", *code));
        Some(if self.is_hang { error.context("hung", true) } else { error })
    }
}

/// The end of each stream, the first stream last.
fn ends(outputs: &[&str]) -> String {
    let ends = outputs.iter().rev().map(|output| {
        &output[output.ceil_char_boundary(output.len().saturating_sub(KEPT_BYTES))..]
    });
    ends.collect::<Vec<_>>().join("\n")
}

impl Run {
    pub(super) fn new(time: DateTime<Utc>, failure: Option<&str>) -> Self {
        let failure = failure.map(Into::into);
        Self { time, seconds: None, exit_code: None, failure, diagnosis: None }
    }

    /// A run whose process is gone without recording how it ended.
    pub(super) fn killed(started: DateTime<Utc>) -> Self {
        Self::new(started, Some(KILLED))
    }

    /// When it began, or when it ended if its length is not known.
    pub(super) fn start(&self) -> DateTime<Utc> {
        let length = TimeDelta::try_milliseconds((self.seconds.unwrap_or(0.0) * 1e3) as i64);
        length.and_then(|length| self.time.checked_sub_signed(length)).unwrap_or(self.time)
    }

    pub(super) fn was_killed(&self) -> bool {
        self.failure.as_deref() == Some(KILLED)
    }

    /// `killed` or `timeout`, if it did not end by itself.
    pub(super) fn interruption(&self) -> Option<&'static str> {
        let has_timed_out = self.failure.as_ref()?.starts_with(TIMED_OUT_AFTER);
        self.was_killed().then_some("killed").or(has_timed_out.then_some("timeout"))
    }

    pub(super) fn cleaned(self, redactor: &Redactor) -> Self {
        Self {
            failure: self.failure.map(|it| text::safe_line(&it, LINE_CHARS * 2, redactor)),
            diagnosis: self.diagnosis.map(|known| known.cleaned(redactor)),
            ..self
        }
    }

    /// How it failed and why, to follow words such as "The last run".
    pub(super) fn describe_failure(&self) -> Option<String> {
        let failure = self.failure.as_ref()?;
        Some(match (&self.diagnosis, failure.split_once(": ")) {
            (Some(known), Some((how, line))) => format!("{how}. {}: {line}", known.cause),
            (Some(known), None) => format!("{failure}. {}", known.cause),
            (None, _) => failure.clone(),
        })
    }
}

#[cfg(test)]
#[test]
fn a_logged_failure_says_how_the_run_really_ended() {
    let cx = Context::new(health_core::Environment::new("/home/agent"));
    let failure = |ending: Ending| {
        ending.logged_failure("HTTP 401".into(), None).explain(cx.now(), &cx).0.failure.unwrap()
    };
    assert_eq!(failure(Ending::exited(0)), "exited with status 0 after a failure: HTTP 401");
    assert_eq!(
        failure(Ending::cut_off(141)),
        "was cut off by its reader after a failure: HTTP 401"
    );
}
