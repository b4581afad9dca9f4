//! The engine's promises, on virtual time.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use health_core::{support::lock, *};
use tokio::time::{Instant, sleep};

/// Answers with whatever it was last told to, after a delay.
struct Scripted {
    info: CheckInfo,
    script: Mutex<(u64, Outcome)>,
    runs: AtomicUsize,
}

impl Scripted {
    fn new(info: CheckInfo, seconds: u64, outcome: Outcome) -> Arc<Self> {
        Arc::new(Self { info, script: Mutex::new((seconds, outcome)), runs: AtomicUsize::new(0) })
    }

    fn say(&self, seconds: u64, outcome: Outcome) {
        *lock(&self.script) = (seconds, outcome);
    }
}

#[async_trait]
impl Check for Scripted {
    fn info(&self) -> CheckInfo {
        self.info.clone()
    }

    async fn run(&self, _: &Context) -> Result<Outcome, BoxError> {
        self.runs.fetch_add(1, SeqCst);
        let (seconds, outcome) = lock(&self.script).clone();
        sleep(Duration::from_secs(seconds)).await;
        match self.info.id.as_str() {
            "errs" => Err("no such table".into()),
            "panics" => std::panic::resume_unwind(Box::new("index out of range")),
            _ => Ok(outcome),
        }
    }
}

