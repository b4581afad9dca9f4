//! Dependencies between checks, so that one root cause makes one incident.

use crate::CheckResult;

#[derive(Clone, Debug, Default)]
pub(crate) struct Causes {
    rules: Vec<(String, String)>,
}

impl Causes {
    pub(crate) fn add(&mut self, cause: String, effect: String) {
        self.rules.push((cause, effect));
    }

    /// Patterns for the ids of the checks whose failure would explain this one, the likeliest first.
    pub(crate) fn of<'a>(&'a self, effect: &'a CheckResult) -> impl Iterator<Item = &'a str> {
        let rules = self.rules.iter().filter(|_| effect.is_issue() && !effect.is_root);
        rules.filter(|rule| matches(&rule.1, &effect.check_id)).map(|(cause, _)| cause.as_str())
    }

    /// Whether a failure of the first check would explain one of the second.
    pub(crate) fn links(&self, cause: &str, effect: &str) -> bool {
        self.rules.iter().any(|rule| matches(&rule.0, cause) && matches(&rule.1, effect))
    }
}

pub(crate) fn matches(pattern: &str, id: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == id, |prefix| id.starts_with(prefix))
}
