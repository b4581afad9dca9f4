//! Which failure explains which, so that one cause is told as one incident.

use health_core::EngineBuilder;

/// Each cause with its effects, the deepest cause first. A second provider is no cause: nothing
/// says who uses it.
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
