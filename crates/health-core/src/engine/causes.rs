//! Links a failure to the one that probably caused it, so that one cause is one incident.

use crate::{CheckResult, Status};

#[derive(Default)]
pub(super) struct Causes {
    rules: Vec<(String, String)>,
}

impl Causes {
    pub(super) fn add(&mut self, cause: String, effect: String) {
        self.rules.push((cause, effect));
    }

    /// Points each explained issue at the root of its chain of causes.
    pub(super) fn link(&self, results: &mut [CheckResult]) {
        let direct: Vec<_> = results.iter().map(|result| self.cause_of(result, results)).collect();
        for (index, &first) in direct.iter().enumerate() {
            // Rules that form a circle have no root.
            let mut chain = std::iter::successors(first, |&cause| direct[cause]).take(direct.len());
            let root = chain.find(|&cause| direct[cause].is_none());
            results[index].caused_by = root.map(|root| results[root].check_id.clone());
        }
    }

    fn cause_of(&self, effect: &CheckResult, results: &[CheckResult]) -> Option<usize> {
        let rules = self.rules.iter().filter(|_| effect.is_issue() && !effect.is_root);
        rules.filter(|rule| matches(&rule.1, &effect.check_id)).find_map(|(cause, _)| {
            results.iter().position(|other| {
                other.status == Status::Critical
                    && other.check_id != effect.check_id
                    && other.reaches(effect)
                    && matches(cause, &other.check_id)
            })
        })
    }
}

fn matches(pattern: &str, id: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == id, |prefix| id.starts_with(prefix))
}
