//! Findings on agent-health's own files. They are listed only while something is wrong.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use health_core::{
    Category, Check, CheckInfo, CheckSource, Context, Outcome, async_trait, support::lock,
    sync_check,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fault {
    StateNotSaved,
    PlaybooksInvalid,
}

impl Fault {
    pub(crate) fn check_id(self) -> &'static str {
        self.facts().0
    }

    /// The check's id, its name and the fix.
    fn facts(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::StateNotSaved => (
                "state_writable",
                "State Writable",
                "Free some space, or point AGENT_HEALTH_HOME at a folder that can be written",
            ),
            Self::PlaybooksInvalid => {
                ("playbooks_valid", "Playbooks Valid", "Correct the file, or move it away")
            }
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct OwnFindings(Arc<Mutex<BTreeMap<Fault, String>>>);

impl OwnFindings {
    /// Raises a finding with this message, or clears it. Returns whether that is news.
    pub(crate) fn set(&self, fault: Fault, message: Option<String>) -> bool {
        let mut findings = lock(&self.0);
        let before = match &message {
            Some(message) => findings.insert(fault, message.clone()),
            None => findings.remove(&fault),
        };
        before != message
    }
}

#[async_trait]
impl CheckSource for OwnFindings {
    fn category(&self) -> Category {
        Category::STORAGE
    }

    async fn checks(&self, _: &Context) -> Vec<Arc<dyn Check>> {
        let check = |(fault, message): (&Fault, &String)| -> Arc<dyn Check> {
            let (id, name, fix) = fault.facts();
            let outcome = Outcome::warning(message).fix(fix);
            Arc::new(sync_check(CheckInfo::new(id, name, self.category()), move |_| {
                outcome.clone()
            }))
        };
        lock(&self.0).iter().map(check).collect()
    }
}
