//! What the workspace's tests and benchmarks share: a sandbox for the product, a mock HTTP server,
//! and the real programs that `cargo xtask setup` installs.

#![allow(clippy::expect_used, clippy::panic, reason = "a failure here should fail the test")]

mod browser;
mod formats;
mod mock;
mod nats;
mod netns;
mod process;
mod sandbox;

use std::{
    net::TcpListener,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use proptest::test_runner::{Config, RngSeed};

pub use browser::browser_scenario;
pub use formats::{assert_opens_whole, stored_sample};
pub use mock::{MockServer, Reply, Request};
pub use nats::Nats;
pub use netns::offline;
pub use process::{Finished, Run, Running, Signal, is_alive};
pub use sandbox::Sandbox;

/// The workspace's top folder.
pub fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the kit is in tests/kit")
}

/// A file of the tool that `tests/tools/<name>.toml` describes, such as `bin/python`.
///
/// A test that calls this is `#[ignore]`d, so that plain `cargo test` needs no tool. `cargo xtask
/// ci` installs the tools and runs every such test.
pub fn tool(name: &str, file: &str) -> PathBuf {
    let path = workspace_root().join("target/tools").join(name).join(file);
    assert!(path.exists(), "{} is missing: run `cargo xtask setup {name}`", path.display());
    path
}

/// The wheel in `target/dist`. `cargo xtask ci` builds it before the tests, so a test that calls
/// this is `#[ignore]`d.
pub fn wheel() -> PathBuf {
    let files = std::fs::read_dir(workspace_root().join("target/dist")).into_iter().flatten();
    let mut files = files.flatten().map(|entry| entry.path());
    let wheel = files.find(|path| path.extension().is_some_and(|it| it == "whl"));
    wheel.expect("there is no wheel: run `cargo xtask dist --debug`")
}

/// Settings for a property test that is quick and gives the same cases each time.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A loopback port on which nothing listens just now.
pub fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").expect("bind to loopback");
    listener.local_addr().expect("read the bound address").port()
}

/// Waits for something that another process does. Fails after a minute, naming `what`.
#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The text with each time such as `2026-03-15 10:00 UTC` as `TIME`, for a snapshot.
pub fn without_times(text: &str) -> String {
    let cut = |part: &str| match part.strip_suffix(" UTC") {
        Some(start) => format!("{}TIME", &start[..start.len() - "2026-03-15 10:00".len()]),
        None => part.into(),
    };
    text.split_inclusive(" UTC").map(cut).collect()
}
