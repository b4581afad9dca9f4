//! Everything that must pass before a change lands. A step that cannot run fails.

use std::time::Instant;

use anyhow::{Context, Result};

use crate::{
    api, dist, imports, install, layers, macos,
    shell::{cargo, command, read, run},
    soak,
    tools::{self, Tool},
    workspace::Workspace,
};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Which steps; by default all, in this order
    #[arg(value_parser = STEPS.map(|(name, _)| name))]
    steps: Vec<String>,
}

type Step = (&'static str, fn() -> Result<()>);

const STEPS: [Step; 14] = [
    ("tools", || tools::setup(&[])),
    ("format", || run(&mut cargo("fmt --all --check"))),
    ("layers", layers::check),
    ("imports", imports::check),
    ("clippy", clippy),
    ("python", lint_python),
    ("javascript", lint_javascript),
    ("rustdoc", rustdoc),
    ("api", || api::check(&api::Options::default())),
    ("features", each_crate_alone),
    ("macos", macos::check),
    ("tests", tests),
    ("install-check", || install::check(&install::Options::short())),
    ("soak", || soak::run(&soak::Options::short())),
];

pub(crate) fn run_steps(options: &Options) -> Result<()> {
    let is_chosen =
        |(name, _): &&Step| options.steps.is_empty() || options.steps.iter().any(|it| it == name);
    let mut times = Vec::new();
    let outcome = STEPS.iter().filter(is_chosen).try_for_each(|(name, work)| {
        eprintln!("==> {name}");
        let (start, outcome) = (Instant::now(), work());
        let seconds = start.elapsed().as_secs();
        eprintln!("<== {name}: {seconds} s");
        times.push((name, seconds, if outcome.is_ok() { "ok" } else { "FAILED" }));
        outcome.with_context(|| format!("to run this step again: cargo xtask ci {name}"))
    });
    for (name, seconds, verdict) in times {
        println!("{verdict:<7} {name:<14} {:>3}:{:02}", seconds / 60, seconds % 60);
    }
    outcome
}

fn clippy() -> Result<()> {
    run(&mut cargo("clippy --locked --workspace --all-targets --all-features -- -D warnings"))
}

fn rustdoc() -> Result<()> {
    let mut doc = cargo("doc --locked --workspace --lib --no-deps --all-features");
    run(doc.env("RUSTDOCFLAGS", "-D warnings"))
}

/// The ignored tests are those that need a real program or the wheel.
fn tests() -> Result<()> {
    tools::setup(&[])?;
    dist::build(&dist::Options::debug())?;
    run(&mut cargo("test --locked --workspace --all-features --no-fail-fast -- --include-ignored"))
}

/// A workspace build unifies features, which can hide one that a crate or feature forgot to ask for.
fn each_crate_alone() -> Result<()> {
    for package in Workspace::read()?.packages {
        let check = format!("check --locked --no-default-features --package {}", package.name);
        run(&mut cargo(&check))?;
        for feature in package.own_features() {
            run(cargo(&check).args(["--features", feature]))?;
        }
    }
    Ok(())
}

fn lint_python() -> Result<()> {
    let bin = Tool::installed("python_lint")?.join("bin");
    let files = read(command("git").args(["ls-files", "*.py"]))?;
    let ruff = || command(bin.join("ruff"));
    run(ruff().args(["check", "--no-cache", "."]))?;
    run(ruff().args(["format", "--no-cache", "--check", "--quiet"]).args(files.lines()))?;
    // One at a time: the scripts are programs of their own, and may share a name.
    for source in files.lines().filter(|file| !file.contains("tests/")) {
        let flags = ["--strict", "--ignore-missing-imports", "--cache-dir=target/mypy"];
        run(command(bin.join("mypy")).args(flags).arg(source))?;
    }
    Ok(())
}

fn lint_javascript() -> Result<()> {
    let bin = Tool::installed("js_lint")?.join("bin");
    run(command(bin.join("biome")).args(["ci", "--error-on-warnings", "."]))?;
    run(command(bin.join("tsc")).args(["--project", "crates/health-api/ui"]))
}
