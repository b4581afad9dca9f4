//! Runs a job's command once, transparently, and keeps the end of its output.

use std::{
    ffi::OsString,
    io::{self, Write},
    os::unix::process::ExitStatusExt,
    process::ExitStatus,
    time::Duration,
};

use health_core::support::process::describe_exit;
use rustix::{
    fs::fstat,
    process::{Pid, Signal, kill_process_group, test_kill_process_group},
};
use tokio::{
    process::Command,
    time::{Instant, sleep, sleep_until},
};

use super::{
    output::{Relay, reader_is_gone, was_cut_off},
    signals::Signals,
    terminal::{self, Terminal},
    unix,
};
use crate::jobs::Ending;

/// The time between SIGTERM and SIGKILL.
const TIME_TO_STOP: Duration = Duration::from_secs(5);
/// How long output may still come after the command's exit, as from `exec > >(tee log)`.
const LATE_OUTPUT: Duration = Duration::from_secs(1);
/// A run shorter than this is not recorded as in progress.
const LONG_RUN: Duration = Duration::from_millis(500);

/// How a command ended.
#[derive(Debug)]
pub struct Finished {
    /// The code to exit with: its own, 128 plus a signal, 124 for a timeout, or 126 or 127 (as in a
    /// shell) if it could not be started. It is 1 in place of 0 if its stdout could not be written.
    pub code: u8,
    /// What is recorded.
    pub ending: Ending,
}

/// Runs `command` in a process group of its own, which is ended after `timeout`. It takes over this
/// process's signals and passes them on. `variables` are added to its environment. `on_long_run` is
/// called if it does not end at once.
pub async fn run_once(
    command: &[OsString],
    variables: &[(&str, String)],
    timeout: Option<Duration>,
    on_long_run: impl FnOnce(),
) -> Finished {
    let Finished { code, ending } =
        run(command, variables, timeout, on_long_run).await.unwrap_or_else(|error| {
            let code = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
            let program = command.first().map(|it| it.to_string_lossy()).unwrap_or_default();
            let reason = if code == 127 { "command not found".into() } else { error.to_string() };
            let line = format!("agent-health: {program}: {reason}\n");
            let _ = io::stderr().write_all(line.as_bytes());
            let ending = Ending::failed("could not be started").exit_code(code.into());
            Finished { code, ending: ending.output(format!("{program}: {reason}")) }
        });
    Finished { code, ending: ending.command(command.iter().map(|word| word.to_string_lossy())) }
}

