//! Builds from the source as a user gets it: from git, and from the crates that cargo packages.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use health_testkit::{Sandbox, workspace_root};
use toml::{Table, Value};

use crate::{
    shell::{cargo, command, run},
    workspace::{Package, Workspace},
};

/// Installs the last commit, and returns the binary.
pub(super) fn install_from_git(workspace: &Workspace, scratch: &Sandbox) -> Result<PathBuf> {
    let mut install = cargo_outside(workspace, scratch, "install --quiet --locked --debug");
    install.args(["health-cli", "--git", &format!("file://{}", workspace_root().display())]);
    // A wrapper gives the workspace's crates other file names. Without it they would replace the
    // checkout's own in the shared build folder, and cargo would overlook uncommitted changes.
    install.env("RUSTC_WORKSPACE_WRAPPER", which::which("env")?);
    run(install.arg("--root").arg(scratch.path("from-git")))?;
    Ok(scratch.path("from-git/bin/agent-health"))
}

/// Builds the binary and each library's example from the packaged crates, and returns them.
pub(super) fn build_packaged(
    workspace: &Workspace,
    scratch: &Sandbox,
    short: bool,
) -> Result<(PathBuf, Vec<PathBuf>)> {
    let names = workspace.packages.iter().map(|it| format!("--package={}", it.name));
    run(cargo("package --quiet --no-verify --allow-dirty").args(names))?;

    let (mut members, mut programs, mut patches) = (Vec::new(), Vec::new(), String::new());
    for package @ Package { name, version, .. } in &workspace.packages {
        let folder = format!("{name}-{version}");
        let file = workspace.target_directory.join(format!("package/{folder}.crate"));
        // Fresh times, or cargo would take these for the files that it built last time.
        run(command("tar").arg("-xzmf").arg(file).arg("-C").arg(scratch.home()))?;
        let dir = scratch.path(&folder);
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            ensure!(dir.join(file).is_file(), "the package {name} lacks {file}");
        }
        if package.is_library() {
            patches += &format!("{name} = {{ path = {folder:?} }}\n");
            programs.push(write_project(scratch, package, &dir)?);
        } else {
            members.push(folder);
        }
    }
    members.extend(programs.iter().cloned());
    let root = format!("[workspace]\nresolver = '3'\nmembers = {members:?}\n[patch.crates-io]\n");
    scratch.write("Cargo.toml", root + &patches);

    let build = || cargo_outside(workspace, scratch, "build --quiet");
    let mut packages = programs.iter().map(String::as_str).chain(["health-cli"]);
    if short {
        fs::copy(workspace_root().join("Cargo.lock"), scratch.path("Cargo.lock"))?;
        run(build().args(packages.flat_map(|name| ["--package", name])))?;
    } else {
        packages.try_for_each(|name| run(build().args(["--package", name])))?;
    }
    let built = |name: &str| output_dir(workspace).join("debug").join(name);
    Ok((built("agent-health"), programs.iter().map(|name| built(name)).collect()))
}

fn output_dir(workspace: &Workspace) -> PathBuf {
    workspace.target_directory.join("install-check")
}

/// Cargo, away from the checkout. It makes debug builds, and reuses the workspace's dependencies.
fn cargo_outside(workspace: &Workspace, scratch: &Sandbox, args: &str) -> Command {
    let mut cargo = cargo(args);
    cargo.current_dir(scratch.home()).env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo.env("CARGO_TARGET_DIR", output_dir(workspace));
    cargo.env("CARGO_BUILD_BUILD_DIR", &workspace.target_directory);
    cargo
}

/// A program whose source is the crate's example. Beside the crate, it gets only what that
/// names. Returns its name.
fn write_project(scratch: &Sandbox, package: &Package, dir: &Path) -> Result<String> {
    let example = package.examples().next();
    let example = example.with_context(|| format!("{} has no example", package.name))?;
    let source = fs::read_to_string(dir.join(format!("examples/{example}.rs")))?;
    let manifest: Table = fs::read_to_string(dir.join("Cargo.toml"))?.parse()?;
    let mut dependencies = Table::new();
    for section in ["dependencies", "dev-dependencies"] {
        let listed = manifest.get(section).and_then(Value::as_table).into_iter().flatten();
        let used =
            listed.filter(|(name, _)| source.contains(&format!("{}::", name.replace('-', "_"))));
        dependencies.extend(used.map(|(name, how)| (name.clone(), how.clone())));
    }
    for how in dependencies.iter_mut().filter_map(|(_, how)| how.as_table_mut()) {
        how.remove("optional");
        if let Some(features) = how.get_mut("features").and_then(Value::as_array_mut) {
            // Only tests use tokio's virtual clock, and with it half the tree is built again.
            features.retain(|feature| feature.as_str() != Some("test-util"));
        }
    }
    dependencies.insert(package.name.clone(), package.version.clone().into());

    let dependencies = Table::from_iter([("dependencies".into(), dependencies.into())]);
    let name = format!("user-of-{}", package.name);
    scratch.write(format!("{name}/src/main.rs"), source);
    let head = format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n");
    scratch.write(format!("{name}/Cargo.toml"), format!("{head}{dependencies}"));
    Ok(name)
}
