//! One run of the child process, from its start until its whole process group is gone.

use std::{io, os::unix::process::ExitStatusExt, process::ExitStatus, time::Duration};

use health_core::support::{
    process::{Group, Signal, describe_exit},
    time::span,
};
use rustix::process::{Pid, test_kill_process_group};
use tokio::{
    process::Command,
    time::{Instant, MissedTickBehavior, sleep, sleep_until},
};

use super::{
    Heartbeats, Supervisor,
    notify::{Message, NotifySocket},
    output::{self, Relay},
    signals::{self, Signals},
    terminal::{self, Terminal},
    unix,
};
use crate::{Beat, HealthMonitor, MemberState, registry};

/// How long the processes that a child leaves behind have to end.
const LEFTOVER_TIMEOUT: Duration = Duration::from_secs(1);
/// How often the daemon's messages are looked for.
const POLL_PERIOD: Duration = Duration::from_millis(200);

pub(super) enum End {
    /// It succeeded, or was told to stop.
    Wanted {
        code: u8,
    },
    Failed(FailedExit),
}

pub(super) struct FailedExit {
    pub(super) code: u8,
    pub(super) cause: String,
    /// We stopped it, so its last output does not show the cause.
    pub(super) is_hang: bool,
    /// A rule has said to stop it.
    pub(super) is_final: bool,
    pub(super) stderr: Vec<u8>,
}

impl FailedExit {
    pub(super) fn at_start(error: &io::Error) -> Self {
        let cause = format!("could not be started: {error}");
        Self { code: 127, cause, is_hang: false, is_final: false, stderr: Vec::new() }
    }
}

pub(super) struct Child<'a> {
    of: &'a Supervisor,
    group: Group,
    pid: Pid,
    stderr: Relay,
    /// Set only if output counts as a heartbeat. Otherwise the child inherits our stdout.
    stdout: Option<Relay>,
    socket: Option<NotifySocket>,
    terminal: Option<Terminal>,
    /// How it hung, or which rule has ended it.
    hang: Option<String>,
    is_stopped_by_rule: bool,
    /// When it gets SIGKILL, having had SIGTERM.
    kill_at: Option<Instant>,
    terminated: bool,
    /// When it last got SIGINT, SIGQUIT or SIGHUP, which it may or may not exit on.
    interrupted_at: Option<Instant>,
}