async fn run(
    words: &[OsString],
    variables: &[(&str, String)],
    timeout: Option<Duration>,
    on_long_run: impl FnOnce(),
) -> io::Result<Finished> {
    let (program, args) = words.split_first().ok_or(io::ErrorKind::NotFound)?;
    let mut signals = Signals::take_over()?;
    let mut command = Command::new(program);
    command.args(args).envs(variables.iter().cloned()).process_group(0);
    let mut relays = relay(&mut command)?;
    unix::die_with_us(&mut command);
    let mut child = command.spawn()?;
    drop(command);
    let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let group = group.ok_or(io::ErrorKind::NotFound)?;
    // Also send SIGCONT, since a stopped process does not handle signals.
    let send = |signal| [signal, Signal::CONT].map(|signal| kill_process_group(group, signal));

    let (start, mut terminal) = (Instant::now(), Terminal::open());
    let (mut on_long_run, mut kill_at) = (Some(on_long_run), None);
    let mut alarm = timeout.and_then(|timeout| start.checked_add(timeout));
    let status = loop {
        tokio::select! {
            biased;
            status = child.wait() => break status?,
            signal = signals.next() => match signal {
                Signal::CHILD => {
                    if let Some(terminal) = &mut terminal && terminal.attend(group).await {
                        _ = send(Signal::CONT);
                    }
                }
                Signal::TSTP => {
                    _ = kill_process_group(group, signal);
                    terminal::suspend_self().await;
                    _ = send(Signal::CONT);
                }
                _ => _ = send(signal),
            },
            () = sleep_until(alarm.unwrap_or(start)), if alarm.is_some() => {
                _ = send(if kill_at.is_none() { Signal::TERM } else { Signal::KILL });
                alarm = kill_at.is_none().then(|| Instant::now() + TIME_TO_STOP);
                kill_at = kill_at.or(alarm);
            }
            () = sleep_until(start + LONG_RUN), if on_long_run.is_some() => {
                on_long_run.take().into_iter().for_each(|announce| announce());
            }
        }
    };
    if let Some(terminal) = &mut terminal {
        terminal.take_back(!status.success());
    }
    if let Some(kill_at) = kill_at {
        while test_kill_process_group(group).is_ok() && Instant::now() < kill_at {
            sleep(Duration::from_millis(10)).await;
        }
        _ = send(Signal::KILL);
    }

    // Whatever reads our output may have stopped reading, so the timeout covers this too.
    let last_output = Instant::now() + LATE_OUTPUT;
    let give_up_at = match kill_at {
        Some(_) => Some(last_output + LATE_OUTPUT),
        None => alarm.map(|alarm| alarm.max(last_output + LATE_OUTPUT)),
    };
    let mut tails = Vec::new();
    let passed_on = async {
        for relay in &mut relays {
            tails.push(relay.finish_after(last_output).await);
        }
    };
    let (is_stalled, stop_code) = tokio::select! {
        biased;
        () = passed_on => (false, None),
        () = sleep_until(give_up_at.unwrap_or(start)), if give_up_at.is_some() => (true, None),
        code = signals.told_to_stop() => (false, Some(code)),
    };
    let stop_code = stop_code.filter(|_| relays.last().is_some_and(Relay::is_blocked));
    let unfinished = relays.iter_mut().skip(tails.len());
    tails.extend(unfinished.map(Relay::abandon));

    let has_timed_out = kill_at.is_some() || (is_stalled && status.success());
    let Finished { code, ending } = match timeout.filter(|_| has_timed_out) {
        Some(limit) => Finished { code: 124, ending: Ending::timed_out(limit) },
        None => ended(status),
    };
    // The first relay is stderr's, and the last is stdout's.
    let failed_write = relays.last().and_then(Relay::loss).map(|error| (1, error.to_string()));
    let stopped = stop_code.map(|code| (code, "stopped before its reader had taken it all".into()));
    if let Some((own_code, reason)) = failed_write.or(stopped) {
        let line = format!("cannot write the command's output: {reason}");
        // A stalled reader may hold up stderr too.
        if !relays.first().is_some_and(Relay::is_blocked) {
            let _ = writeln!(io::stderr(), "agent-health: {line}");
        }
        // The command could not see that its writes failed, so its success proves nothing.
        if code == 0 {
            let ending = Ending::failed("lost its output").exit_code(own_code.into()).output(line);
            return Ok(Finished { code: own_code, ending });
        }
    }
    if !has_timed_out && was_cut_off(code, tails.first().map_or(&[], Vec::as_slice)) {
        return Ok(Finished { code, ending: Ending::cut_off(code.into()) });
    }
    // Its error, if it printed one, went to the closed pipe too.
    let ending = match relays.len() == 1 && code != 0 && !has_timed_out && reader_is_gone() {
        true => Ending::failed(format!("{} after its reader had gone", describe_exit(status))),
        false => ending,
    };
    let ending = tails.into_iter().fold(ending.exit_code(code.into()), Ending::output);
    Ok(Finished { code, ending })
}

/// Returns the relays, stderr's first. If both streams go to the same place they share one relay,
/// which keeps their lines in order.
fn relay(command: &mut Command) -> io::Result<Vec<Relay>> {
    let (stderr, pipe) = Relay::to(io::stderr())?;
    let (out, err) = (fstat(io::stdout())?, fstat(io::stderr())?);
    if (out.st_dev, out.st_ino) == (err.st_dev, err.st_ino) {
        command.stdout(pipe.try_clone()?).stderr(pipe);
        return Ok(vec![stderr]);
    }
    let (stdout, stdout_pipe) = Relay::to(io::stdout())?;
    command.stdout(stdout_pipe).stderr(pipe);
    Ok(vec![stderr, stdout])
}

fn ended(status: ExitStatus) -> Finished {
    let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(255);
    let ending = match status.signal() {
        Some(_) => Ending::failed(describe_exit(status)).exit_code(code),
        None => Ending::exited(code),
    };
    Finished { code: code.try_into().unwrap_or(u8::MAX), ending }
}
