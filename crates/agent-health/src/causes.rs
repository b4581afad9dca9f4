//! The built-in dependencies between checks, so that one root cause makes one incident.

use health_core::EngineBuilder;

/// Each check with its dependents, root causes first. Secondary providers are not listed, because
/// we cannot know what depends on them.
const CAUSES: [(&str, &[&str]); 4] = [
    ("api_key_primary", &["llm_reachable", "recent_errors", "team:*"]),
    ("llm_reachable", &["recent_errors", "team:*"]),
    ("backend_deps", &["recent_errors", "team:*"]),
    ("recent_errors", &["team:*"]),
];

pub(crate) fn teach(engine: EngineBuilder) -> EngineBuilder {
    CAUSES.into_iter().fold(engine, |engine, (cause, effects)| {
        effects.iter().fold(engine, |engine, effect| engine.cause(cause, *effect))
    })
}
