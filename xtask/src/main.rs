//! The workspace's chores. Run `cargo xtask --help`.

#![allow(clippy::print_stdout, clippy::print_stderr, reason = "a command-line tool")]
#![allow(clippy::disallowed_methods, reason = "builds and installs need the real environment")]

mod api;
mod bench;
mod ci;
mod install;
mod layers;
mod memory;
mod shell;
mod soak;
mod tools;
mod workspace;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Format, lints, docs, layering, each crate alone, and every test
    Ci,
    /// Check that each crate depends only on the layers below it
    Layers,
    /// Compare the public API with the listings in tests/api
    Api(api::Options),
    /// Install from git and from packaged crates, and run the result outside the checkout
    InstallCheck,
    /// Install the programs of tests/tools under target/tools
    Setup {
        /// Which ones; by default all that tests use
        names: Vec<String>,
    },
    /// Print the Debian packages that tests need and this machine lacks
    DebianPackages,
    /// Measure the release build beside its peers
    Bench(bench::Options),
    /// Put the binary through kills, full disks, floods, load and planted secrets
    Soak(soak::Options),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Ci => ci::run_all(),
        Task::Layers => layers::check(),
        Task::Api(options) => api::check(&options),
        Task::InstallCheck => install::check(),
        Task::Setup { names } => tools::setup(&names),
        Task::DebianPackages => tools::print_missing_debian_packages(),
        Task::Bench(options) => bench::run(&options),
        Task::Soak(options) => soak::run(&options),
    }
}
