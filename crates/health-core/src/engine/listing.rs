//! Asks every source for its checks, at the start of a run.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use super::task::{Task, crash_outcome};
use crate::{
    Category, Check, CheckInfo, CheckSource, Context, Outcome, Scope, check::Files, support::text,
};

const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Listed {
    pub(super) checks: Vec<(CheckInfo, Arc<dyn Check>)>,
    /// The categories of the sources that were out of scope, timed out or panicked.
    pub(super) unlisted: Vec<Category>,
    /// A failed result for each source that timed out or panicked.
    pub(super) failures: Vec<(CheckInfo, Outcome)>,
    pub(super) files: Files,
}

pub(super) async fn list(
    mut checks: Vec<Arc<dyn Check>>,
    sources: &[Arc<dyn CheckSource>],
    scope: &Scope,
    cx: &Context,
) -> Listed {
    let mut listed = Listed::default();
    for (index, source) in sources.iter().enumerate() {
        let category = source.category();
        if !scope.takes_category(&category) {
            listed.unlisted.push(category);
            continue;
        }
        let (source, cx) = (Arc::clone(source), cx.clone());
        match Task::spawn(TIMEOUT, async move { source.list(&cx).await }).finish().await {
            Ok(listing) => {
                checks.extend(listing.checks);
                listed.files.extend(listing.files);
            }
            Err(what) => {
                let (id, name) = (format!("source:{index}"), format!("List of {category} checks"));
                let info = CheckInfo::new(id, name, category.clone());
                let outcome = crash_outcome(&info, &what);
                listed.failures.push((info, outcome));
                listed.unlisted.push(category);
            }
        }
    }
    Listed { checks: with_unique_ids(checks), ..listed }
}

/// Gives each check the id that its result will have. An id that repeats within a project is
/// numbered, so that neither check hides the other.
fn with_unique_ids(checks: Vec<Arc<dyn Check>>) -> Vec<(CheckInfo, Arc<dyn Check>)> {
    let mut taken = HashSet::new();
    let mut repeats = HashMap::<String, usize>::new();
    let name = |check: Arc<dyn Check>| {
        let mut info = check.info();
        info.id = text::truncate(&text::one_line(&info.id), 190).into_owned();
        let (base, key) = (info.id.clone(), info.key());
        while !taken.insert(info.key()) {
            let number = repeats.entry(key.clone()).and_modify(|n| *n += 1).or_insert(2);
            info.id = format!("{base}#{number}");
        }
        (info, check)
    };
    checks.into_iter().map(name).collect()
}
