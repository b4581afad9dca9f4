//! Builds the packages that hold the binary, for users who have no Rust: a wheel and two for npm.

use std::{
    env::consts::{ARCH, OS},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use health_testkit::{Sandbox, workspace_root};
use serde_json::{Value, json};

use crate::{
    shell::{command, read, run},
    tools::Tool,
    workspace::{Package, Workspace},
};

const NAME: &str = "agent-health";

/// A system and a processor, as Rust and then as Node.js names them.
const PLATFORMS: [[(&str, &str); 2]; 4] = [
    [("linux", "x86_64"), ("linux", "x64")],
    [("linux", "aarch64"), ("linux", "arm64")],
    [("macos", "x86_64"), ("darwin", "x64")],
    [("macos", "aarch64"), ("darwin", "arm64")],
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Pack the debug build, as the tests do
    #[arg(long)]
    debug: bool,
}

impl Options {
    pub(crate) fn debug() -> Self {
        Self { debug: true }
    }
}

/// The files in `target/dist`.
pub(crate) struct Dist {
    pub(crate) wheel: PathBuf,
    /// The package that users name, and the one with this platform's binary.
    pub(crate) npm: [PathBuf; 2],
}

pub(crate) fn build(options: &Options) -> Result<Dist> {
    let (workspace, out) = (Workspace::read()?, workspace_root().join("target/dist"));
    let cli = workspace.packages.iter().find(|it| !it.is_library()).context("no binary crate")?;
    if out.exists() {
        fs::remove_dir_all(&out)?;
    }

    let mut maturin = command(Tool::installed("maturin")?.join("bin/maturin"));
    maturin.current_dir(workspace_root().join("packaging/wheel"));
    maturin.args(["build", "--out"]).arg(&out);
    let (profile, flag) =
        if options.debug { ("debug", "--compression-level=1") } else { ("release", "--release") };
    run(maturin.arg(flag))?;

    let binary = workspace.target_directory.join(profile).join(NAME);
    let npm = [pack_launcher(cli, &out)?, pack_binary(cli, &binary, &out)?];
    let dist = Dist { wheel: health_testkit::wheel(), npm };
    for file in dist.npm.iter().chain([&dist.wheel]) {
        println!("{} ({:.1} MB)", file.display(), file.metadata()?.len() as f64 / 1e6);
    }
    Ok(dist)
}

fn pack_launcher(cli: &Package, out: &Path) -> Result<PathBuf> {
    let binaries = PLATFORMS.map(|[_, (os, cpu)]| (format!("{NAME}-{os}-{cpu}"), &*cli.version));
    let manifest = json!({
        "name": NAME,
        "bin": { NAME: NAME },
        "optionalDependencies": Value::from_iter(binaries),
    });
    pack(cli, manifest, (&workspace_root().join("packaging/npm").join(NAME), NAME), out)
}

fn pack_binary(cli: &Package, binary: &Path, out: &Path) -> Result<PathBuf> {
    let platform = PLATFORMS.into_iter().find(|[rust, _]| *rust == (OS, ARCH));
    let [_, (os, cpu)] = platform.with_context(|| format!("no npm package for {OS} on {ARCH}"))?;
    // It declares no `bin`, which would clash with the launcher's.
    let mut manifest = json!({
        "name": format!("{NAME}-{os}-{cpu}"), "os": [os], "cpu": [cpu], "preferUnplugged": true,
    });
    if cfg!(target_env = "gnu") {
        manifest["libc"] = json!(["glibc"]);
    }
    pack(cli, manifest, (binary, "bin/agent-health"), out)
}

/// Makes an npm package of a program and its name inside, and returns its tarball.
fn pack(
    cli: &Package,
    mut manifest: Value,
    (program, name): (&Path, &str),
    out: &Path,
) -> Result<PathBuf> {
    manifest["version"] = json!(cli.version);
    manifest["description"] = json!(cli.description);
    manifest["license"] = json!(cli.license);
    manifest["keywords"] = json!(cli.keywords);

    let stage = Sandbox::new();
    stage.write("package.json", format!("{manifest:#}\n"));
    let texts = ["README.md", "LICENSE-MIT", "LICENSE-APACHE"];
    let texts = texts.map(|name| (cli.manifest_path.with_file_name(name), name));
    for (source, name) in texts.iter().chain([&(program.into(), name)]) {
        let copy = stage.path(name);
        fs::create_dir_all(copy.parent().unwrap_or(stage.home()))?;
        fs::copy(source, copy).with_context(|| format!("cannot copy {}", source.display()))?;
    }
    let mut npm = command("npm");
    npm.current_dir(stage.home()).args(["pack", "--loglevel=error", "--pack-destination"]).arg(out);
    Ok(out.join(read(&mut npm)?.trim()))
}
