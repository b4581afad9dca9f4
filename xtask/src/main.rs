//! The workspace's chores. Run `cargo xtask --help`.

#![allow(clippy::print_stdout, clippy::print_stderr, reason = "a command-line tool")]
#![allow(clippy::disallowed_methods, reason = "builds and installs need the real environment")]

mod api;
mod bench;
mod ci;
mod dist;
mod imports;
mod install;
mod layers;
mod macos;
mod memory;
mod mutants;
mod picture;
mod shell;
mod soak;
mod tools;
mod workspace;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Install what the tests need, and run every check and test
    Ci(ci::Options),
    /// Check that each crate depends only on the layers below it
    Layers,
    /// Check that a crate's modules import each other in no circle, and that hidden items are shared
    Imports,
    /// Compare the public API with the listings in tests/api
    Api(api::Options),
    /// Build the wheel and the npm packages into target/dist
    Dist(dist::Options),
    /// Install from git, the crates, the wheel and npm, and run each outside the checkout
    InstallCheck(install::Options),
    /// Install the programs of tests/tools under target/tools
    Setup {
        /// Which ones; by default all that tests use
        names: Vec<String>,
    },
    /// Change the pure rules one by one, and list the changes that no test notices
    Mutants(mutants::Options),
    /// Take the README's picture of the dashboard
    Picture,
    /// Measure the release build beside its peers
    Bench(bench::Options),
    /// List the functions that the release build keeps side by side
    HotFunctions,
    /// Put the binary through kills, full disks, floods, load and planted secrets
    Soak(soak::Options),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Ci(options) => ci::run_steps(&options),
        Task::Layers => layers::check(),
        Task::Imports => imports::check(),
        Task::Api(options) => api::check(&options),
        Task::Dist(options) => dist::build(&options).map(drop),
        Task::InstallCheck(options) => install::check(&options),
        Task::Setup { names } => tools::setup(&names),
        Task::Mutants(options) => mutants::run(&options),
        Task::Picture => picture::take(),
        Task::Bench(options) => bench::run(&options),
        Task::HotFunctions => bench::hot_functions::write(),
        Task::Soak(options) => soak::run(&options),
    }
}
