//! Installs the product as its users do, and runs it away from the checkout.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use health_testkit::{Run, Sandbox, free_port, wait_until, workspace_root};
use toml::{Table, Value};

use crate::{
    shell::{cargo, command, run},
    workspace::{Package, Workspace},
};

pub(crate) fn check() -> Result<()> {
    let workspace = Workspace::read()?;
    let scratch = Sandbox::new();
    // Debug builds, in a folder that is kept: the same files go in, in a tenth of the time.
    let target = workspace.target_directory.join("install-check");
    let cargo_outside = |args: &str| {
        let mut cargo = cargo(args);
        cargo.current_dir(scratch.work()).env("CARGO_TARGET_DIR", &target);
        cargo.env("CARGO_PROFILE_DEV_DEBUG", "false");
        cargo
    };

    eprintln!("==> cargo install from git, at the last commit");
    let url = format!("file://{}", workspace_root().display());
    let mut install = cargo_outside("install --quiet --locked --debug health-cli --git");
    run(install.arg(url).arg("--root").arg(scratch.path("from-git")))?;
    try_binary(&scratch.path("from-git/bin/agent-health"))?;

    eprintln!("==> the crates as cargo package builds them");
    let packages = unpack(&workspace, scratch.home())?;
    for package in &workspace.packages {
        let dir = packages.dir(package);
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            ensure!(dir.join(file).is_file(), "the package {} lacks {file}", package.name);
        }
        if !package.is_library() {
            let mut install = cargo_outside("install --quiet --debug --path");
            install.arg(&dir).arg("--root").arg(scratch.path("from-crates"));
            run(install.arg("--config").arg(&packages.patches))?;
            try_binary(&scratch.path("from-crates/bin/agent-health"))?;
            continue;
        }
        let example = package.examples().next();
        let example = example.with_context(|| format!("{} has no example", package.name))?;
        eprintln!("==> a project that depends on {} alone, and runs `{example}`", package.name);
        let manifest = write_project(&scratch, package, &dir, example)?;
        let mut build = cargo_outside("build --quiet --manifest-path");
        run(build.arg(manifest).arg("--config").arg(&packages.patches))?;
        Sandbox::new().command(target.join("debug/user")).run().exits(0);
    }
    println!("Every way of installing works.");
    Ok(())
}

struct Packages {
    root: PathBuf,
    /// A cargo config that puts them in place of the registry's.
    patches: PathBuf,
}

impl Packages {
    fn dir(&self, package: &Package) -> PathBuf {
        self.root.join(format!("{}-{}", package.name, package.version))
    }
}

fn unpack(workspace: &Workspace, into: &Path) -> Result<Packages> {
    let names = workspace.packages.iter().map(|it| format!("--package={}", it.name));
    run(cargo("package --quiet --no-verify --allow-dirty").args(names))?;
    let packages = Packages { root: into.into(), patches: into.join("patches.toml") };
    let mut patches = String::from("[patch.crates-io]\n");
    for package @ Package { name, version, .. } in &workspace.packages {
        let file = workspace.target_directory.join(format!("package/{name}-{version}.crate"));
        // Fresh times, or cargo would take these for the files that it built last time.
        run(command("tar").arg("-xzmf").arg(file).arg("-C").arg(into))?;
        if package.is_library() {
            patches += &format!("{name} = {{ path = {:?} }}\n", packages.dir(package));
        }
    }
    fs::write(&packages.patches, patches)?;
    Ok(packages)
}

/// A program whose source is the example. Beside the crate, it gets only what the example names.
fn write_project(
    scratch: &Sandbox,
    package: &Package,
    dir: &Path,
    example: &str,
) -> Result<PathBuf> {
    let source = fs::read_to_string(dir.join(format!("examples/{example}.rs")))?;
    let manifest: Table = fs::read_to_string(dir.join("Cargo.toml"))?.parse()?;
    let mut dependencies = Table::new();
    for section in ["dependencies", "dev-dependencies"] {
        let listed = manifest.get(section).and_then(Value::as_table).into_iter().flatten();
        let used =
            listed.filter(|(name, _)| source.contains(&format!("{}::", name.replace('-', "_"))));
        dependencies.extend(used.map(|(name, how)| (name.clone(), how.clone())));
    }
    dependencies
        .iter_mut()
        .filter_map(|(_, how)| how.as_table_mut())
        .for_each(|how| drop(how.remove("optional")));
    dependencies.insert(package.name.clone(), package.version.clone().into());

    let dependencies = Table::from_iter([("dependencies".into(), dependencies.into())]);
    let project = scratch.path(format!("user-of-{}", package.name));
    scratch.write(project.join("src/main.rs"), source);
    let head = "[package]\nname = \"user\"\nedition = \"2024\"\n";
    Ok(scratch.write(project.join("Cargo.toml"), format!("{head}{dependencies}")))
}

/// The playbooks and the dashboard must be inside the binary.
fn try_binary(binary: &Path) -> Result<()> {
    let sandbox = Sandbox::new();
    sandbox.write(".pocketpaw/config.json", "{");
    let doctor = sandbox.command(binary).args(["doctor", "--explain"]).run().exits(2).stdout;
    ensure!(doctor.contains("Symptom: "), "doctor shows no playbook:\n{doctor}");

    let address = format!("127.0.0.1:{}", free_port());
    let _daemon = sandbox.command(binary).args(["serve", "--listen", &address]).start();
    wait_until("the daemon listens", || TcpStream::connect(&address).is_ok());
    let (mut stream, mut page) = (TcpStream::connect(&address)?, String::new());
    write!(stream, "GET / HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n")?;
    stream.read_to_string(&mut page)?;
    ensure!(page.starts_with("HTTP/1.1 200") && page.contains("<script"), "no dashboard:\n{page}");
    Ok(())
}
