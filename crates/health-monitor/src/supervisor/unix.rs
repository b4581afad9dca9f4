//! The three system calls that have no safe form.

#![expect(unsafe_code, reason = "signal masks, signal dispositions and a hook after fork")]

use std::{mem::zeroed, ptr};

use rustix::process::Signal;
use tokio::process::Command;

/// Runs `act` with SIGTTOU blocked on this thread, which lets a background job use the terminal.
pub(super) fn without_sigttou(act: impl FnOnce()) {
    // SAFETY: a signal set is plain data, and each pointer is to a live one or null.
    let before = unsafe {
        let (mut blocked, mut before) = (zeroed(), zeroed());
        libc::sigemptyset(&raw mut blocked);
        libc::sigaddset(&raw mut blocked, libc::SIGTTOU);
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const blocked, &raw mut before);
        before
    };
    act();
    // SAFETY: as above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, ptr::null_mut()) };
}

pub(super) fn is_ignored(signal: Signal) -> bool {
    // SAFETY: with no new action, this only writes the current one to plain data.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        libc::sigaction(signal.as_raw(), ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Makes the OS kill the child if we are killed, so that the next supervisor does not start a
/// duplicate.
#[cfg(target_os = "linux")]
pub(super) fn die_with_us(command: &mut Command) {
    let ask = || Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?);
    // SAFETY: it is one system call, which neither allocates nor locks.
    unsafe { command.pre_exec(ask) };
}

/// Only Linux can do this.
#[cfg(not(target_os = "linux"))]
pub(super) fn die_with_us(_: &mut Command) {}
