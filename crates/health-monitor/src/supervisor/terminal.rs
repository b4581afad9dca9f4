//! Shares the terminal with a child that has its own process group.
//!
//! The system stops such a child when it reads the terminal or sets its modes. Only then does it
//! get the foreground. Until then Ctrl-C comes to us, and we know that it was no crash.

use std::{fs::File, time::Duration};

use rustix::{
    process::{
        Pid, Signal, WaitId, WaitIdOptions, getpgrp, getpid, kill_current_process_group,
        kill_process, waitid,
    },
    termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr, tcsetpgrp},
};

use super::unix::without_sigttou;

/// Stops a job as Ctrl-Z does, which we catch. Unlike SIGSTOP, the system drops it when there is
/// no shell that could continue us.
const SUSPEND: Signal = Signal::TTIN;
/// Time for a stop to take hold.
const SETTLE: Duration = Duration::from_millis(100);

pub(super) struct Terminal {
    tty: File,
    /// While the child has the foreground, the modes from before.
    lent: Option<Termios>,
}

impl Terminal {
    /// Our controlling terminal, if we have one.
    pub(super) fn open() -> Option<Self> {
        Some(Self { tty: File::open("/dev/tty").ok()?, lent: None })
    }

    /// Deals with a child that the terminal has stopped. Returns whether it should now go on.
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

    /// Gives the child the foreground, if it is ours to give.
    fn lend(&mut self, child: Pid) -> bool {
        let foreground = tcgetpgrp(&self.tty);
        if foreground == Ok(getpgrp()) {
            self.lent = tcgetattr(&self.tty).ok();
            return tcsetpgrp(&self.tty, child).is_ok();
        }
        foreground == Ok(child)
    }

    /// Takes the foreground back, and returns whether the child had it. One that crashed may have
    /// left the terminal raw, so `mend` also restores the modes.
    pub(super) fn take_back(&mut self, mend: bool) -> bool {
        let Some(modes) = self.lent.take() else { return false };
        without_sigttou(|| {
            let _ = tcsetpgrp(&self.tty, getpgrp());
            if mend {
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
