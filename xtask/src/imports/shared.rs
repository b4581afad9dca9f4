//! Finds the `#[doc(hidden)]` items and the modules of `support` that only one crate uses.
//!
//! Tests do not count as a use. A hidden item is looked for by name, so one with a common name can
//! pass unused.

use std::collections::BTreeMap;

use super::{
    MAX_REEXPORTS, home_of,
    source::{Module, Segments},
};

const CORE: &str = "health-core";
const SUPPORT: &str = "support";

/// Each crate's modules.
pub(super) type Crates = BTreeMap<String, BTreeMap<Segments, Module>>;

/// A sentence for each that is found.
pub(super) fn unshared(crates: &Crates) -> Vec<String> {
    let mut found = Vec::new();
    for (owner, modules) in crates {
        for item in modules.values().flat_map(|module| &module.hidden) {
            let others = crates.iter().filter(|(name, _)| *name != owner);
            let names_it = |module: &Module| {
                module.names.contains(item) || module.paths.iter().any(|path| path.contains(item))
            };
            if !others.flat_map(|(_, modules)| modules.values()).any(names_it) {
                found.push(format!(
                    "no other crate uses {owner}'s hidden `{item}`: make it private"
                ));
            }
        }
    }

    let Some(core) = crates.get(CORE) else { return found };
    for shared in core.keys().filter(|path| path.len() == 2 && path[0] == SUPPORT) {
        let leads_to_it = |from: &[String], path: &[String]| {
            home_of(core, from, path, MAX_REEXPORTS).is_some_and(|home| home.starts_with(shared))
        };
        let uses_it = |(name, modules): &(&String, &BTreeMap<Segments, Module>)| {
            // Neither its own code nor `support`'s re-export of it is a use.
            let users =
                modules.iter().filter(|(at, _)| !at.starts_with(shared) && **at != [SUPPORT]);
            let mut paths = users.flat_map(|(at, it)| it.paths.iter().map(move |path| (at, path)));
            paths.any(|(at, path)| match &path[..] {
                _ if *name == CORE => leads_to_it(at, path),
                [_core, inside @ ..] => leads_to_it(&[], inside),
                [] => false,
            })
        };
        if crates.iter().filter(uses_it).count() < 2 {
            found.push(format!("fewer than two crates use {}: move it out", shared.join("::")));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use health_testkit::Sandbox;

    use super::{super::source, CORE};

    /// What is found if the core uses all that it has, and another crate has this code.
    fn unshared(other: &str) -> Vec<String> {
        let core =
            "mod support { pub mod text {} mod host { use super::text; } pub use host::name; }
            use crate::support::name;
            impl A { #[doc(hidden)] #[must_use] pub async fn sync(&self) { self.sync() } }";
        let sandbox = Sandbox::new();
        let read = |code| source::read(&sandbox.write("lib.rs", code)).unwrap();
        super::unshared(&[(CORE.into(), read(core)), ("other".into(), read(other))].into())
    }

    #[test]
    fn only_another_crates_source_counts_as_a_use() {
        let all = "use health_core::support::{name, text::count}; fn f() { a.sync() }";
        assert_eq!(unshared(all), [""; 0]);
        assert_eq!(
            unshared(&format!("#[cfg(test)] mod tests {{ {all} }}")),
            [
                "no other crate uses health-core's hidden `sync`: make it private",
                "fewer than two crates use support::host: move it out",
                "fewer than two crates use support::text: move it out",
            ]
        );
    }
}
