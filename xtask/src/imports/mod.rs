//! Checks that a crate's modules import each other in no circle, and that what crates keep for each
//! other is [in use](shared).
//!
//! Modules that have the same parent are compared, each with all that is inside it. An import of
//! what a module only passes on counts for the module that defines it. A module and its own
//! children are one unit, and may use each other.

mod shared;
mod source;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use anyhow::{Result, ensure};

use self::source::{Module, Segments};
use crate::workspace::Workspace;

/// More than any real chain of re-exports. It ends one that names itself, as `use glob::glob` does.
const MAX_REEXPORTS: usize = 8;

/// For each module, the siblings that it imports, each with one such import.
type Graph = BTreeMap<Segments, BTreeMap<Segments, String>>;

pub(crate) fn check() -> Result<()> {
    let (mut found, mut crates) = (Vec::new(), shared::Crates::new());
    for package in Workspace::read()?.packages {
        let root = if package.is_library() { "src/lib.rs" } else { "src/main.rs" };
        let modules = source::read(&package.manifest_path.with_file_name(root))?;
        let circles = circles(&modules);
        found.extend(circles.iter().map(|circle| format!("{}:\n  {circle}", package.name)));
        crates.insert(package.name, modules);
    }
    ensure!(found.is_empty(), "modules import each other in a circle\n{}", found.join("\n"));
    let unshared = shared::unshared(&crates);
    ensure!(unshared.is_empty(), "{}", unshared.join("\n"));
    Ok(())
}

fn circles(modules: &BTreeMap<Segments, Module>) -> Vec<String> {
    let mut graph = Graph::new();
    for (from, module) in modules {
        for path in &module.paths {
            let Some(to) = home_of(modules, from, path, MAX_REEXPORTS) else { continue };
            if let Some(fork) = from.iter().zip(&to).position(|(a, b)| a != b) {
                let example = || format!("{} uses {}", from.join("::"), path.join("::"));
                let siblings = graph.entry(from[..=fork].into()).or_default();
                siblings.entry(to[..=fork].into()).or_insert_with(example);
            }
        }
    }
    let circles = graph.keys().filter_map(|start| shortest_circle(&graph, start));
    let mut seen = BTreeSet::new();
    let is_new = |circle: &Vec<_>| seen.insert(BTreeSet::from_iter(circle.clone()));
    circles.filter(is_new).map(|circle| circle.join("\n  ")).collect()
}

/// The module that defines what `path` names in the module `from`. `None` if it is another crate's.
fn home_of(
    modules: &BTreeMap<Segments, Module>,
    from: &[String],
    path: &[String],
    reexports: usize,
) -> Option<Segments> {
    let mut at = from.to_vec();
    for (index, segment) in path.iter().enumerate() {
        match segment.as_str() {
            "crate" => at.clear(),
            "super" => drop(at.pop()),
            "self" => {}
            _ => {
                let child = [&at[..], std::slice::from_ref(segment)].concat();
                if modules.contains_key(&child) {
                    at = child;
                    continue;
                }
                let Some(origin) = modules.get(&at)?.imported.get(segment) else {
                    return (index > 0).then_some(at);
                };
                let path = [origin, &path[index + 1..]].concat();
                return home_of(modules, &at, &path, reexports.checked_sub(1)?);
            }
        }
    }
    Some(at)
}

/// The imports that lead from `start` back to it.
fn shortest_circle<'a>(graph: &'a Graph, start: &'a Segments) -> Option<Vec<&'a str>> {
    let (mut queue, mut seen) = (VecDeque::from([(start, Vec::new())]), BTreeSet::new());
    while let Some((module, way)) = queue.pop_front() {
        for (next, import) in graph.get(module).into_iter().flatten() {
            let way = [&way[..], &[import.as_str()]].concat();
            if next == start {
                return Some(way);
            }
            if seen.insert(next) {
                queue.push_back((next, way));
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use health_testkit::Sandbox;

    /// The circles of a crate in which `a` imports `b::inner`, and `b::inner` has this code.
    fn circles(code: &str) -> Vec<String> {
        let sandbox = Sandbox::new();
        sandbox.write("a.rs", "use crate::{b::{self, inner::B}}; pub struct A;");
        sandbox.write("b/mod.rs", "pub mod inner; mod other { use super::inner::B; }");
        sandbox.write("b/inner.rs", code);
        sandbox.write("c.rs", "fn c() -> crate::A {}");
        let root = sandbox.write("lib.rs", "mod a; mod b; mod c; pub use a::{A, A as Renamed};");
        super::circles(&super::source::read(&root).unwrap())
    }

    #[test]
    fn a_circle_is_found_however_it_is_written() {
        for code in [
            "use crate::a::A;",
            "use crate::{Renamed as R};",
            "use super::super::a::*;",
            "fn f() { assert!(crate::A::new()) }",
            "#[cfg(test)] mod tests {} use crate::A;",
            "use crate::c;",
            "use super::other;",
        ] {
            assert_eq!(circles(code).len(), 1, "{code}");
        }
        assert_eq!(circles("use crate::A;"), ["a uses crate::b\n  b::inner uses crate::A"]);
    }

    #[test]
    fn tests_comments_parents_and_other_crates_make_none() {
        for code in [
            "#[cfg(test)] mod tests { use crate::A; }",
            "/// See [`crate::A`].\npub(in crate::a) struct B;",
            "use super::Parents;",
            "use glob::glob; use other_crate::a::A; fn f() { a::g() }",
        ] {
            assert_eq!(circles(code), [""; 0], "{code}");
        }
    }
}