impl<'a> Child<'a> {
    pub(super) fn start(of: &'a Supervisor, restart_count: u32) -> io::Result<Self> {
        let mut command = Command::new(&of.program);
        command.args(&of.args).envs(of.variables.iter().cloned());
        command.env("AGENT_HEALTH_MEMBER", &of.member).env("AGENT_HEALTH_TEAM", &of.team);
        command.env("AGENT_HEALTH_RESTART_COUNT", restart_count.to_string());
        let url = of.daemon_url.as_ref().and_then(|locate| locate());
        command.envs(url.map(|url| ("AGENT_HEALTH_URL", url)));
        let (stderr, pipe) = Relay::to(io::stderr())?;
        command.stderr(pipe);
        let (mut stdout, mut socket) = (None, None);
        match of.heartbeats {
            Some((Heartbeats::Output, _)) => {
                let (relay, pipe) = Relay::to(io::stdout())?;
                command.stdout(pipe);
                stdout = Some(relay);
            }
            Some((Heartbeats::Notify, timeout)) => {
                socket = Some(NotifySocket::offer(&mut command, timeout)?);
            }
            None => {}
        }
        unix::die_with_us(&mut command);
        let group = Group::spawn(&mut command)?;
        let pid = group.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Self {
            of,
            group,
            pid: pid.ok_or(io::ErrorKind::NotFound)?,
            stderr,
            stdout,
            socket,
            terminal: Terminal::open(),
            hang: None,
            is_stopped_by_rule: false,
            kill_at: None,
            terminated: false,
            interrupted_at: None,
        })
    }

    pub(super) fn pid(&self) -> u32 {
        self.pid.as_raw_pid().unsigned_abs()
    }

    pub(super) async fn watch(
        mut self,
        monitor: &HealthMonitor,
        check_interval: Duration,
        signals: &mut Signals,
        mut poll: impl FnMut() -> Option<(registry::Message, String)>,
    ) -> io::Result<End> {
        let mut checks = tokio::time::interval(check_interval);
        checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut polls = tokio::time::interval(POLL_PERIOD);
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut killed = false;
        let status = loop {
            let kill_at = self.kill_at.filter(|_| !killed);
            tokio::select! {
                status = self.group.child.wait() => break status?,
                signal = signals.next() => self.on_signal(signal).await,
                message = NotifySocket::next(self.socket.as_ref()) => match message {
                    Message::Beat(beat) => self.beat(monitor, beat),
                    Message::Hung => self.on_hang("reported that it hangs".into()),
                },
                _ = checks.tick() => self.check(monitor),
                _ = polls.tick() => match poll() {
                    Some((registry::Message::Beat, _)) => self.beat(monitor, Beat::new()),
                    Some((order, on)) => self.obey(order, &on),
                    None => {}
                },
                () = sleep_until(kill_at.unwrap_or_else(Instant::now)), if kill_at.is_some() => {
                    self.group.signal(Signal::KILL);
                    killed = true;
                }
            }
        };

        let code = exit_code(status);
        let had_terminal = self.terminal.as_mut().is_some_and(|it| it.take_back(code != 0));
        let wanted = self.was_wanted(code, had_terminal);
        // A reader that has stopped reading can block this for ever.
        let patience = self.terminated.then_some(self.of.stop_timeout + LEFTOVER_TIMEOUT);
        let stderr = tokio::select! {
            stderr = self.clear_up() => stderr,
            _ = signals.told_to_stop() => return Ok(End::Wanted { code }),
            () = sleep(patience.unwrap_or(super::YEAR)) => Vec::new(),
        };
        if wanted || (self.hang.is_none() && output::was_cut_off(code, &stderr)) {
            return Ok(End::Wanted { code });
        }
        let is_hang = self.hang.is_some();
        let cause = self.hang.take().unwrap_or_else(|| describe_exit(status));
        let is_final = self.is_stopped_by_rule;
        Ok(End::Failed(FailedExit { code: code.max(1), cause, is_hang, is_final, stderr }))
    }

    fn was_wanted(&self, code: u8, had_terminal: bool) -> bool {
        let just_interrupted =
            self.interrupted_at.is_some_and(|at| at.elapsed() < self.of.stop_timeout);
        if self.terminated || just_interrupted {
            return true;
        }
        // While the child has the terminal, Ctrl-C goes to it alone.
        let may_be_interrupted = had_terminal || self.interrupted_at.is_some();
        self.hang.is_none()
            && (code == 0 || (code == signals::exit_code(Signal::INT) && may_be_interrupted))
    }

    fn beat(&self, monitor: &HealthMonitor, beat: Beat) {
        // It cannot fail, as the member is known.
        let _ = monitor.beat(&self.of.member, beat.progress());
    }

    fn check(&mut self, monitor: &HealthMonitor) {
        let is_alive = match &self.stdout {
            Some(stdout) => stdout.take_activity() | self.stderr.take_activity(),
            None => self.socket.is_none(),
        };
        if is_alive {
            self.beat(monitor, Beat::new());
        }
        monitor.tick();
        let state = monitor.get_health(&self.of.member).map(|member| member.state);
        if let (Some(MemberState::Unresponsive), Some((_, timeout))) = (state, self.of.heartbeats) {
            self.on_hang(format!("hung (no heartbeat for {})", span(timeout)));
        }
    }

    fn obey(&mut self, order: registry::Message, on: &str) {
        self.is_stopped_by_rule |= order == registry::Message::Stop;
        self.on_hang(format!("was ended by the rule for `{on}`"));
    }

    fn on_hang(&mut self, cause: String) {
        if self.kill_at.is_none() {
            self.hang = Some(cause);
            self.terminate();
        }
    }

    fn terminate(&mut self) {
        self.kill_at.get_or_insert(Instant::now() + self.of.stop_timeout);
        self.wake_with(Signal::TERM);
    }

    /// A stopped process acts on a signal only once it runs.
    fn wake_with(&self, signal: Signal) {
        self.group.signal(signal);
        self.group.signal(Signal::CONT);
    }

    async fn on_signal(&mut self, signal: Signal) {
        match signal {
            Signal::TERM => {
                self.terminated = true;
                self.terminate();
            }
            Signal::INT | Signal::QUIT | Signal::HUP => {
                self.interrupted_at = Some(Instant::now());
                self.wake_with(signal);
            }
            Signal::TSTP => {
                self.group.signal(signal);
                terminal::suspend_self().await;
                self.group.signal(Signal::CONT);
            }
            Signal::CHILD => {
                if let Some(terminal) = &mut self.terminal
                    && terminal.attend(self.pid).await
                {
                    self.group.signal(Signal::CONT);
                }
            }
            _ => self.group.signal(signal),
        }
    }

    /// Ends what is left of the group, and passes on its last output. Returns the end of stderr.
    async fn clear_up(&mut self) -> Vec<u8> {
        // A wrapper script ends at once on a signal, while the agent under it may need its time.
        let interrupted = self.interrupted_at.map(|at| at + self.of.stop_timeout);
        let told = self.kill_at.or(interrupted.filter(|until| *until > Instant::now()));
        if self.kill_at.is_none() {
            self.wake_with(Signal::TERM);
        }
        let deadline = told.unwrap_or_else(|| Instant::now() + LEFTOVER_TIMEOUT);
        while test_kill_process_group(self.pid).is_ok() && Instant::now() < deadline {
            sleep(Duration::from_millis(10)).await;
        }
        self.group.signal(Signal::KILL);
        if let Some(stdout) = &mut self.stdout {
            stdout.finish().await;
        }
        self.stderr.finish().await
    }
}

fn exit_code(status: ExitStatus) -> u8 {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX)
}
