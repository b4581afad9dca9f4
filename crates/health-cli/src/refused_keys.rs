//! Finds the keys of this shell that fail, and so must not replace the saved ones.

use std::collections::BTreeSet;

use agent_health::{AgentHealth, Report, ResultStore, Scope};

use crate::{invocation::Invocation, runtime, settings::Settings};

/// The variables that are not to be saved, going by this shell's `report`. A provider's address is
/// held back with its key, since the saved key may not work at another.
pub(crate) fn in_report(
    report: &Report,
    health: &AgentHealth,
    invocation: &Invocation,
) -> BTreeSet<String> {
    let Invocation { env, saved, .. } = invocation;
    let own = report.issues().into_iter().filter(|issue| issue.found_by.is_none());
    let keys = own.filter_map(|issue| issue.details.get("variable")?.as_str());
    let held_back = keys.flat_map(|key| {
        let of_provider = |it| health_core::Setup::default().with_provider(it).variables(env);
        let providers = health.providers().into_iter().map(of_provider);
        let related = providers.filter(|names| names.iter().any(|name| name == key)).flatten();
        let mut names: Vec<_> = related.chain([key.into()]).collect();
        names.retain(|name| env.var(name) != saved.get(name));
        let is_saved = |name: &str| saved.get(name).is_some();
        if is_saved(key) || names.iter().any(|name| is_saved(name)) { names } else { Vec::new() }
    });
    held_back.collect()
}

/// The same, by asking the providers. If this shell would change nothing saved, none is asked.
pub(crate) async fn find(invocation: &Invocation, settings: &Settings) -> BTreeSet<String> {
    let Invocation { real, saved, .. } = invocation;
    let health = invocation.builder(settings).results(ResultStore::in_memory()).build();
    if saved.differing(real).is_empty() && saved.lacking(real, || health.variables()).is_empty() {
        return BTreeSet::new();
    }
    let others = health.providers().into_iter().map(|it| format!("llm:{}", it.name()));
    let scope = Scope::all().ids(others.chain(["llm_reachable".into()]));
    let report = runtime::with_progress(health.engine(), health.check(scope)).await;
    in_report(&report, &health, invocation)
}
