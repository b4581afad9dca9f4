//! Every check that the workspace defines has a playbook. Many exist only while something is
//! wrong, so no run lists them all, and their ids are read from the source.

#![allow(clippy::unwrap_used, clippy::expect_used)]

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use health_core::{Category, CheckInfo, Context, Environment, Outcome};
use health_playbooks::Playbooks;
use health_testkit::workspace_root;
use regex::Regex;

/// These look like the ids of checks, and are not: a server's name, and the test alert.
const NO_CHECKS: [&str; 2] = ["plugin:*", "alert_test"];

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path())
}

/// The Rust files at or below `path`, each without its tests.
fn sources(path: PathBuf) -> Vec<String> {
    if path.is_dir() {
        return entries(&path).flat_map(sources).collect();
    }
    let text = path.extension().filter(|it| *it == "rs").map(|_| fs::read_to_string(&path));
    Vec::from_iter(text.map(|it| it.unwrap().split("\nmod tests {").next().unwrap().into()))
}

fn captured(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|it| it[1].into()).collect()
}

/// Each id, or its fixed start and a `*`.
fn ids_in_source() -> BTreeSet<String> {
    let mut ids = BTreeSet::new();
    for files in entries(&workspace_root().join("crates")).map(|it| sources(it.join("src"))) {
        let all = files.concat();
        ids.extend(
            captured(r#"format!\(\s*"([a-z_]+:)\{"#, &all).iter().map(|it| format!("{it}*")),
        );
        for file in files.iter().filter(|file| file.contains("CheckInfo::new(")) {
            // An id beside the name that is shown for it.
            ids.extend(captured(r#"\(\s*"([a-z]+_[a-z_]+)"[.a-z()]*,\s*[a-z!(]*"[A-Z]"#, file));
            for name in captured(r"CheckInfo::new\(\s*([A-Z_]+),", file) {
                let constant = format!(r#"const {name}: &str = "([^"]+)""#);
                let found = [file, &all].map(|it| captured(&constant, it)).concat();
                ids.insert(found.first().expect(&name).clone());
            }
        }
    }
    ids.retain(|id| !NO_CHECKS.contains(&id.as_str()));
    ids
}

#[test]
fn every_built_in_check_has_a_playbook() {
    let mut lacking = ids_in_source();
    let cx = Context::new(Environment::new("/"));
    lacking.retain(|id| {
        // A broken MCP config file has one kind of failure, and shares its playbook with servers.
        let kind = if id == "mcp_config:*" { "config" } else { "any" };
        let failure = Outcome::warning("Broken").detail("kind", kind);
        let result = failure.into_result(&CheckInfo::new(id, id, Category::CONFIG), &cx);
        Playbooks::builtin().for_result(&result).is_none()
    });
    assert!(lacking.is_empty(), "these have no playbook: {lacking:?}");
}

/// This fails too if the search of the source stops finding a way in which ids are written.
#[test]
fn every_playbook_is_for_a_check_that_exists() {
    let ids = ids_in_source();
    let folder = workspace_root().join("crates/health-playbooks/playbooks");
    for file in entries(&folder).filter(|path| path.is_file()) {
        let playbooks: toml::Table = fs::read_to_string(&file).unwrap().parse().unwrap();
        for (name, playbook) in playbooks {
            let checks = playbook.get("checks").map(|it| it.clone().try_into().unwrap());
            for check in checks.unwrap_or(vec![name]) {
                // `job:hermes:*` is a part of `job:*`.
                let id = check.split_once(':').map_or(check.clone(), |it| format!("{}:*", it.0));
                assert!(ids.contains(&id), "{}: no check is {check}", file.display());
            }
        }
    }
}
