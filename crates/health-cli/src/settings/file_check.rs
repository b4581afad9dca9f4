//! The `settings_valid` check.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use health_core::{
    Category, Check, CheckInfo, CheckResult, CheckSource, Context, Listing, Outcome, ResultStore,
    async_trait, support::lock, sync_check,
};

const ID: &str = "settings_valid";

/// Lists the check `settings_valid` while a settings file is invalid, and once more to report that
/// it is fixed. Clones share their state.
#[derive(Clone, Debug)]
pub(crate) struct SettingsFile {
    path: PathBuf,
    fault: Arc<Mutex<Option<String>>>,
    results: ResultStore,
}

impl SettingsFile {
    /// Watches the file at `path`, which is valid so far.
    pub(crate) fn new(path: &Path, results: ResultStore) -> Self {
        Self { path: path.into(), fault: Arc::default(), results }
    }

    /// Records why the file is now invalid.
    pub(crate) fn set_fault(&self, fault: String) {
        *lock(&self.fault) = Some(fault);
    }

    /// Builds the failed `settings_valid` result, for a process that cannot start an engine.
    pub(crate) fn failure(path: &Path, fault: &str, cx: &Context) -> CheckResult {
        failure(path, fault).into_result(&info(), cx)
    }
}

fn info() -> CheckInfo {
    CheckInfo::new(ID, "Settings Valid", Category::CONFIG)
}

fn failure(path: &Path, fault: &str) -> Outcome {
    Outcome::critical(fault)
        .fix("To see why, run: agent-health doctor")
        .subject(path.to_string_lossy())
}

#[async_trait]
impl CheckSource for SettingsFile {
    fn category(&self) -> Category {
        Category::CONFIG
    }

    async fn checks(&self, cx: &Context) -> Vec<Arc<dyn Check>> {
        self.list(cx).await.into_checks()
    }

    async fn list(&self, cx: &Context) -> Listing {
        let check = |outcome: Outcome| -> Arc<dyn Check> {
            Arc::new(sync_check(info().defined_in(&self.path), move |_| outcome.clone()))
        };
        if let Some(fault) = &*lock(&self.fault) {
            return Listing::new(vec![check(failure(&self.path, fault))]);
        }
        let known = self.results.current(cx.now()).unwrap_or_default();
        let fixed = known.get(ID).filter(|result| result.is_issue()).map(|_| {
            let outcome = Outcome::ok(format!("{} is valid again", cx.env().show(&self.path)));
            check(outcome.subject(self.path.to_string_lossy()))
        });
        Listing::new(fixed.into_iter().collect()).read([&self.path])
    }
}
