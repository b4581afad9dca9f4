//! The signals that a supervisor handles for its child.

use std::{future::poll_fn, io, task::Poll};

use rustix::process::Signal;
use tokio::signal::unix::{self as listener, SignalKind};

use super::{terminal, unix};

const STOPPING: [Signal; 4] = [Signal::TERM, Signal::INT, Signal::QUIT, Signal::HUP];
const OTHERS: [Signal; 5] =
    [Signal::TSTP, Signal::CHILD, Signal::USR1, Signal::USR2, Signal::WINCH];

pub(super) struct Signals(Vec<(Signal, listener::Signal)>);

impl Signals {
    pub(super) fn take_over() -> io::Result<Self> {
        // Under nohup, SIGHUP stays ignored, for the child too.
        let wanted = |signal: &Signal| *signal != Signal::HUP || !unix::is_ignored(*signal);
        let listen =
            |signal: Signal| Ok((signal, listener::signal(SignalKind::from_raw(signal.as_raw()))?));
        let all = STOPPING.into_iter().chain(OTHERS).filter(wanted);
        all.map(listen).collect::<io::Result<_>>().map(Self)
    }

    pub(super) async fn next(&mut self) -> Signal {
        poll_fn(|cx| {
            let mut all = self.0.iter_mut();
            let came = all.find_map(|(signal, it)| it.poll_recv(cx).is_ready().then_some(*signal));
            came.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// Waits for a stop signal while no child is running, and returns the code to exit with.
    pub(super) async fn told_to_stop(&mut self) -> u8 {
        loop {
            match self.next().await {
                Signal::TSTP => terminal::suspend_self().await,
                signal if STOPPING.contains(&signal) => return exit_code(signal),
                _ => {}
            }
        }
    }
}

/// The exit code that a shell reports for a program killed by this signal.
pub(super) fn exit_code(signal: Signal) -> u8 {
    128 + signal.as_raw() as u8
}
