//! Checks on agent-health's own files. They are listed only while something is wrong.

use std::{
    collections::BTreeMap,
    fs::File,
    path::Path,
    sync::{Arc, Mutex},
};

use health_core::{
    Category, Check, CheckInfo, CheckSource, Context, Outcome, async_trait,
    support::{files, lock},
    sync_check,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fault {
    LogNotWritable,
    PlaybooksInvalid,
}

impl Fault {
    fn finding(self, message: &str) -> (CheckInfo, Outcome) {
        let warning = |id, name, fix| {
            (CheckInfo::new(id, name, Category::STORAGE), Outcome::warning(message).fix(fix))
        };
        match self {
            Self::LogNotWritable => warning(
                "error_log_writable",
                "Error Log Writable",
                "Make this user the owner of the file and its folder, or move it away",
            ),
            Self::PlaybooksInvalid => {
                warning("playbooks_valid", "Playbooks Valid", "Correct the file, or move it away")
            }
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct OwnFindings {
    raised: Arc<Mutex<BTreeMap<Fault, String>>>,
    error_log: Arc<Path>,
}

impl OwnFindings {
    pub(crate) fn new(error_log: &Path) -> Self {
        Self { raised: Arc::default(), error_log: error_log.into() }
    }

    /// Tests whether the error log is writable, without creating it. Logging ignores write
    /// failures, so only this check reveals them.
    fn log_fault(&self, cx: &Context) -> Option<String> {
        let opened = files::open(&self.error_log, File::options().read(true).append(true));
        let error = match files::optional(opened) {
            Ok(Some(_)) => return None,
            Ok(None) => files::check_folder_of(&self.error_log).err()?,
            Err(error) => error,
        };
        Some(format!("Errors are lost: cannot write {}: {error}", cx.env().show(&self.error_log)))
    }

    /// Raises a finding with this message, or clears it.
    pub(crate) fn set(&self, fault: Fault, message: Option<String>) {
        match message {
            Some(message) => lock(&self.raised).insert(fault, message),
            None => lock(&self.raised).remove(&fault),
        };
    }
}

#[async_trait]
impl CheckSource for OwnFindings {
    fn category(&self) -> Category {
        Category::STORAGE
    }

    async fn checks(&self, cx: &Context) -> Vec<Arc<dyn Check>> {
        self.set(Fault::LogNotWritable, self.log_fault(cx));
        let check = |(fault, message): (&Fault, &String)| -> Arc<dyn Check> {
            let (info, outcome) = fault.finding(message);
            Arc::new(sync_check(info, move |_| outcome.clone()))
        };
        lock(&self.raised).iter().map(check).collect()
    }
}
