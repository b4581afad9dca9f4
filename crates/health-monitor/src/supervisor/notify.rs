//! The receiving end of systemd's notify protocol. Each run of the child gets a new socket, so a
//! heartbeat from an earlier run cannot arrive.

use std::{io, os::unix::fs::PermissionsExt, time::Duration};

use tempfile::TempDir;
use tokio::{net::UnixDatagram, process::Command};

use crate::Beat;

/// systemd's own limit.
const MAX_DATAGRAM: usize = 4_096;

#[derive(Debug, PartialEq)]
pub(super) enum Message {
    Beat(Beat),
    Hung,
}

pub(super) struct NotifySocket {
    socket: UnixDatagram,
    _folder: TempDir,
}

impl NotifySocket {
    /// Opens a socket that only this user can reach, and passes its path to `command`.
    pub(super) fn offer(command: &mut Command, timeout: Duration) -> io::Result<Self> {
        let mut folder = tempfile::Builder::new();
        folder.prefix("agent-health-").permissions(PermissionsExt::from_mode(0o700));
        let folder = folder.tempdir()?;
        let path = folder.path().join("notify");
        let socket = UnixDatagram::bind(&path).map_err(|error| {
            io::Error::other(format!("cannot listen on {} (see TMPDIR): {error}", path.display()))
        })?;
        command.env("NOTIFY_SOCKET", path).env("WATCHDOG_USEC", timeout.as_micros().to_string());
        command.env_remove("WATCHDOG_PID");
        Ok(Self { socket, _folder: folder })
    }

    /// The next recognised message. Without a socket, it never returns.
    pub(super) async fn next(this: Option<&Self>) -> Message {
        let Some(Self { socket, .. }) = this else { return std::future::pending().await };
        let mut buffer = [0; MAX_DATAGRAM];
        loop {
            let size = socket.recv(&mut buffer).await.unwrap_or(0);
            if let Some(message) = parse(&buffer[..size]) {
                return message;
            }
        }
    }
}

fn parse(datagram: &[u8]) -> Option<Message> {
    let mut beat = None;
    for line in String::from_utf8_lossy(datagram).lines() {
        match line.trim_matches([' ', '\0']).split_once('=') {
            Some(("WATCHDOG", "trigger")) => return Some(Message::Hung),
            Some(("WATCHDOG" | "READY", "1")) => beat = beat.or(Some(Beat::new())),
            Some(("EXTEND_TIMEOUT_USEC", micros)) => {
                let busy = |micros| Beat::new().busy_for(Duration::from_micros(micros));
                beat = micros.parse().ok().map(busy).or(beat);
            }
            _ => {}
        }
    }
    beat.map(Message::Beat)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn messages_mean_what_they_do_under_systemd() {
        let busy = Beat::new().busy_for(Duration::from_secs(2));
        assert_eq!(parse(b"STATUS=up\nREADY=1\n"), Some(Message::Beat(Beat::new())));
        assert_eq!(parse(b"EXTEND_TIMEOUT_USEC=2000000\nWATCHDOG=1"), Some(Message::Beat(busy)));
        assert_eq!(parse(b"WATCHDOG=1\nWATCHDOG=trigger"), Some(Message::Hung));
        assert_eq!(parse(b"STATUS=WATCHDOG=1\nWATCHDOG=10\nEXTEND_TIMEOUT_USEC=-1"), None);
    }

    proptest! {
        #![proptest_config(health_testkit::seeded(200))]

        #[test]
        fn noise_is_no_beat_and_hides_none(mut bytes: Vec<u8>) {
            prop_assert_eq!(parse(&bytes), None);
            bytes.extend(b"\nWATCHDOG=1");
            prop_assert_eq!(parse(&bytes), Some(Message::Beat(Beat::new())));
        }
    }
}
