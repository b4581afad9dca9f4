//! One run: list the checks, run those in scope at once, and turn every mishap into a result.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    task::{JoinError, JoinHandle},
    time::{Instant, timeout_at},
};

use super::{Inner, Scope, board::Findings};
use crate::{
    Category, Check, CheckInfo, Context, Outcome,
    support::{lock, panic_message, text, time},
};

const LISTING_TIMEOUT: Duration = Duration::from_secs(5);
/// Stands in for a timeout too long to add to the present.
const FOREVER: Duration = Duration::from_secs(365 * 86_400);

pub(super) async fn run(engine: &Arc<Inner>, scope: &Scope, run: u64) -> Findings {
    let cx = Context { attended: scope.attended, ..engine.context.clone() };
    let Listing { checks, unlisted, failures } = list(engine, scope, &cx).await;

    let mut listed = Vec::new();
    let mut tasks = Vec::new();
    for (info, check) in with_unique_ids(checks) {
        listed.push(info.clone());
        if scope.takes(&info) {
            let (cx, pending) = (cx.clone(), Pending::new(engine, &info.name));
            let task = Task::spawn(info.timeout, async move {
                let _pending = pending;
                check.run(&cx).await
            });
            tasks.push((info, task));
        }
    }

    let mut outcomes = Vec::new();
    for (info, task) in tasks {
        let outcome = match task.finish().await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(error)) => mishap(&info, &format!("failed: {}", text::error_chain(&*error))),
            Err(what) => mishap(&info, &what),
        };
        outcomes.push((info, outcome));
    }
    listed.extend(failures.iter().map(|(info, _)| info.clone()));
    outcomes.extend(failures);
    // Only now, when every check has taught the redactor its secrets.
    let results = outcomes.into_iter().map(|(info, found)| found.into_result(&info, &cx)).collect();
    Findings { run, listed, unlisted, results, ended: cx.now() }
}

struct Listing {
    checks: Vec<Arc<dyn Check>>,
    unlisted: Vec<Category>,
    failures: Vec<(CheckInfo, Outcome)>,
}

async fn list(engine: &Inner, scope: &Scope, cx: &Context) -> Listing {
    let mut listing = Listing { checks: engine.checks.clone(), unlisted: vec![], failures: vec![] };
    for (index, source) in engine.sources.iter().enumerate() {
        let category = source.category();
        if !scope.takes_category(&category) {
            listing.unlisted.push(category);
            continue;
        }
        let (source, cx) = (Arc::clone(source), cx.clone());
        match Task::spawn(LISTING_TIMEOUT, async move { source.checks(&cx).await }).finish().await {
            Ok(checks) => listing.checks.extend(checks),
            Err(what) => {
                let (id, name) = (format!("source:{index}"), format!("List of {category} checks"));
                let info = CheckInfo::new(id, name, category.clone());
                let outcome = mishap(&info, &what);
                listing.failures.push((info, outcome));
                listing.unlisted.push(category);
            }
        }
    }
    listing
}

/// Gives each check the id that its result will have. A repeated id is numbered, so that neither
/// check hides the other.
fn with_unique_ids(checks: Vec<Arc<dyn Check>>) -> Vec<(CheckInfo, Arc<dyn Check>)> {
    let mut taken = HashSet::new();
    let mut repeats = HashMap::<String, usize>::new();
    let name = |check: Arc<dyn Check>| {
        let mut info = check.info();
        let base = text::truncate(&text::one_line(&info.id), 190).into_owned();
        info.id.clone_from(&base);
        while !taken.insert(info.id.clone()) {
            let number = repeats.entry(base.clone()).and_modify(|n| *n += 1).or_insert(2);
            info.id = format!("{base}#{number}");
        }
        (info, check)
    };
    checks.into_iter().map(name).collect()
}

fn mishap(info: &CheckInfo, what: &str) -> Outcome {
    Outcome::new(info.severity, format!("The check {what}"))
        .fix("Run the checks again; if this stays, look at what the check depends on")
}

/// A task with a deadline, which ends when this is dropped.
struct Task<T> {
    handle: JoinHandle<Option<T>>,
    limit: Duration,
    deadline: Instant,
}

impl<T: Send + 'static> Task<T> {
    fn spawn(limit: Duration, work: impl Future<Output = T> + Send + 'static) -> Self {
        let deadline = Instant::now() + limit.min(FOREVER);
        let handle = tokio::spawn(async move { timeout_at(deadline, work).await.ok() });
        Self { handle, limit, deadline }
    }

    /// The work's value, or what happened to it instead.
    async fn finish(mut self) -> Result<T, String> {
        // The task keeps its own deadline, unless it blocks its thread.
        let backstop = self.deadline + Duration::from_secs(1);
        match timeout_at(backstop, &mut self.handle).await {
            Ok(Ok(Some(value))) => Ok(value),
            Ok(Ok(None)) | Err(_) => Err(format!("timed out after {}", time::span(self.limit))),
            Ok(Err(error)) => Err(describe(error)),
        }
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.handle.abort();
    }
}

fn describe(error: JoinError) -> String {
    match error.try_into_panic() {
        Ok(payload) => format!("panicked: {}", panic_message(&*payload)),
        Err(_) => "was cancelled".into(),
    }
}

/// Lists a check as under way for as long as this lives.
struct Pending {
    names: Arc<Mutex<Vec<String>>>,
    name: String,
}

impl Pending {
    fn new(engine: &Inner, name: &str) -> Self {
        let name = text::safe_line(name, usize::MAX, &engine.context.redactor);
        lock(&engine.pending).push(name.clone());
        Self { names: Arc::clone(&engine.pending), name }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        let mut names = lock(&self.names);
        if let Some(index) = names.iter().position(|name| *name == self.name) {
            names.remove(index);
        }
    }
}
