//! Installs the real programs that tests and benchmarks run, as `tests/tools/*.toml` pins them.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::IsTerminal,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use health_testkit::workspace_root;
use serde::Deserialize;

use crate::shell::{command, run};

/// One folder under `target/tools`. Whatever its source, its programs are in `bin/`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Tool {
    #[serde(skip)]
    pub(crate) name: String,
    /// Only benchmarks use it, so CI leaves it out.
    bench_only: bool,
    /// PyPI packages, for a virtualenv.
    pip: Vec<String>,
    /// npm packages. `bin/` also has the `node` that runs them.
    npm: Vec<String>,
    /// conda-forge packages.
    conda: Vec<String>,
    /// Programs that the system must have.
    system: Vec<SystemProgram>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct SystemProgram {
    program: String,
    debian: String,
}

impl SystemProgram {
    fn find(&self) -> Option<PathBuf> {
        let in_sbin = || which::which_in(&self.program, Some("/usr/sbin"), "/").ok();
        which::which(&self.program).ok().or_else(in_sbin)
    }
}

impl Tool {
    /// The folder of a tool, after installing it and its system packages if need be.
    pub(crate) fn installed(name: &str) -> Result<PathBuf> {
        let tool = Self::named(name)?;
        install_debian_packages(&tool.missing_packages().collect())?;
        tool.install()
    }

    fn missing_packages(&self) -> impl Iterator<Item = &str> {
        self.system.iter().filter(|need| need.find().is_none()).map(|need| &*need.debian)
    }

    fn named(name: &str) -> Result<Self> {
        let path = workspace_root().join(format!("tests/tools/{name}.toml"));
        let read = || Ok::<Self, anyhow::Error>(toml::from_str(&fs::read_to_string(&path)?)?);
        let tool = read().with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { name: name.into(), ..tool })
    }

    /// A release of Rust, with the standard library of these other targets.
    pub(crate) fn rust(version: &str, targets: &[&str]) -> Self {
        let packages = targets.iter().map(|target| format!("rust-std-{target}"));
        let conda = packages.chain(["rust".into()]).map(|it| format!("{it}={version}")).collect();
        Self { name: format!("rust_{}", version.replace('.', "_")), conda, ..Self::default() }
    }

    /// The cargo of such a release. It builds in the folder of that name under `target`.
    pub(crate) fn cargo(&self) -> Result<Command> {
        let bin = self.install()?.join("bin");
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path = [bin.clone()].into_iter().chain(std::env::split_paths(&path));
        let mut cargo = command(bin.join("cargo"));
        cargo.env("PATH", std::env::join_paths(path)?).env("CARGO_TARGET_DIR", self.target_dir());
        // `cargo xtask` has put the other toolchain's libraries there.
        cargo.env_remove("LD_LIBRARY_PATH");
        Ok(cargo)
    }

    pub(crate) fn target_dir(&self) -> PathBuf {
        workspace_root().join("target").join(&self.name)
    }

    fn all_for_tests() -> Result<Vec<Self>> {
        let mut tools = Vec::new();
        for entry in fs::read_dir(workspace_root().join("tests/tools"))? {
            let path = entry?.path();
            tools.push(Self::named(&path.file_stem().unwrap_or_default().to_string_lossy())?);
        }
        tools.retain(|tool| !tool.bench_only);
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(tools)
    }

    /// Installs it unless it is there as pinned, and returns its folder.
    pub(crate) fn install(&self) -> Result<PathBuf> {
        let all = workspace_root().join("target/tools");
        fs::create_dir_all(&all)?;
        let dir = all.canonicalize()?.join(&self.name);
        let lock = File::create(dir.with_extension("lock"))?;
        lock.lock()?;
        let (stamp, pins) = (dir.join("installed.txt"), format!("{self:?}"));
        let linked = self.system.iter().all(|need| dir.join("bin").join(&need.program).exists());
        if linked && fs::read_to_string(&stamp).is_ok_and(|installed| installed == pins) {
            return Ok(dir);
        }
        eprintln!("installing {}", self.name);
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        self.install_into(&dir).with_context(|| format!("cannot install {}", self.name))?;
        fs::write(stamp, pins)?;
        Ok(dir)
    }

    fn install_into(&self, dir: &Path) -> Result<()> {
        if !self.conda.is_empty() {
            let create = ["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"];
            run(command("micromamba").args(create).arg(dir).args(&self.conda))?;
        }
        if !self.pip.is_empty() {
            run(command("python3").args(["-m", "venv"]).arg(dir))?;
            run(command(dir.join("bin/pip")).args(["install", "--quiet"]).args(&self.pip))?;
        }
        let bin = dir.join("bin");
        fs::create_dir_all(&bin)?;
        let link = |program: &Path| {
            std::os::unix::fs::symlink(program, bin.join(program.file_name().unwrap_or_default()))
        };
        if !self.npm.is_empty() {
            let install = ["install", "--no-audit", "--no-fund", "--loglevel=error", "--prefix"];
            run(command("npm").args(install).arg(dir).args(&self.npm))?;
            link(&which::which("node")?)?;
            for entry in fs::read_dir(dir.join("node_modules/.bin")).into_iter().flatten() {
                link(&entry?.path())?;
            }
        }
        for need in &self.system {
            let SystemProgram { program, debian } = need;
            link(&need.find().with_context(|| format!("no {program} (Debian: {debian})"))?)?;
        }
        Ok(())
    }
}

/// Installs these tools, or all that tests use. It fails with the names of all that it could not.
pub(crate) fn setup(names: &[String]) -> Result<()> {
    let tools = match names {
        [] => Tool::all_for_tests()?,
        _ => names.iter().map(|name| Tool::named(name)).collect::<Result<_>>()?,
    };
    let system = install_debian_packages(&tools.iter().flat_map(Tool::missing_packages).collect());
    let errors = system.err().into_iter().chain(tools.iter().filter_map(|it| it.install().err()));
    let errors: Vec<_> = errors.map(|error| format!("{error:#}")).collect();
    ensure!(errors.is_empty(), "tests need programs that are missing:\n{}", errors.join("\n"));
    Ok(())
}

fn install_debian_packages(packages: &BTreeSet<&str>) -> Result<()> {
    if packages.is_empty() || which::which("apt-get").is_err() {
        return Ok(());
    }
    let apt_get = |args: &str| {
        let is_root = rustix::process::geteuid().is_root();
        let mut apt_get = command(if is_root { "env" } else { "sudo" });
        apt_get.args((!is_root).then_some("env"));
        // Tests start their own servers, so systemd is kept from starting these as services.
        apt_get.args(["DEBIAN_FRONTEND=noninteractive", "SYSTEMD_OFFLINE=1", "apt-get"]);
        apt_get.args(args.split(' '));
        apt_get
    };
    eprintln!("installing with apt-get: {}", Vec::from_iter(packages.iter().copied()).join(" "));
    run(&mut apt_get("update -qq"))?;
    // At a terminal, apt-get shows its plan first.
    let unasked = (!std::io::stdin().is_terminal()).then_some("-qq");
    run(apt_get("install --no-install-recommends").args(unasked).args(packages))
}