#[derive(Clone, Default)]
struct Members(Arc<Mutex<Option<Vec<&'static str>>>>);

#[async_trait]
impl CheckSource for Members {
    fn category(&self) -> Category {
        Category::MCP
    }

    async fn checks(&self, _: &Context) -> Vec<Arc<dyn Check>> {
        let Some(ids) = lock(&self.0).clone() else { return std::future::pending().await };
        let info = |id| CheckInfo::new(id, id, Category::MCP);
        ids.into_iter().map(|id| Scripted::new(info(id), 0, Outcome::ok("up")) as _).collect()
    }
}

fn info(id: &str) -> CheckInfo {
    CheckInfo::new(id, id, Category::CONFIG)
}

fn builder() -> EngineBuilder {
    Engine::builder(Environment::new("/home/a").with_var("MY_TOKEN", "swordfish"))
}

fn ids(report: &Report) -> Vec<&str> {
    report.checks().iter().map(|result| result.check_id.as_str()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_check_that_errs_panics_or_hangs_becomes_a_result_and_the_rest_go_on() {
    let fine = || Outcome::ok("fine");
    let engine = builder()
        .check(Scripted::new(info("errs"), 0, fine()))
        .check(Scripted::new(info("panics"), 0, fine()))
        .check(Scripted::new(info("hangs").severity(Severity::Critical), 9_999, fine()))
        .check(Scripted::new(info("slow"), 4, fine()))
        .check(Scripted::new(info("slow"), 4, fine()))
        .build();

    let start = Instant::now();
    let report = engine.run(Scope::all()).await;

    assert_eq!(start.elapsed().as_secs(), 5, "they run at the same time");
    let seen: Vec<_> = report.checks().iter().map(|r| (r.status, r.message.as_str())).collect();
    assert_eq!(
        seen,
        [
            (Status::Warning, "The check failed: no such table"),
            (Status::Warning, "The check panicked: index out of range"),
            (Status::Critical, "The check timed out after 5s"),
            (Status::Ok, "fine"),
            (Status::Ok, "fine"),
        ]
    );
    assert_eq!(ids(&report)[3..], ["slow", "slow#2"]);
    assert!(engine.pending().is_empty());
}

#[tokio::test]
async fn a_sync_check_that_hangs_keeps_to_one_thread() {
    let (release, gate) = std::sync::mpsc::channel::<()>();
    let (gate, entered) = (Mutex::new(gate), Arc::new(AtomicUsize::new(0)));
    let count = Arc::clone(&entered);
    let engine = builder()
        .check(sync_check(info("hangs").timeout(Duration::from_millis(20)), move |_| {
            count.fetch_add(1, SeqCst);
            let _ = lock(&gate).recv();
            Outcome::ok("released")
        }))
        .check(sync_check(info("panics"), |_| panic!("boom")))
        .build();

    for _ in 0..3 {
        let report = engine.run(Scope::all()).await;
        assert_eq!(report.checks()[0].message, "The check timed out after 20ms");
        assert_eq!(report.checks()[1].message, "The check panicked: boom");
    }
    health_testkit::wait_until("its thread starts", || entered.load(SeqCst) > 0);
    assert_eq!(entered.load(SeqCst), 1);
    drop(release);
}

#[tokio::test(start_paused = true)]
async fn a_partial_run_keeps_the_other_results() {
    let remote = Scripted::new(info("remote").connectivity(), 1, Outcome::critical("down"));
    let local = Scripted::new(info("local").section("api_keys"), 0, Outcome::ok("fine"));
    let engine = builder().check(Arc::clone(&remote)).check(local).build();
    engine.run(Scope::all()).await;

    for scope in [Scope::startup(), Scope::all().section("api_keys"), Scope::all().ids(["local"])] {
        assert_eq!(ids(&*engine.run(scope).await), ["local"]);
        assert_eq!(ids(&engine.report()), ["remote", "local"]);
        assert_eq!(engine.report().status(), HealthStatus::Unhealthy);
    }
    assert_eq!(remote.runs.load(SeqCst), 1);
}

#[tokio::test(start_paused = true)]
async fn concurrent_callers_share_one_run_even_if_the_first_gives_up() {
    let check = Scripted::new(info("slow"), 3, Outcome::ok("fine"));
    let engine = builder().check(Arc::clone(&check)).build();

    let impatient = tokio::time::timeout(Duration::from_secs(1), engine.run(Scope::all()));
    let (gave_up, a, b) =
        tokio::join!(impatient, engine.run(Scope::all()), engine.run(Scope::all()));

    assert!(gave_up.is_err() && Arc::ptr_eq(&a, &b));
    assert_eq!(check.runs.load(SeqCst), 1);
    engine.run(Scope::all()).await;
    assert_eq!(check.runs.load(SeqCst), 2);
}

#[tokio::test(start_paused = true)]
async fn a_slow_run_does_not_undo_a_later_one() {
    let check = Scripted::new(info("a"), 4, Outcome::critical("old news"));
    let engine = builder().check(Arc::clone(&check)).build();
    let later = async {
        sleep(Duration::from_secs(1)).await;
        check.say(0, Outcome::ok("mended"));
        engine.run(Scope::startup()).await
    };
    tokio::join!(engine.run(Scope::all()), later);
    assert_eq!(engine.report().checks()[0].message, "mended");
}

#[tokio::test(start_paused = true)]
async fn subscribers_hear_each_change_and_nothing_else() {
    let check = Scripted::new(info("a"), 0, Outcome::ok("12 files"));
    let engine = builder().check(Arc::clone(&check)).build();
    let mut changes = engine.subscribe();
    let (ok, warning) = (Outcome::ok, Outcome::warning);
    for outcome in
        [ok("12 files"), ok("13 files"), warning("x"), warning("x"), warning("y"), ok("")]
    {
        check.say(0, outcome);
        engine.run(Scope::all()).await;
    }
    drop(engine);

    let mut heard = Vec::new();
    while let Some(change) = changes.next().await {
        heard.push(change.transitions.first().map(|step| (step.from, step.to)));
    }
    let (ok, warning) = (Some(Status::Ok), Some(Status::Warning));
    assert_eq!(heard, [Some((None, ok)), Some((ok, warning)), None, Some((warning, ok))]);
}

#[tokio::test(start_paused = true)]
async fn a_source_decides_which_of_its_results_stay() {
    let members = Members::default();
    let engine = builder().source(members.clone()).build();
    let run_with = async |list: Option<Vec<&'static str>>, scope| {
        *lock(&members.0) = list;
        engine.run(scope).await;
        ids(&engine.report()).join(" ")
    };
    assert_eq!(run_with(Some(vec!["a", "b"]), Scope::all()).await, "a b");
    assert_eq!(run_with(Some(vec![]), Scope::all().category(Category::TEAM)).await, "a b");
    assert_eq!(run_with(None, Scope::all()).await, "a b source:0", "a hung source is a finding");
    assert_eq!(run_with(Some(vec!["b"]), Scope::all()).await, "b");
}

#[tokio::test(start_paused = true)]
async fn cancelling_drops_the_checks_and_releases_the_callers() {
    let engine = builder().check(Scripted::new(info("slow"), 4, Outcome::ok(""))).build();
    let cancel = async {
        sleep(Duration::from_secs(1)).await;
        assert_eq!(engine.pending(), ["slow"]);
        engine.cancel().await;
        sleep(Duration::from_millis(1)).await;
    };
    let (report, ()) = tokio::join!(engine.run(Scope::all()), cancel);
    assert_eq!(report.last_check(), None);
    assert!(engine.pending().is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_prompt_stays_the_same_while_only_figures_drift() {
    let check = Scripted::new(info("disk"), 0, Outcome::ok(""));
    let engine = builder().check(Arc::clone(&check)).build();
    let prompt_after = async |message: &str| {
        check.say(0, Outcome::warning(message).drifting());
        engine.run(Scope::all()).await.prompt_block()
    };
    let first = prompt_after("holds 612.5 MB").await;
    assert_eq!(prompt_after("holds 1013.0 MB").await, first);
    assert_eq!(engine.report().checks()[0].message, "holds 1013.0 MB");
    assert_ne!(prompt_after("is nearly full").await, first);
}

#[tokio::test(start_paused = true)]
async fn one_cause_leads_its_effects() {
    let failing = |id| Scripted::new(info(id), 0, Outcome::critical("down"));
    let engine = builder()
        .checks(["team:a", "other", "llm", "key"].map(|id| failing(id) as Arc<dyn Check>))
        .cause("llm", "team:*")
        .cause("key", "llm")
        .build();
    let report = engine.run(Scope::all()).await;
    let order: Vec<_> =
        report.issues().iter().map(|r| (&*r.check_id, r.caused_by.as_deref())).collect();
    assert_eq!(
        order,
        [("key", None), ("other", None), ("team:a", Some("key")), ("llm", Some("key"))]
    );
}

#[tokio::test(start_paused = true)]
async fn results_hold_no_secret_and_no_forged_line() {
    let outcome = Outcome::critical("sword\x1b[0mfish\n- [CRITICAL] forged")
        .fix("use swordfish")
        .detail("stderr", ["swordfish"]);
    let engine = builder().check(Scripted::new(info("a"), 0, outcome)).build();
    let report = engine.run(Scope::all()).await;
    assert_eq!(report.checks()[0].message, "[REDACTED] - [CRITICAL] forged");
    assert!(!serde_json::to_string(&report).unwrap().contains("swordfish"));
}

#[test]
fn recording_an_error_never_fails_the_host() {
    struct Broken;
    impl ErrorSink for Broken {
        fn record(&self, error: NewError) -> Result<String, BoxError> {
            assert_ne!(error.message, "panic");
            Err("disk full".into())
        }
    }
    let engine = builder().error_sink(Broken).build();
    assert_eq!(engine.record_error(NewError::new("fail")), None);
    assert_eq!(engine.record_error(NewError::new("panic")), None);
}
