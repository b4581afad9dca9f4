//! Everything that must pass before a change lands.

use anyhow::Result;

use crate::{
    api, layers,
    shell::{cargo, command, read, run},
    soak,
    tools::Tool,
    workspace::Workspace,
};

pub(crate) fn run_all() -> Result<()> {
    let mut not_run = Vec::new();
    for tool in Tool::all_for_tests()? {
        match tool.install() {
            Ok(_) => {}
            Err(error) if std::env::var("CI").is_ok_and(|ci| ci == "true") => return Err(error),
            Err(error) => not_run.push((tool.name, error)),
        }
    }
    let has = |name: &str| not_run.iter().all(|(missing, _)| missing != name);

    step("format", || run(&mut cargo("fmt --all --check")))?;
    step("layers", layers::check)?;
    step("clippy", || {
        run(&mut cargo("clippy --locked --workspace --all-targets --all-features -- -D warnings"))
    })?;
    if has("python_lint") {
        step("ruff and mypy", lint_python)?;
    }
    if has("js_lint") {
        step("biome and tsc", lint_javascript)?;
    }
    step("rustdoc", || {
        let mut doc = cargo("doc --locked --workspace --lib --no-deps --all-features");
        run(doc.env("RUSTDOCFLAGS", "-D warnings"))
    })?;
    // The form of rustdoc's JSON changes with the compiler.
    if read(command("rustc").arg("--version"))?.contains(env!("CARGO_PKG_RUST_VERSION")) {
        step("public API", || api::check(&api::Options::default()))?;
    } else {
        println!(
            "NOT RUN: the public API check, which needs Rust {}",
            env!("CARGO_PKG_RUST_VERSION")
        );
    }
    step("each crate alone", each_crate_alone)?;
    step("tests", || {
        let mut test = cargo("test --locked --workspace --all-features --no-fail-fast --");
        test.arg("--include-ignored");
        run(test.args(not_run.iter().map(|(name, _)| format!("--skip=needs_{name}"))))
    })?;
    step("soak", || soak::run(&soak::Options::short()))?;

    for (name, error) in &not_run {
        println!("NOT RUN: all that needs {name} ({error:#})");
    }
    Ok(())
}

fn step(name: &str, work: impl FnOnce() -> Result<()>) -> Result<()> {
    eprintln!("==> {name}");
    work()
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
    let bin = Tool::named("python_lint")?.install()?.join("bin");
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
    let bin = Tool::named("js_lint")?.install()?.join("bin");
    run(command(bin.join("biome")).args(["ci", "--error-on-warnings", "."]))?;
    run(command(bin.join("tsc")).args(["--project", "crates/health-api/ui"]))
}
