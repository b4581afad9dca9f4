//! Links the binary so that it starts quickly on Linux, where hooks and jobs start it all day.
//! docs/performance.md has the gain and the cost.

#![allow(clippy::disallowed_methods, reason = "cargo describes the build in variables")]

use std::{fs, io, path::Path};

/// `cargo xtask hot-functions` writes it. A name that no longer exists does no harm.
const HOT_FUNCTIONS: &str = include_str!("hot-functions.txt");
/// A user who sets one of these has chosen how to link, and keeps that choice.
const LINK_FLAGS: [&str; 4] = ["crt-static", "link-arg", "linker", "relocation-model"];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let var = |name| std::env::var(name).unwrap_or_default();
    let flags = var("CARGO_ENCODED_RUSTFLAGS");
    let is_chosen =
        LINK_FLAGS.iter().any(|it| flags.contains(it)) || !var("RUSTC_LINKER").is_empty();
    if is_chosen || var("CARGO_CFG_TARGET_OS") != "linux" || var("CARGO_CFG_TARGET_ENV") != "gnu" {
        return Ok(());
    }
    // A fixed address spares the loader from rewriting every pointer in the binary's data.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    // With the unwinder inside, libgcc_s is not loaded.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    if var("PROFILE") == "release" {
        let script = Path::new(&var("OUT_DIR")).join("hot.ld");
        fs::write(&script, hot_section())?;
        println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    }
    Ok(())
}

/// A linker script that puts the hot functions side by side, so that they take few pages.
fn hot_section() -> String {
    let names = HOT_FUNCTIONS.lines().filter(|line| !line.starts_with('#'));
    let inputs = names.map(|name| format!("*(.text.{name} .text.unlikely.{name})\n"));
    format!("SECTIONS {{ .text.hot : {{\n{}}} }} INSERT BEFORE .text;\n", String::from_iter(inputs))
}
