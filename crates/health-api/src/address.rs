//! `daemon.json`: where the daemon of a state folder listens.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::Path,
};

use health_core::support::state::StateFile;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Address {
    pub(crate) url: String,
    pid: u32,
}

impl Address {
    pub(crate) fn file(state_dir: &Path) -> StateFile<Self> {
        StateFile::new(state_dir.join("daemon.json"), 1)
    }

    /// The address at which a process on this machine can reach the listener.
    pub(crate) fn of(mut listening: SocketAddr) -> Self {
        if listening.ip().is_unspecified() {
            let (v4, v6) = (Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into());
            listening.set_ip(if listening.is_ipv4() { v4 } else { v6 });
        }
        Self { url: format!("http://{listening}"), pid: std::process::id() }
    }
}

#[cfg(test)]
#[test]
fn what_a_release_stored_opens_whole() {
    let dir = health_testkit::stored_sample("v1/state");
    health_testkit::assert_opens_whole("v1/state/daemon.json", |_| {
        Address::file(&dir).load().unwrap()
    });
}
