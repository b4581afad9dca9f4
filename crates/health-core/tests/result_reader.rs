//! A reader gives what the store would, whether or not its cache is used.

#![allow(clippy::unwrap_used)]

use std::{
    fs::{self, File},
    time::{Duration, UNIX_EPOCH},
};

use chrono::TimeDelta;
use health_core::*;
use health_testkit::{Sandbox, seeded};
use proptest::prelude::*;

struct Home {
    sandbox: Sandbox,
    clock: ManualClock,
    writes: u64,
}

impl Home {
    fn new() -> Self {
        let clock = ManualClock::new("2026-12-25T21:00:00Z".parse().unwrap());
        Self { sandbox: Sandbox::new(), clock, writes: 0 }
    }

    fn store(&self) -> ResultStore {
        ResultStore::in_dir(self.sandbox.home()).clock(self.clock.clone())
    }

    fn submit(&mut self, id: &str, outcome: Outcome) {
        let mut result = outcome.into_result(&CheckInfo::new(id, id, Category::JOB), &context());
        result.timestamp = self.clock.now();
        self.store().submit(Submission::partial("test", vec![result]));
        self.backdate("report.json");
    }

    /// Nothing is cached from a file that was written a moment ago.
    fn backdate(&mut self, name: &str) {
        self.writes += 1;
        let time = UNIX_EPOCH + Duration::from_secs(self.writes);
        File::open(self.sandbox.path(name)).unwrap().set_modified(time).unwrap();
    }

    fn issues(&self) -> Result<Issues, StateError> {
        ResultReader::in_dir(self.sandbox.home()).issues(self.clock.now())
    }
}

fn context() -> Context {
    Context::new(Environment::new("/"))
}

#[test]
fn unchanged_results_are_not_read_again() {
    let mut home = Home::new();
    home.submit("queue", Outcome::critical("Down"));
    let first = home.issues().unwrap();

    // Damage that leaves the file's stamp as it was, which only a reader of the file can see.
    let size = home.sandbox.read("report.json").len();
    home.sandbox.write("report.json", "x".repeat(size));
    home.writes -= 1;
    home.backdate("report.json");
    assert_eq!(home.issues().unwrap(), first);

    fs::remove_file(home.sandbox.path("issues.cache")).unwrap();
    assert!(matches!(home.issues(), Err(StateError::Damaged { .. })));
}

#[test]
fn a_pass_lasts_while_its_process_lives_and_a_kill_until_the_next_result() {
    let mut home = Home::new();
    let path = home.sandbox.path("worker.lock");
    let lock = File::create(&path).unwrap();
    lock.lock().unwrap();
    let running =
        Outcome::ok("Runs").fails_if_abandoned(&[&path], Severity::Critical, "Killed", "");
    home.submit("worker", running.clone());
    let message = |home: &Home| {
        let read = ResultReader::in_dir(home.sandbox.home()).report(home.clock.now()).unwrap();
        assert_eq!(read, *home.store().current(home.clock.now()).unwrap());
        read.get("worker").unwrap().message.clone()
    };
    home.clock.advance(TimeDelta::days(4));
    assert_eq!(message(&home), "Runs");

    lock.unlock().unwrap();
    assert_eq!(message(&home), "Killed");
    home.submit("other", Outcome::ok("Fine"));
    home.clock.advance(TimeDelta::days(4));
    assert_eq!(message(&home), "Killed");

    // A process that ends normally takes its file away.
    fs::remove_file(&path).unwrap();
    home.submit("worker", running);
    assert_eq!(message(&home), "Runs");
}

#[derive(Clone, Debug)]
enum Step {
    Fail(String),
    /// It passes, and fails by itself after so many seconds.
    Pass(String, i64),
    Mute(String, u64),
    /// Backwards, if negative.
    Wait(i64),
    DamageCache,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        1 => "[a-c]".prop_map(Step::Fail),
        2 => ("[a-c]", 1..200i64).prop_map(|(id, seconds)| Step::Pass(id, seconds)),
        1 => ("[a-c]", 1..200u64).prop_map(|(id, seconds)| Step::Mute(id, seconds)),
        6 => (-30..100i64).prop_map(Step::Wait),
        1 => Just(Step::DamageCache),
    ]
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn a_reader_agrees_with_the_store(
        steps in prop::collection::vec((step(), prop::bool::weighted(0.9)), 1..30),
    ) {
        let mut home = Home::new();
        for (step, is_usual_ttl) in steps {
            match step {
                Step::Fail(id) => home.submit(&id, Outcome::critical("Down")),
                Step::Pass(id, seconds) => {
                    let due = home.clock.now() + TimeDelta::seconds(seconds);
                    home.submit(&id, Outcome::ok("Up").fails_at(due, Severity::Warning, "Late", ""));
                }
                Step::Mute(id, seconds) => {
                    let length = Duration::from_secs(seconds);
                    let mut mute = Mute::new(&id, length, "", &context()).unwrap();
                    (mute.since, mute.until) = (home.clock.now(), home.clock.now() + length);
                    Mutes::in_dir(home.sandbox.home()).set(&mute).unwrap();
                    home.backdate("mutes.json");
                }
                Step::Wait(seconds) => home.clock.advance(TimeDelta::seconds(seconds)),
                Step::DamageCache => {
                    home.sandbox.write("issues.cache", "{");
                    home.sandbox.write("report.cache", "{");
                }
            }
            let ttl = Duration::from_secs(if is_usual_ttl { 300 } else { 50 });
            let (reader, now) = (ResultReader::in_dir(home.sandbox.home()).ttl(ttl), home.clock.now());
            let whole = home.store().ttl(ttl).current(now).unwrap();
            prop_assert_eq!(&reader.report(now).unwrap(), &*whole);
            let issues = reader.issues(now).unwrap().report;
            prop_assert_eq!(issues.issues(), whole.issues());
            prop_assert_eq!(issues.last_check(), whole.last_check());
        }
    }
}
