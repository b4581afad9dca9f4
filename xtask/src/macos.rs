//! Type-checks the binary for macOS. That links nothing, so it needs no Apple SDK.

use std::fs;

use anyhow::{Context, Result};
use health_testkit::workspace_root;
use serde::Deserialize;

use crate::{shell::run, tools::Tool};

const TARGET: &str = "aarch64-apple-darwin";
/// Any release will do that the workspace accepts, and for which conda-forge has the target.
const RUST: &str = "1.96.0";

pub(crate) fn check() -> Result<()> {
    let mut cargo = Tool::rust(RUST, &[TARGET]).cargo()?;
    cargo.args(["check", "--locked", "--package", "health-cli", "--target", TARGET]);
    // Two dependencies compile C. With this config cargo skips ring's build script,
    cargo.arg(format!("--config=target.{TARGET}.{}.rustc-link-lib=[]", rings_library()?));
    // and with this variable SQLite's expects the system's library.
    cargo.env("LIBSQLITE3_SYS_USE_PKG_CONFIG", "1");
    run(cargo.env("RUSTFLAGS", "-D warnings"))
}

/// The name under which ring links its C code, which holds its version.
fn rings_library() -> Result<String> {
    #[derive(Deserialize)]
    struct Lock {
        package: Vec<Locked>,
    }
    #[derive(Deserialize)]
    struct Locked {
        name: String,
        version: String,
    }
    let lock: Lock = toml::from_str(&fs::read_to_string(workspace_root().join("Cargo.lock"))?)?;
    let ring = lock.package.iter().find(|it| it.name == "ring").context("no ring in Cargo.lock")?;
    Ok(format!("ring_core_{}_", ring.version.replace('.', "_")))
}
