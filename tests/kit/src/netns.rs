//! A network namespace that has only loopback, for third-party programs.

use std::process::Command;

use crate::{Run, tool};

/// Runs `test` in a copy of this program, so that the mocks, the product and the clients all share
/// a new network namespace. The test must be an ignored one that needs `netns`.
pub fn offline(test: fn()) {
    const INSIDE: &str = "--skip=nothing-as-this-marks-the-copy";
    if std::env::args().any(|arg| arg == INSIDE) {
        let routes = std::fs::read_to_string("/proc/net/route").expect("read the routes");
        assert!(routes.lines().count() <= 1, "there is a way out:\n{routes}");
        Command::new(tool("netns", "bin/ip")).args(["link", "set", "lo", "up"]).run().exits(0);
        return test();
    }
    let mut copy = Command::new(tool("netns", "bin/unshare"));
    if !rustix::process::geteuid().is_root() {
        copy.arg("--map-root-user");
    }
    let program = std::env::current_exe().expect("find the test program");
    copy.arg("--net").arg(program).args(["--ignored", "--exact", INSIDE]);
    let copy = copy.arg(std::thread::current().name().expect("a test has a name")).run().exits(0);
    assert!(copy.stdout.contains("1 passed"), "{copy:#?}");
}
