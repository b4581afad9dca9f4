//! Measures the release build beside its peers, in turns and in the same run.

mod daemon;
mod doctor;
mod errors;
mod fleet;
mod harness;
mod hook;
pub(crate) mod hot_functions;
mod jobs;
mod mcp;
mod monitor;
mod saved;
mod status;
mod traces;
mod traces_load;

use anyhow::{Result, ensure};

use harness::{Bench, Figure};

type Suite = fn(&Bench) -> Result<Vec<Figure>>;

const SUITES: &[(&str, Suite)] = &[
    ("daemon", daemon::run),
    ("doctor", doctor::run),
    ("errors", errors::run),
    ("fleet", fleet::run),
    ("hook", hook::run),
    ("jobs", jobs::run),
    ("mcp", mcp::run),
    ("monitor", monitor::run),
    ("status", status::run),
    ("traces", traces::run),
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Which suites; by default all
    suites: Vec<String>,
    /// The sizes to run at, as multiples of the usual one
    #[arg(long, value_delimiter = ',', default_value = "1,10")]
    scale: Vec<usize>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let names: Vec<_> = SUITES.iter().map(|(name, _)| *name).collect();
    for name in &options.suites {
        ensure!(names.contains(&name.as_str()), "no suite {name}; there are {}", names.join(", "));
    }
    let wanted = |name: &str| options.suites.is_empty() || options.suites.iter().any(|s| s == name);
    println!("{}", Figure::HEADER);
    for (_, suite) in SUITES.iter().filter(|(name, _)| wanted(name)) {
        for &scale in &options.scale {
            suite(&Bench { scale })?.iter().for_each(|figure| println!("{figure}"));
        }
    }
    Ok(())
}
