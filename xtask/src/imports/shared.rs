//! Finds the `#[doc(hidden)]` items and the modules of `support` that only one crate uses.
//!
//! Tests do not count as a use. A hidden item is looked for by name, so one with a common name can
//! pass unused.

use std::collections::BTreeMap;

use super::source::{Module, Segments};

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
    let reexports = core.get(&[SUPPORT.to_owned()][..]).map(|support| &support.imported);
    for path in core.keys().filter(|path| path.len() == 2 && path[0] == SUPPORT) {
        let is_from_it = |name: &String| {
            let origin = reexports.and_then(|all| all.get(name)?.first());
            origin.unwrap_or(name) == &path[1]
        };
        let uses_it = |module: &Module| {
            let mut pairs = module.paths.iter().flat_map(|path| path.windows(2));
            pairs.any(|pair| pair[0] == SUPPORT && is_from_it(&pair[1]))
        };
        if crates.values().filter(|modules| modules.values().any(uses_it)).count() < 2 {
            found.push(format!("fewer than two crates use {}: move it out", path.join("::")));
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
        let core = "mod support { pub mod text {} mod host {} pub use host::name; }
            use crate::support::{name, text};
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
