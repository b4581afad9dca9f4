//! Takes the README's picture of the dashboard, from the real daemon in a sandbox.

use anyhow::Result;
use health_testkit::{Sandbox, browser_scenario, workspace_root};

use crate::{
    shell::{cargo, run},
    tools::Tool,
};

const PICTURE: &str = "docs/images/dashboard.png";

pub(crate) fn take() -> Result<()> {
    for name in ["browser", "mcp_python2"] {
        Tool::installed(name)?;
    }
    run(&mut cargo("build --locked --workspace --all-features --bin agent-health"))?;
    let (root, sandbox) = (workspace_root(), Sandbox::new());
    let mut scenario =
        browser_scenario("picture", &root.join("target/debug/agent-health"), &sandbox);
    run(scenario.arg("desktop").arg(root.join(PICTURE)))?;
    println!("Wrote {PICTURE}");
    Ok(())
}
