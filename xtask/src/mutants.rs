//! Runs cargo-mutants on the pure rules. It changes a rule in a copy of the tree, and a change that
//! no test notices shows a missing test.

use std::{num::NonZeroUsize, path::Path, process::Command};

use anyhow::{Result, ensure};
use health_testkit::workspace_root;

use crate::shell::{cargo, command, read, run as run_program};

const CARGO_MUTANTS: &str = "cargo-mutants@27.1.0";
/// It takes ten times as long as the other tests of alerts together.
const SLOW_TEST: &str = "in_a_week";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Which rules; by default all
    #[arg(value_parser = AREAS.map(|area| area.name))]
    areas: Vec<String>,
    /// Try at most so many mutants of each area, spread evenly over its files
    #[arg(long, value_name = "COUNT")]
    sample: Option<NonZeroUsize>,
    /// Decides the sample
    #[arg(long, default_value_t)]
    seed: usize,
    /// More flags for cargo-mutants, such as --iterate
    #[arg(last = true)]
    flags: Vec<String>,
}

#[derive(Clone, Copy)]
struct Area {
    name: &'static str,
    package: &'static str,
    /// Globs under the crate's `src`.
    files: &'static [&'static str],
    /// Cargo's flags for the quick tests of these rules.
    tests: &'static str,
}

const AREAS: [Area; 5] = [
    Area {
        name: "results",
        package: "health-core",
        files: &["results/age.rs", "results/entry.rs", "results/merge.rs"],
        tests: "--test=results",
    },
    Area {
        name: "alerts",
        package: "health-core",
        files: &[
            "alert/decide.rs",
            "alert/damp.rs",
            "alert/mute.rs",
            "alert/route.rs",
            "alert/group.rs",
        ],
        tests: "--test=alert_rule --test=alert_pipeline",
    },
    Area {
        name: "jobs",
        package: "health-monitor",
        files: &["jobs/judge.rs", "jobs/plan.rs", "jobs/sleep.rs"],
        tests: "--lib --features=jobs",
    },
    Area {
        name: "liveness",
        package: "health-monitor",
        files: &["machine/*.rs"],
        tests: "--test=rules --test=properties",
    },
    Area {
        name: "diagnosis",
        package: "health-playbooks",
        files: &["collection.rs", "matching.rs", "error_patterns.rs", "wording.rs"],
        tests: "--test=causes --test=errors --test=playbooks",
    },
];

impl Area {
    fn file_flags(&self) -> impl Iterator<Item = String> {
        self.files.iter().map(|file| format!("--file=crates/{}/src/{file}", self.package))
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let dir = workspace_root().join("target/mutants");
    let mut install = cargo("install --quiet --locked --debug");
    run_program(install.arg(CARGO_MUTANTS).arg("--root").arg(&dir))?;

    let is_chosen =
        |it: &&Area| options.areas.is_empty() || options.areas.iter().any(|name| name == it.name);
    let mut failed = Vec::new();
    for area in AREAS.iter().filter(is_chosen) {
        let mutants = || {
            let mut mutants = command(dir.join("bin/cargo-mutants"));
            mutants.args(["mutants", "--package", area.package]).args(&options.flags);
            mutants.arg("--output").arg(dir.join(area.name));
            mutants
        };
        let mut count = 0;
        for file in area.file_flags() {
            let listed = read(mutants().args(["--list", &file]))?;
            // With more flags, such as --iterate, a file may well have none left.
            ensure!(!listed.is_empty() || !options.flags.is_empty(), "no mutants for {file}");
            count += listed.lines().count();
        }
        let step = options.sample.map_or(1, |sample| count.div_ceil(sample.get()).max(1));
        println!("==> {}: one in {step} of {count} mutants", area.name);
        let shard = format!("--shard={}/{step}", options.seed % step);
        if count > 0 && try_each(mutants().arg(shard), area, &dir).is_err() {
            failed.push(area.name);
        }
    }
    ensure!(failed.is_empty(), "not all were caught in {}: see target/mutants", failed.join(", "));
    Ok(())
}

fn try_each(mutants: &mut Command, area: &Area, dir: &Path) -> Result<()> {
    mutants.args(area.file_flags()).arg("--sharding=round-robin");
    mutants.args(area.tests.split(' ').map(|flag| format!("--cargo-arg={flag}")));
    // The dependencies are built once for all areas and runs.
    mutants.arg(format!("--cargo-arg=--target-dir={}", dir.join("build").display()));
    mutants.args(["--", "--", "--skip", SLOW_TEST]);
    run_program(mutants.env("INSTA_UPDATE", "no"))
}
