//! The dependency policy: a crate depends only on layers below it, and light crates stay light.

use anyhow::{Context, Result, bail};

use crate::{
    shell::{cargo, read},
    workspace::Workspace,
};

/// Lowest first.
const LAYERS: [&[&str]; 7] = [
    &["health-core"],
    &["health-playbooks", "health-edit"],
    &["health-store", "health-monitor", "health-mcp", "health-llm", "health-notify"],
    &["health-traces"],
    &["health-api", "health-tools", "health-hooks", "health-fleet"],
    &["agent-health", "health-setup"],
    &["health-cli"],
];
const WITHOUT_HTTP: [&str; 5] =
    ["health-core", "health-store", "health-playbooks", "health-monitor", "health-traces"];
const HTTP_STACK: [&str; 5] = ["http", "hyper", "reqwest", "axum", "rustls"];

pub(crate) fn check() -> Result<()> {
    for package in Workspace::read()?.packages {
        package.siblings().try_for_each(|sibling| check_edge(&package.name, sibling))?;
        if WITHOUT_HTTP.contains(&package.name.as_str()) {
            let tree = format!("tree --edges normal --prefix none --package {}", package.name);
            let tree = read(&mut cargo(&tree))?;
            let mut names = tree.lines().filter_map(|line| line.split(' ').next());
            if let Some(heavy) = names.find(|name| HTTP_STACK.contains(name)) {
                bail!("{} must stay free of an HTTP stack, but pulls in {heavy}", package.name);
            }
        }
    }
    Ok(())
}

fn check_edge(from: &str, to: &str) -> Result<()> {
    let layer = |name: &str| {
        let found = LAYERS.iter().position(|layer| layer.contains(&name));
        found.with_context(|| format!("{name} has no layer: add it to xtask/src/layers.rs"))
    };
    if layer(to)? >= layer(from)? {
        bail!("{from} depends on {to}, which is not in a layer below it");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::check_edge;

    #[test]
    fn only_downward_edges_pass() {
        assert!(check_edge("health-api", "health-core").is_ok());
        assert!(check_edge("health-mcp", "health-store").is_err());
        assert!(check_edge("health-core", "health-store").is_err());
        assert!(check_edge("health-new", "health-core").is_err());
    }
}
