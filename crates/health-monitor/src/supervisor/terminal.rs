//! Shares the terminal with a child that has its own process group.
//!
//! The OS stops such a child when it reads the terminal or sets its modes, and only then do we give
//! it the foreground. Until then we receive Ctrl-C ourselves, so we know that the exit was not a
//! crash.

use std::{fs::File, time::Duration};

use rustix::{
    process::{
        Pid, Signal, WaitId, WaitIdOptions, getpgrp, getpid, kill_current_process_group,
        kill_process, waitid,
    },
    termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr, tcsetpgrp},
};

use super::unix::without_sigttou;

/// The signal that we suspend ourselves with, since we catch SIGTSTP. Unlike SIGSTOP, the OS
/// discards it when there is no shell that could resume us.
const SUSPEND: Signal = Signal::TTIN;
/// Time for a stop signal to take effect.
const SETTLE: Duration = Duration::from_millis(100);

pub(super) struct Terminal {
    tty: File,
    /// The saved terminal modes, while the child has the foreground.
    lent: Option<Termios>,
}

impl Terminal {
    /// Our controlling terminal, if we have one.
    pub(super) fn open() -> Option<Self> {
        Some(Self { tty: File::open("/dev/tty").ok()?, lent: None })
    }

    /// Handles a child that the terminal has stopped. Returns whether it should now continue.
    pub(super) async fn attend(&mut self, child: Pid) -> bool {
        let stopped = waitid(WaitId::Pid(child), WaitIdOptions::STOPPED | WaitIdOptions::NOHANG);
        let signal = stopped.ok().flatten().and_then(|status| status.stopping_signal());
        let pass_up = match signal.and_then(Signal::from_named_raw) {
            Some(Signal::TTIN | Signal::TTOU) => !self.lend(child),
            Some(Signal::TSTP) if self.take_back(false) => true,
            _ => return false,
        };
        if pass_up {
            // The whole job stops, until the shell's `fg`.
            let _ = kill_current_process_group(SUSPEND);
            tokio::time::sleep(SETTLE).await;
        }
        true
    }

    /// Gives the child the foreground, if we have it.
    fn lend(&mut self, child: Pid) -> bool {
        let foreground = tcgetpgrp(&self.tty);
        if foreground == Ok(getpgrp()) {
            self.lent = tcgetattr(&self.tty).ok();
            return tcsetpgrp(&self.tty, child).is_ok();
        }
        foreground == Ok(child)
    }

    /// Takes the foreground back, and returns whether the child had it. `restore_modes` also
    /// restores the terminal modes, which a crashed child may have left raw.
    pub(super) fn take_back(&mut self, restore_modes: bool) -> bool {
        let Some(modes) = self.lent.take() else { return false };
        without_sigttou(|| {
            let _ = tcsetpgrp(&self.tty, getpgrp());
            if restore_modes {
                let _ = tcsetattr(&self.tty, OptionalActions::Now, &modes);
            }
        });
        true
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.take_back(true);
    }
}

/// Stops this process until it is continued.
pub(super) async fn suspend_self() {
    let _ = kill_process(getpid(), SUSPEND);
    tokio::time::sleep(SETTLE).await;
}
