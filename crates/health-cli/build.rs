//! Links the binary so that it starts quickly on Linux, where hooks and jobs start it all day.
//! docs/performance.md has the gain and the cost.

#![allow(clippy::disallowed_methods, reason = "cargo describes the build in variables")]

fn main() {
    let var = |name| std::env::var(name).unwrap_or_default();
    let is_linux_gnu =
        var("CARGO_CFG_TARGET_OS") == "linux" && var("CARGO_CFG_TARGET_ENV") == "gnu";
    // A packager who has chosen how to link keeps that choice.
    let flags = var("CARGO_ENCODED_RUSTFLAGS");
    let is_chosen = flags.contains("relocation-model") || flags.contains("crt-static");
    if is_linux_gnu && !is_chosen {
        // A fixed address spares the loader from rewriting every pointer in the binary's data.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With the unwinder inside, libgcc_s is not loaded.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
