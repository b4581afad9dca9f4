//! The store's promises, with several observers on one folder and a virtual clock.

#![allow(clippy::unwrap_used)]

use std::{collections::BTreeMap, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use health_core::*;
use health_testkit::{Sandbox, seeded, stored_sample};
use proptest::prelude::*;

struct Home {
    sandbox: Sandbox,
    clock: ManualClock,
}

impl Home {
    fn new() -> Self {
        Self {
            sandbox: Sandbox::new(),
            clock: ManualClock::new("2026-12-25T21:00:00Z".parse().unwrap()),
        }
    }

    /// A store of its own each time, as each process has.
    fn store(&self) -> ResultStore {
        ResultStore::in_dir(self.sandbox.home()).clock(self.clock.clone())
    }

    fn tick(&self) -> DateTime<Utc> {
        self.clock.advance(TimeDelta::seconds(1));
        self.clock.now()
    }

    /// The submission of a whole run that begins now.
    fn run(&self, observer: &str, found: &[(&str, Outcome)]) -> Submission {
        let (cx, began) = (Context::new(Environment::new("/")), self.tick());
        let result = |(id, outcome): &(&str, Outcome)| {
            let mut result =
                outcome.clone().into_result(&CheckInfo::new(*id, *id, Category::MCP), &cx);
            result.timestamp = began;
            result
        };
        Submission::whole(observer, Scope::all(), began, found.iter().map(result).collect())
    }

    fn submit(&self, observer: &str, found: &[(&str, Outcome)]) -> Vec<Transition> {
        self.store().submit(self.run(observer, found))
    }

    fn current(&self) -> BTreeMap<String, Status> {
        let report = self.store().current(self.clock.now()).unwrap();
        report.checks().iter().map(|result| (result.check_id.clone(), result.status)).collect()
    }

    fn status(&self, id: &str) -> Option<Status> {
        self.current().remove(id)
    }
}

fn down() -> Outcome {
    Outcome::critical("Down")
}

fn up() -> Outcome {
    Outcome::ok("Up")
}

#[test]
fn a_failure_outlasts_every_run_that_did_not_look_at_it() {
    let home = Home::new();
    home.submit("doctor", &[("a", down().subject("Anthropic").until_success(Success::Inference))]);
    for blind in [Outcome::skipped("No key"), up().subject("OpenAI"), up().saw(Success::Access)] {
        assert_eq!(home.submit("cron", &[("a", blind)]), []);
    }
    assert_eq!((home.submit("cron", &[]), home.status("a")), (vec![], Some(Status::Critical)));

    let ended = home.submit("cron", &[("a", Outcome::skipped("Disabled").clears_failure())]);
    assert_eq!((ended[0].from, ended[0].to), (Some(Status::Critical), Some(Status::Skipped)));
}

#[test]
fn a_check_is_gone_once_all_who_saw_it_lack_it_and_a_slow_run_does_not_bring_it_back() {
    let home = Home::new();
    home.submit("doctor", &[("a", down())]);
    home.submit("cron", &[("a", down())]);
    let slow = home.run("cron", &[("a", down())]);
    home.submit("cron", &[]);
    assert_eq!(home.status("a"), Some(Status::Critical));
    home.submit("doctor", &[]);
    assert_eq!((home.store().submit(slow), home.status("a")), (vec![], None));
}

#[test]
fn passes_expire_with_their_observer_and_failures_with_the_store() {
    let home = Home::new();
    home.store()
        .submit(home.run("serve", &[("a", up()), ("b", down())]).ttl(Duration::from_secs(900)));
    let seen = home.clock.now();
    let statuses = || ["a", "b", CHECKS_FRESH].map(|id| home.status(id));
    home.clock.advance(TimeDelta::seconds(900));
    assert_eq!(statuses(), [Some(Status::Ok), Some(Status::Critical), None]);
    home.tick();
    assert_eq!(statuses(), [Some(Status::Skipped), Some(Status::Critical), Some(Status::Warning)]);
    let last = home.store().history(Some("a"), 1, home.clock.now()).unwrap().remove(0);
    assert_eq!((last.timestamp, last.to), (seen, None));
    home.clock.advance(TimeDelta::days(2));
    assert_eq!(statuses(), [None, None, Some(Status::Warning)]);
}

#[test]
fn a_timers_failure_stands_once_it_was_found_on_both_sides_of_anothers_pass() {
    let home = Home::new();
    let cron = |outcome: Outcome| {
        let (cx, began) = (Context::new(Environment::new("/")), home.tick());
        let mut result = outcome.into_result(&CheckInfo::new("a", "a", Category::MCP), &cx);
        result.timestamp = began;
        home.store().submit(Submission::whole(
            "cron",
            Scope::all().unattended(),
            began,
            vec![result],
        ));
    };
    for shown in [Status::Ok, Status::Critical, Status::Critical] {
        cron(down());
        home.submit("serve", &[("a", up())]);
        home.submit("serve", &[("a", up())]);
        assert_eq!(home.status("a"), Some(shown));
    }
    cron(up());
    assert_eq!(home.status("a"), Some(Status::Ok));
}

#[test]
fn after_the_clock_was_set_back_new_results_still_count() {
    let home = Home::new();
    home.submit("cron", &[("a", up())]);
    home.clock.advance(TimeDelta::hours(-5));
    home.submit("cron", &[("a", down())]);
    assert_eq!(home.status("a"), Some(Status::Critical));
}

#[test]
fn a_result_turns_into_its_announced_failure_at_the_deadline() {
    let home = Home::new();
    let deadline = home.clock.now() + TimeDelta::hours(1);
    home.submit("job", &[("a", up().fails_at(deadline, Severity::Warning, "Late", "Run it"))]);
    let at = |time| home.store().current(time).unwrap().get("a").unwrap().status;
    assert_eq!(at(deadline - TimeDelta::seconds(1)), Status::Ok);
    assert_eq!([at(deadline), at(deadline + TimeDelta::days(30))], [Status::Warning; 2]);

    // Other jobs' runs keep the report fresh, so if it expired the report would be healthy.
    let info = CheckInfo::new("b", "b", Category::MCP);
    for transitions_of_a in [1, 0] {
        home.clock.advance(TimeDelta::days(10));
        let mut other = up().into_result(&info, &Context::new(Environment::new("/")));
        other.timestamp = home.clock.now();
        let transitions = home.store().submit(Submission::of_check("job", info.clone(), other));
        assert_eq!(transitions.iter().filter(|it| it.check_id == "a").count(), transitions_of_a);
        assert_eq!(home.status("a"), Some(Status::Warning));
    }
}

#[test]
fn the_prompt_stays_the_same_while_the_last_run_grows_older() {
    let home = Home::new();
    home.store().submit(home.run("serve", &[("a", up())]).ttl(Duration::from_secs(600)));
    let after = |minutes| {
        let now = home.clock.now() + TimeDelta::minutes(minutes);
        home.store().current(now).unwrap().prompt_block()
    };
    assert!(after(20).contains("health is unknown"), "{}", after(20));
    assert_eq!(after(20), after(200));
}

#[test]
fn results_are_kept_in_the_order_of_the_last_run() {
    let home = Home::new();
    home.submit("doctor", &[("b", up()), ("c", up())]);
    home.submit("doctor", &[("c", up()), ("a", up()), ("b", up())]);
    let report = home.store().current(home.clock.now()).unwrap();
    assert_eq!(Vec::from_iter(report.checks().iter().map(|it| &it.check_id)), ["c", "a", "b"]);
}

/// A run of an engine on this home's store, whose checks have these results.
async fn run_engine(home: &Home, scope: Scope, checks: &[(CheckInfo, Outcome)]) {
    let engine = Engine::builder(Environment::new("/")).clock(home.clock.clone());
    let engine = checks.iter().cloned().fold(engine, |engine, (info, outcome)| {
        engine.check(sync_check(info, move |_| outcome.clone()))
    });
    home.tick();
    engine.cause("db*", "*").results(home.store()).build().run(scope).await;
}

fn check(id: &str) -> CheckInfo {
    CheckInfo::new(id, id, Category::STORAGE)
}

#[tokio::test]
async fn a_run_of_some_checks_removes_only_those_that_it_would_have_run() {
    let home = Home::new();
    let quick = check("quick");
    let (slow, keys) = (check("slow").connectivity(), check("key").connectivity().section("keys"));
    run_engine(&home, Scope::all(), &[quick, slow, keys].map(|it| (it, down()))).await;

    run_engine(&home, Scope::startup(), &[]).await;
    assert_eq!(Vec::from_iter(home.current().keys()), ["key", "slow"]);
    run_engine(&home, Scope::all().section("keys"), &[]).await;
    assert_eq!(Vec::from_iter(home.current().keys()), ["slow"]);
}

#[tokio::test]
async fn a_failure_is_linked_to_its_cause_and_to_no_other_failure() {
    let home = Home::new();
    run_engine(&home, Scope::all(), &["disk", "db", "app"].map(|id| (check(id), down()))).await;
    let causes = || {
        let report = home.store().current(home.clock.now()).unwrap();
        ["disk", "db", "app"].map(|id| report.get(id).unwrap().caused_by.clone())
    };
    let expected = [Some("db".to_owned()), None, Some("db".to_owned())];
    assert_eq!(causes(), expected);

    // A report that is saved alone keeps the links.
    let report = home.store().current(home.clock.now()).unwrap();
    ReportFile::in_dir(home.sandbox.home()).save(&report).unwrap();
    assert_eq!(causes(), expected);
}

#[tokio::test]
async fn a_pass_of_the_same_id_in_another_file_does_not_end_a_failure() {
    let home = Home::new();
    for (observer, outcome) in [("cron", down()), ("doctor", up())] {
        let info = check("a").defined_in(home.sandbox.write(format!("{observer}.json"), "{}"));
        run_engine(&home, Scope::all().observer(observer), &[(info, outcome)]).await;
    }
    assert_eq!(home.status("a"), Some(Status::Critical));
}

#[test]
fn a_failure_in_a_project_outlasts_a_run_that_did_not_look_there() {
    let home = Home::new();
    let cx = Context::new(Environment::new("/"));
    let mut result = down().into_result(&check("a"), &cx);
    result.project = Some(home.sandbox.work().display().to_string());
    result.timestamp = home.tick();
    home.store().submit(Submission::partial("doctor", vec![result]));
    home.submit("doctor", &[]);
    assert_eq!(home.status("a"), Some(Status::Critical));
}

#[test]
fn a_pass_gives_way_to_a_skip_only_from_the_observer_that_had_it() {
    let home = Home::new();
    home.submit("doctor", &[("a", up())]);
    home.submit("cron", &[("a", Outcome::skipped("No key"))]);
    assert_eq!(home.status("a"), Some(Status::Ok));
    home.submit("doctor", &[("a", Outcome::skipped("No key"))]);
    assert_eq!(home.status("a"), Some(Status::Skipped));
}

#[test]
fn a_drifting_message_keeps_its_first_wording_only_while_just_its_figures_move() {
    let home = Home::new();
    let prompt_after = |message: &str| {
        home.submit("serve", &[("a", Outcome::warning(message).drifting())]);
        home.store().current(home.clock.now()).unwrap().prompt_block()
    };
    assert_eq!(prompt_after("9.5 GB are left"), prompt_after("9 GB are left"));
    assert!(prompt_after("8 jobs wait").contains("8 jobs wait"));
}

#[test]
fn writers_at_the_same_time_lose_nothing() {
    let home = Home::new();
    std::thread::scope(|scope| {
        for name in ["a", "b", "c", "d", "e", "f"] {
            let home = &home;
            scope.spawn(move || (0..5).for_each(|_| _ = home.submit(name, &[(name, down())])));
        }
    });
    let history = home.store().history(None, 99, home.clock.now()).unwrap();
    assert_eq!((home.current().len(), history.len()), (6, 6));
}

#[test]
fn what_the_first_release_saved_is_current_and_is_built_upon() {
    let home = Home::new();
    for name in ["report.json", "history.json"] {
        home.sandbox.write(name, std::fs::read(stored_sample("v1/state").join(name)).unwrap());
    }
    assert_eq!((home.current().len(), home.status("queue")), (9, Some(Status::Critical)));
    home.submit("doctor", &[("queue", up())]);
    // Only a daemon could have seen its teams.
    assert_eq!((home.status("team:crew"), home.status("mcp_crash_logs")), (Some(Status::Ok), None));
    let history = home.store().history(Some("queue"), 9, home.clock.now()).unwrap();
    assert_eq!(
        history.iter().map(|it| it.to.unwrap()).collect::<Vec<_>>(),
        [Status::Ok, Status::Critical]
    );
}

const OBSERVERS: [&str; 3] = ["doctor", "watchdog", "serve"];
const IDS: [&str; 3] = ["a", "b", "c"];

proptest! {
    #![proptest_config(seeded(96))]

    /// Runs begin in order and are submitted in any order. Each observer has its own set of checks,
    /// and may skip any of them.
    #[test]
    fn no_failure_is_lost_and_no_old_result_wins(
        has in any::<[[bool; 3]; 3]>(),
        runs in prop::collection::vec((0..3_usize, [0..4_usize, 0..4, 0..4], any::<u8>()), 1..14),
    ) {
        let home = Home::new();
        let statuses = [Status::Ok, Status::Warning, Status::Critical, Status::Skipped];
        let mut submissions = Vec::new();
        for (began, (who, picks, delay)) in runs.into_iter().enumerate() {
            let seen = (0..3).filter(|&n| has[who][n]).map(|n| (IDS[n], statuses[picks[n]]));
            let seen: Vec<_> = seen.collect();
            let found: Vec<_> = seen.iter().map(|&(id, status)| (id, Outcome::new(status, "seen"))).collect();
            submissions.push((began + usize::from(delay % 6), began, seen, home.run(OBSERVERS[who], &found)));
        }
        submissions.sort_by_key(|(ends, ..)| *ends);

        // The newest verdict that has been submitted so far.
        let mut newest = BTreeMap::<&str, (usize, Status)>::new();
        for (_, began, seen, submission) in submissions {
            let before = home.current();
            let transitions = home.store().submit(submission);
            for (id, status) in seen.into_iter().filter(|(_, status)| *status != Status::Skipped) {
                let verdict = newest.entry(id).or_insert((began, status));
                if began > verdict.0 {
                    *verdict = (began, status);
                }
            }
            let after = home.current();
            for (id, (_, verdict)) in &newest {
                let may_be_withdrawn = *verdict == Status::Ok && after[*id] == Status::Skipped;
                prop_assert!(after[*id] == *verdict || may_be_withdrawn, "{id}: {after:?}, {newest:?}");
            }
            let changed = after.iter().filter(|(id, status)| before.get(*id) != Some(status));
            prop_assert_eq!(transitions.len(), changed.count());
            for (id, status) in after {
                let last = home.store().history(Some(&id), 1, home.clock.now()).unwrap();
                prop_assert_eq!(last[0].to, Some(status));
            }
        }
    }
}
