//! Warns about settings for an unknown server whose name is close to that of a real one.

use std::{collections::BTreeSet, sync::Arc};

use health_core::{Category, Check, CheckInfo, Outcome, sync_check};

use crate::{config::Server, policy::Policies};

/// Words that people add to a server's name, or leave out of it.
const FILLERS: [&str; 2] = ["mcp", "server"];

/// Pairs each policy name that matches no server with the server that it probably means.
pub(crate) fn find<'a>(policies: &'a Policies, servers: &'a [Server]) -> Vec<(&'a str, &'a str)> {
    let names: BTreeSet<_> = servers.iter().map(|server| server.name.as_str()).collect();
    let in_use: BTreeSet<_> = names.iter().filter_map(|name| policies.name_for(name)).collect();
    let without: Vec<_> = names.iter().filter(|name| policies.name_for(name).is_none()).collect();
    let unused = policies.0.iter().filter(|(name, _)| !in_use.contains(name.as_str()));
    let misses = unused.filter_map(|(name, policy)| {
        let spellings = || std::iter::once(name).chain(&policy.aliases);
        let meant = without.iter().find(|server| spellings().any(|it| is_near(it, server)))?;
        Some((name.as_str(), **meant))
    });
    misses.collect()
}

pub(crate) fn check((written, meant): (&str, &str)) -> Arc<dyn Check> {
    let message =
        format!("[mcp.servers.{written}] matches no server, but there is one called {meant}");
    let fix = format!("In the settings, rename the table or give it: aliases = [{meant:?}]");
    let outcome =
        Outcome::warning(message).fix(fix).detail("kind", "near_miss").detail("server", meant);
    let info = CheckInfo::new(format!("mcp_settings:{written}"), "MCP Settings", Category::MCP);
    Arc::new(sync_check(info, move |_| outcome.clone()))
}

/// Whether `written` looks like a typo of `real`. Hosts often share settings, so `db-1` and `db-2`,
/// or `search-client_info` and `search-eu`, count as different servers.
fn is_near(written: &str, real: &str) -> bool {
    // A plugin's server is `plugin:<plugin>:<server>`.
    if real.rsplit(':').next() == Some(written) {
        return true;
    }
    let (written, real) = (words(written), words(real));
    let mut differing = written.iter().zip(&real).filter(|(a, b)| a != b);
    let is_typo = |(a, b): (&String, &String)| {
        let digits = |word: &str| word.matches(char::is_numeric).collect::<String>();
        a.len().max(b.len()) >= 4 && digits(a) == digits(b) && strsim::osa_distance(a, b) == 1
    };
    !real.is_empty() && written.concat() == real.concat()
        || written.len() == real.len()
            && differing.next().is_some_and(is_typo)
            && differing.next().is_none()
}

fn words(name: &str) -> Vec<String> {
    let words = name.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase);
    words.filter(|word| !word.is_empty() && !FILLERS.contains(&word.as_str())).collect()
}

#[cfg(test)]
#[test]
fn a_typo_is_distinguished_from_another_server() {
    for (written, real) in [
        ("loop_governance", "loop-governance"),
        ("loop-governence", "loop-governance"),
        ("GitHub", "github"),
        ("task", "tasks"),
        ("tsaks", "tasks"),
        ("notes-mcp", "notes"),
        ("db", "plugin:tools:db"),
    ] {
        assert!(is_near(written, real), "{written}");
    }
    for (written, real) in [
        ("github", "gitlab"),
        ("postgres1", "postgres2"),
        ("search-us", "search-eu"),
        ("worker-a", "worker-b"),
        ("notes", "notes-old"),
        ("mcp", "server"),
    ] {
        assert!(!is_near(written, real), "{written}");
    }
}
