//! One run: starts the checks in scope at once, and submits their results as they arrive.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    sync::watch,
    task::{JoinSet, spawn_blocking},
    time::{Instant, sleep_until, timeout},
};

use super::{
    listing::{Listed, list},
    shared::{Inner, Observer, Progress},
    task::{Task, crash_outcome},
};
use crate::{
    Check, CheckInfo, CheckResult, Context, Outcome, Report, ResultStore, Scope, Status,
    Submission,
    results::Coverage,
    support::{lock, text},
    unsaved,
};

/// How long a result waits for others in its run, so that they are saved and alerted together.
const USUAL_WAIT: Duration = Duration::from_secs(3);
/// The wait for a critical result. It still gives every check time to register its secrets.
const CRITICAL_WAIT: Duration = Duration::from_millis(500);
/// A disk that hangs must not keep the results from the caller.
const SUBMIT_TIMEOUT: Duration = Duration::from_secs(8);

/// Outcomes, indexed by their check's position in the listing.
type Arrived = BTreeMap<usize, Outcome>;

struct Run<'a> {
    engine: &'a Inner,
    cx: Context,
    store: ResultStore,
    observer: Observer,
    coverage: Arc<Coverage>,
    results: BTreeMap<usize, CheckResult>,
    progress: watch::Sender<Option<Progress>>,
}

pub(super) async fn run(engine: &Inner, scope: Scope, progress: watch::Sender<Option<Progress>>) {
    let cx = scope.context(&engine.context);
    let began = cx.now();
    let Listed { checks, unlisted, failures, files } =
        list(engine.checks.clone(), &engine.sources, &scope, &cx).await;

    let (mut tasks, mut waiting) = (JoinSet::new(), HashSet::new());
    let mut listed = Vec::new();
    for (place, (info, check)) in checks.into_iter().enumerate() {
        if scope.takes(&info) {
            let outcome = start(engine, info.clone(), check, cx.clone());
            tasks.spawn(async move { (place, outcome.await) });
            waiting.insert(place);
        }
        listed.push(info);
    }
    let mut arrived = Arrived::new();
    for (info, outcome) in failures {
        arrived.insert(listed.len(), outcome);
        listed.push(info);
    }

    let mut state = lock(&engine.state).relist(&listed, &unlisted);
    state.observer = scope.observer.clone().map_or(state.observer, Observer::named);
    let (withdrawn, causes) = (state.withdrawn, engine.causes.clone());
    let coverage = Arc::new(Coverage { scope, began, listed, unlisted, withdrawn, files, causes });
    let (store, observer) = (state.store, state.observer);
    let mut run = Run { engine, cx, store, observer, coverage, results: BTreeMap::new(), progress };

    let (mut due, mut is_urgent) = (None::<Instant>, false);
    loop {
        tokio::select! {
            biased;
            ended = tasks.join_next() => {
                let Some(ended) = ended else { break };
                let Ok((place, outcome)) = ended else { continue };
                waiting.remove(&place);
                is_urgent |= outcome.status() == Status::Critical;
                arrived.insert(place, outcome);
                let latest = Instant::now() + if is_urgent { CRITICAL_WAIT } else { USUAL_WAIT };
                due = Some(due.map_or(latest, |due| due.min(latest)));
            }
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                due = None;
                let ready = run.take_ready(&mut arrived, &waiting);
                is_urgent = arrived.values().any(|it| it.status() == Status::Critical);
                if !ready.is_empty() {
                    run.submit(ready, false).await;
                }
            }
        }
    }
    run.submit(arrived, true).await;
}

fn start(
    engine: &Inner,
    info: CheckInfo,
    check: Arc<dyn Check>,
    cx: Context,
) -> impl Future<Output = Outcome> + use<> {
    let pending = Pending::new(engine, &info.name);
    let task = Task::spawn(info.timeout, async move {
        let _pending = pending;
        check.run(&cx).await
    });
    async move {
        match task.finish().await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(error)) => {
                crash_outcome(&info, &format!("failed: {}", text::error_chain(&*error)))
            }
            Err(what) => crash_outcome(&info, &what),
        }
    }
}

impl Run<'_> {
    /// Takes the finished outcomes, except failures whose possible cause is still being checked.
    fn take_ready(&self, arrived: &mut Arrived, waiting: &HashSet<usize>) -> Arrived {
        let Coverage { listed, causes, .. } = &*self.coverage;
        let is_ready = |place: &usize, outcome: &mut Outcome| {
            outcome.status().severity().is_none()
                || !waiting.iter().any(|&cause| causes.links(&listed[cause].id, &listed[*place].id))
        };
        arrived.extract_if(.., is_ready).collect()
    }

    async fn submit(&mut self, outcomes: Arrived, is_last: bool) {
        let mut results = Vec::new();
        for (place, outcome) in outcomes {
            let mut result = outcome.into_result(&self.coverage.listed[place], &self.cx);
            // Configs were read when the run began, so the result may not reflect later edits.
            result.timestamp = self.coverage.began;
            results.push(result.clone());
            self.results.insert(place, result);
        }
        let Observer { name: observer, ttl } = self.observer.clone();
        let scope = Some(Arc::clone(&self.coverage));
        let submission = Submission { observer, scope, results, ttl, is_last };

        let (store, before) = (self.store.clone(), self.store.cached(self.cx.now()));
        let transitions = match store.dir() {
            None => store.submit(submission),
            Some(_) => {
                let saving =
                    timeout(SUBMIT_TIMEOUT, spawn_blocking(move || store.submit(submission)));
                saving.await.ok().and_then(Result::ok).unwrap_or_default()
            }
        };
        let after = self.store.cached(self.cx.now());
        let report = Arc::new(self.own_report(&after));
        self.engine.notify_subscribers(&before, after, transitions);
        self.progress.send_replace(Some(Progress {
            report,
            is_last,
            is_whole: self.coverage.scope.is_everything(),
        }));
    }

    /// This run's results, with the causes and stable messages that the store added. If the run
    /// skipped a check that is known to be failing, the stored failure is shown instead.
    fn own_report(&self, known: &Report) -> Report {
        let by_key = known.by_key();
        let shown = self.results.values().map(|own| match by_key.get(&own.key()) {
            Some(&kept) if (kept.timestamp, kept.status) == (own.timestamp, own.status) => {
                CheckResult { hints: own.hints.clone(), ..kept.clone() }
            }
            Some(&kept) if kept.is_issue() && own.leaves_open(kept) => {
                let why = (own.status == Status::Skipped)
                    .then(|| format!("Not checked now. {}. ", own.message));
                let fix_hint = (why.unwrap_or_default() + &kept.fix_hint).trim_end().into();
                CheckResult { found_by: Some("an earlier run".into()), fix_hint, ..kept.clone() }
            }
            _ => own.clone(),
        });
        Report::new(shown.collect(), known.last_check().unwrap_or_else(|| self.cx.now()))
            .with(known.get(unsaved::ID).cloned())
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
