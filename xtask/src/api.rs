//! Compares each crate's public API with its listing in `tests/api`.
//!
//! A line that leaves a listing is a break for somebody's program. A new line is a promise.

use std::{collections::BTreeSet, fs, path::Path};

use anyhow::{Context, Result, bail};
use health_testkit::workspace_root;

use crate::{
    shell::{cargo, command, read, run},
    tools::Tool,
    workspace::Workspace,
};

/// rustdoc's JSON changes with the compiler, so a machine with another one installs this one.
const RUST: &str = "1.95";

/// Auto traits that no user of these crates relies on. `Send` and `Sync` stay.
const UNPROMISED: [&str; 5] =
    ["Freeze", "Unpin", "UnsafeUnpin", "UnwindSafe", "StructuralPartialEq"];

#[derive(clap::Args, Default)]
pub(crate) struct Options {
    /// Write the new items into the listings. This never removes a line
    #[arg(long)]
    add: bool,
}

pub(crate) fn check(options: &Options) -> Result<()> {
    let workspace = Workspace::read()?;
    let (mut doc, target) = if is_listed_with(&read(command("rustc").arg("--version"))?) {
        (cargo(""), workspace.target_directory.clone())
    } else {
        let rust = Tool::rust(RUST, &[]);
        (rust.cargo()?, rust.target_dir())
    };
    doc.args("doc --locked --workspace --lib --no-deps --all-features".split(' '));
    doc.env("RUSTDOC", workspace_root().join("xtask/rustdoc-json.sh"));
    run(doc.env("RUSTDOCFLAGS", "-Z unstable-options --output-format json"))?;

    let mut complaints = Vec::new();
    for entry in fs::read_dir(workspace_root().join("tests/api"))? {
        let name = entry?.file_name().to_string_lossy().replace(".txt", "");
        if workspace.packages.iter().all(|it| it.name != name || !it.is_library()) {
            complaints.push(format!("BREAK, the crate {name} is gone"));
        }
    }
    for name in workspace.packages.iter().filter(|it| it.is_library()).map(|it| &it.name) {
        let own_crate = name.replace('-', "_");
        let json = target.join(format!("doc/{own_crate}.json"));
        let now =
            items(&json, &own_crate).with_context(|| format!("cannot read {}", json.display()))?;
        let path = workspace_root().join(format!("tests/api/{name}.txt"));
        let listed = fs::read_to_string(&path).unwrap_or_default();
        let (gone, new) = differences(&listed, &now);
        complaints.extend(gone.iter().map(|item| format!("BREAK, {name} has lost: {item}")));
        if options.add && gone.is_empty() {
            fs::write(path, now.join("\n") + "\n")?;
        } else {
            complaints.extend(new.iter().map(|item| format!("not listed for {name}: {item}")));
        }
    }
    if !complaints.is_empty() {
        bail!("{}\nTo list new items: cargo xtask api --add", complaints.join("\n"));
    }
    Ok(())
}

fn is_listed_with(rustc_version: &str) -> bool {
    rustc_version.starts_with(&format!("rustc {RUST}."))
}

fn items(rustdoc_json: &Path, own_crate: &str) -> Result<Vec<String>> {
    let api =
        public_api::Builder::from_rustdoc_json(rustdoc_json).omit_blanket_impls(true).build()?;
    let of_traits: BTreeSet<_> =
        api.items().filter(|item| is_trait_impl(&item.to_string())).map(|item| item.id()).collect();
    // An impl's own line says all that its methods would.
    let own = api.items().filter(|item| item.parent_id().is_none_or(|id| !of_traits.contains(&id)));
    let mut lines: Vec<_> = own.map(ToString::to_string).collect();
    lines.retain(|line| {
        let is_noise = UNPROMISED.iter().any(|name| line.contains(&format!("{name} for ")));
        !line.starts_with("impl") || (is_trait_impl(line) && !is_noise && !line.contains(" !"))
    });
    lines.dedup();
    Ok(lines.iter().map(|line| without_foreign_modules(line, own_crate)).collect())
}

fn is_trait_impl(line: &str) -> bool {
    line.starts_with("impl") && line.contains(" for ")
}

/// Writes `alloc::string::String` as `alloc::String`. rustdoc names the private module that defines
/// a foreign type, and moving it there is no break.
fn without_foreign_modules(line: &str, own_crate: &str) -> String {
    let in_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let shorten = |word: &str| {
        let segments: Vec<_> = word.split("::").collect();
        let first_type = segments.iter().position(|it| it.starts_with(char::is_uppercase));
        match first_type {
            Some(index) if index > 1 && segments[0] != own_crate => {
                [&segments[..1], &segments[index..]].concat().join("::")
            }
            _ => word.into(),
        }
    };
    line.split_inclusive(|c| !in_path(c)).map(shorten).collect()
}

/// What is listed and gone, and what is there and not listed.
fn differences<'a>(listed: &'a str, now: &'a [String]) -> (Vec<&'a str>, Vec<&'a str>) {
    let listed: BTreeSet<_> = listed.lines().collect();
    let now: BTreeSet<_> = now.iter().map(String::as_str).collect();
    (listed.difference(&now).copied().collect(), now.difference(&listed).copied().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_signature_is_a_loss_and_an_addition() {
        let now = ["pub fn a(u64)".into(), "pub fn b()".into()];
        let (gone, new) = differences("pub fn a(u32)\npub fn b()\n", &now);
        assert_eq!((gone, new), (vec!["pub fn a(u32)"], vec!["pub fn a(u64)"]));
    }

    #[test]
    fn private_modules_leave_a_path() {
        assert_eq!(
            without_foreign_modules("pub fn x::m::A::b(core::option::Option<y::z::Z>)", "x"),
            "pub fn x::m::A::b(core::Option<y::Z>)"
        );
    }
}
