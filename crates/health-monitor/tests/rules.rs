//! Stories of the state machine, in virtual time and with the default settings.

#![allow(clippy::unwrap_used)]

use std::time::Duration;

use health_monitor::{
    Activity, Beat, BeatReply, Event, HealthConfig, HealthConfigBuilder, Liveness,
    MemberState::{self, Dead, Healthy, Stale, Stuck, Unresponsive},
    MonitorError, Reason, Snapshot,
};

const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// A team that is checked every 15 s, with a log of all but joins.
struct Story {
    team: Liveness,
    now: u64,
    log: Vec<String>,
}

impl Story {
    fn new() -> Self {
        Self::with(HealthConfig::builder())
    }

    fn with(config: HealthConfigBuilder) -> Self {
        let mut team = Liveness::new(config.build().unwrap());
        team.tick(Duration::ZERO);
        Self { team, now: 0, log: Vec::new() }
    }

    fn note(&mut self) {
        for event in self.team.take_events() {
            let text = match event {
                Event::Changed(change) => format!("{} {}", change.member_id, change.to),
                Event::Left { member_id, .. } => format!("{member_id} left"),
                Event::GaveUp { member_id, .. } => format!("{member_id} given up"),
                Event::MassDeath { member_ids, .. } => format!("mass {}", member_ids.join("+")),
                Event::Paused { seconds, .. } => format!("pause {seconds}"),
                _ => continue,
            };
            self.log.push(format!("{} {text}", self.now));
        }
    }

    fn beat(&mut self, id: &str, beat: Beat) -> BeatReply {
        let reply = self.team.beat(id, beat, secs(self.now)).unwrap();
        self.note();
        reply
    }

    fn exit(&mut self, id: &str) {
        self.team.register(id, secs(self.now)).unwrap();
        self.team.record_exit(id, secs(self.now)).unwrap();
        self.note();
    }

    fn wait(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.now += 1;
            if self.now.is_multiple_of(15) {
                self.team.tick(secs(self.now));
                self.note();
            }
        }
    }

    fn keep_beating(&mut self, id: &str, beat: Beat, seconds: u64) {
        for _ in 0..seconds / 30 {
            self.beat(id, beat);
            self.wait(30);
        }
    }

    fn steps(&mut self, steps: &str) -> MemberState {
        for step in steps.chars() {
            self.beat("a", Beat::new().progress().action("test", &step.to_string()));
        }
        self.team.state("a").unwrap()
    }

    fn can_restart(&mut self, id: &str) -> bool {
        self.team.can_restart(id, secs(self.now))
    }

    fn restart(&mut self, id: &str) {
        self.team.record_restart(id, secs(self.now)).unwrap();
    }
}

#[test]
fn a_silent_member_dies_and_is_forgotten() {
    let mut story = Story::new();
    story.beat("a", Beat::new());
    story.wait(5_000);
    assert_eq!(story.log, ["90 a stale", "300 a unresponsive", "330 a dead", "3930 a left"]);
}

#[test]
fn a_beat_heals_each_stage_of_silence() {
    for (silence, state) in [(90, Stale), (315, Unresponsive), (900, Dead)] {
        let mut story = Story::new();
        story.beat("a", Beat::new());
        story.wait(silence);
        assert_eq!(story.team.state("a"), Some(state));
        assert_eq!(story.beat("a", Beat::new()).state, Healthy);
        story.wait(60);
        assert_eq!(story.team.state("a"), Some(Healthy));
    }
}

#[test]
fn only_progress_heals_stuck() {
    let mut story = Story::new();
    story.keep_beating("a", Beat::new(), 630);
    story.wait(90);
    assert_eq!(story.beat("a", Beat::new()).reason, Some(Reason::NoProgress));
    story.beat("a", Beat::new().progress());
    assert_eq!(story.log, ["600 a stuck", "690 a stale", "720 a stuck", "720 a healthy"]);
}

#[test]
fn rest_is_never_stuck_and_work_starts_with_a_full_deadline() {
    for activity in [Activity::Idle, Activity::Waiting] {
        let mut story = Story::new();
        story.beat("a", Beat::new().activity(activity));
        story.keep_beating("a", Beat::new(), 3_000);
        story.keep_beating("a", Beat::new().activity(Activity::Working), 600);
        assert_eq!(story.log, ["3600 a stuck"]);
    }
}

#[test]
fn silence_at_rest_is_allowed_only_to_those_who_said_so() {
    let mut story = Story::new();
    story.beat("plain", Beat::new().activity(Activity::Idle));
    story.beat("hook", Beat::new().activity(Activity::Waiting).only_while_working(true));
    story.beat("busy", Beat::new().only_while_working(true));
    story.wait(86_400);
    assert_eq!(story.log[..2], ["90 plain stale", "90 busy stale"]);
    story.log.retain(|line| line.contains("hook"));
    assert_eq!(story.log, ["86400 hook left"]);
}

#[test]
fn silence_at_work_makes_an_interruptible_member_idle() {
    let (mut story, beat) = (Story::new(), Beat::new().interruptible(true));
    story.beat("stopped", beat);
    (0..5).for_each(|_| _ = story.beat("looping", beat.action("make", "failed")));
    story.keep_beating("stopped late", beat, 540);
    let mut restored = Story::new();
    restored.team.restore(story.team.snapshot(secs(story.now)), Duration::ZERO);
    for story in [&mut story, &mut restored] {
        story.wait(3_600);
        assert!(story.team.members(secs(story.now)).all(|it| it.activity == Activity::Idle));
    }
    assert_eq!(story.log, ["0 looping stuck", "300 looping healthy"]);
    assert_eq!((restored.team.len(), restored.log.len()), (3, 0));

    let mut story = Story::new();
    story.keep_beating("futile", beat, 900);
    assert!(matches!(&story.log[..], [line] if line.ends_with("futile stuck")));
}

#[test]
fn busy_for_extends_deadlines_up_to_the_cap() {
    let mut story = Story::new();
    story.beat("a", Beat::new().busy_for(secs(900)));
    story.wait(990);
    assert_eq!(story.log, ["990 a stale"]);

    let mut story = Story::new();
    story.beat("a", Beat::new().busy_for(Duration::MAX));
    story.wait(3_690);
    assert_eq!(story.log, ["3690 a stale"]);

    let mut story = Story::new();
    story.keep_beating("a", Beat::new().busy_for(secs(900)), 6_000);
    assert_eq!(story.log, ["4200 a stuck"]);
}

#[test]
fn a_new_life_starts_afresh_and_an_old_one_is_not_heard() {
    let mut story = Story::new();
    story.keep_beating("a", Beat::new().incarnation(1), 600);
    assert_eq!(story.beat("a", Beat::new().incarnation(2)).state, Healthy);
    story.keep_beating("a", Beat::new().incarnation(1).progress(), 90);
    assert_eq!(story.log, ["600 a stuck", "600 a healthy", "690 a stale"]);

    story.exit("a");
    let reply = story.beat("a", Beat::new().incarnation(2));
    assert_eq!((reply.ignored, reply.state, reply.reason), (true, Dead, Some(Reason::Exited)));
    assert_eq!(story.beat("a", Beat::new().incarnation(3)).state, Healthy);
}

#[test]
fn loops_are_repeats_of_action_and_result() {
    for (steps, state) in [
        ("AAAA", Healthy),
        ("AAAAA", Stuck),
        ("ABABABA", Healthy),
        ("xABABABAB", Stuck),
        ("ABCDEFGHIJKLMNOP", Healthy),
        ("AAAABAAAA", Healthy),
        ("AAAAAB", Healthy),
        ("ABABABABB", Stuck),
        ("ABABABABC", Healthy),
    ] {
        assert_eq!(Story::new().steps(steps), state, "{steps}");
    }
    let never = HealthConfig::builder().loop_repeats(0).loop_alternations(0);
    assert_eq!(Story::with(never).steps("AAAAAAABABABABABAB"), Healthy);
    assert_eq!(Story::with(HealthConfig::builder().loop_repeats(2)).steps("AA"), Stuck);
}

#[test]
fn claimed_progress_does_not_end_a_loop_but_rest_does() {
    let mut story = Story::new();
    story.steps("AAAAA");
    assert_eq!(story.beat("a", Beat::new().progress()).reason, Some(Reason::Looping));
    assert_eq!(story.beat("a", Beat::new().activity(Activity::Waiting)).state, Healthy);
    assert_eq!(story.steps("AAAA"), Healthy);
}

#[test]
fn new_results_are_progress_and_a_longer_cycle_is_not() {
    let mut story = Story::new();
    for round in 0..100 {
        story.keep_beating("a", Beat::new().action("poll", &round.to_string()), 30);
    }
    assert!(story.log.is_empty());
    for round in 0..30 {
        story.keep_beating("a", Beat::new().action("poll", &(round % 3).to_string()), 30);
    }
    assert_eq!(story.log, ["3660 a stuck"]);
}

#[test]
fn a_jump_either_way_is_one_pause_that_kills_nobody() {
    for (to, pause) in [(30_315, "30330 pause 30015"), (0, "15 pause 300")] {
        let mut story = Story::new();
        story.beat("dying", Beat::new());
        story.keep_beating("a", Beat::new().progress(), 300);
        story.wait(15);
        story.log.clear();
        story.now = to;
        story.wait(60);
        assert_eq!(story.log, [pause]);
        story.keep_beating("a", Beat::new().progress(), 30);
        assert_eq!(story.team.state("a"), Some(Healthy));
        assert_eq!(story.team.state("dying"), Some(Dead), "a pause does not hide a death for ever");
    }
}

#[test]
fn checks_by_hand_may_be_far_apart() {
    let mut team = Liveness::new(HealthConfig::default());
    team.register("a", secs(0)).unwrap();
    team.check_once(secs(100));
    assert_eq!(team.state("a"), Some(Stale));
}

#[test]
fn declared_blindness_is_held_against_nobody() {
    let mut story = Story::new();
    story.beat("a", Beat::new());
    story.team.pause(secs(0));
    story.wait(900);
    story.team.resume(secs(900));
    story.wait(90);
    assert_eq!(story.log, ["915 pause 900", "990 a stale"]);
    assert_eq!(story.team.get_health("a", secs(990)).unwrap().seconds_since_beat, 990.0);
}

#[test]
fn restarts_back_off_run_out_and_come_back() {
    let mut story = Story::new();
    assert!(!story.can_restart("a"));
    story.exit("a");
    for delay in [2, 4] {
        assert!(story.can_restart("a"));
        story.restart("a");
        story.wait(delay - 1);
        assert!(!story.can_restart("a"));
        story.wait(1);
    }
    story.restart("a");
    story.wait(300);
    assert!(!story.can_restart("a"));
    story.beat("a", Beat::new());
    story.exit("a");
    assert_eq!(story.log, ["0 a dead", "105 a given up", "306 a healthy", "306 a dead"]);

    story.keep_beating("a", Beat::new().progress(), 3_570);
    assert!(!story.can_restart("a"));
    story.keep_beating("a", Beat::new().progress(), 60);
    assert!(story.can_restart("a"));
}

#[test]
fn silence_short_of_stale_is_no_healthy_run() {
    let mut story = Story::with(HealthConfig::builder().restart_reset_after(secs(30)));
    story.beat("a", Beat::new());
    story.restart("a");
    story.wait(60);
    assert_eq!(story.team.get_health("a", secs(60)).unwrap().restart_count, 1);
    story.keep_beating("a", Beat::new(), 30);
    assert_eq!(story.team.get_health("a", secs(90)).unwrap().restart_count, 0);
}

#[test]
fn deaths_in_different_checks_are_one_mass_death() {
    let mut story = Story::new();
    for id in ["a", "b", "c", "d", "e"] {
        story.beat(id, Beat::new());
        story.wait(if id == "a" { 15 } else { 4 });
    }
    story.wait(330);
    story.log.retain(|line| line.contains("dea") || line.contains("mass"));
    let deaths = ["330 a dead", "345 b dead", "360 c dead", "360 d dead", "360 e dead"];
    assert_eq!(story.log, [&deaths[..], &["360 mass a+b+c+d+e"]].concat());

    let mut turns = Vec::new();
    let mut waiting = vec!["e", "d", "c", "b", "a"];
    while let Some(id) = waiting.pop() {
        while !story.can_restart(id) {
            story.wait(1);
        }
        story.restart(id);
        turns.push(story.now);
    }
    assert_eq!(turns, [420, 425, 430, 435, 440]);
}

#[test]
fn a_mass_death_needs_several_members_close_together() {
    let mut story = Story::new();
    for _ in 0..3 {
        story.beat("a", Beat::new());
        story.exit("a");
    }
    story.wait(20);
    story.exit("b");
    story.wait(11);
    story.exit("c");
    story.wait(14);
    assert!(!story.log.iter().any(|line| line.contains("mass")));
    story.exit("d");
    story.wait(15);
    assert_eq!(story.log.last().unwrap(), "60 mass b+c+d");
    assert!(story.can_restart("d"), "only restarts for silence are held");
}

#[test]
fn a_snapshot_keeps_states_and_budgets_and_gives_time_to_beat() {
    let mut story = Story::new();
    story.beat("late", Beat::new().incarnation(7));
    story.wait(240);
    story.beat("fine", Beat::new());
    story.wait(75);
    story.exit("crashed");
    story.restart("crashed");
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("team.json");
    assert_eq!(Snapshot::load(&path).unwrap(), Snapshot::default());
    story.team.snapshot(secs(story.now)).save(&path).unwrap();
    insta::assert_snapshot!(std::fs::read_to_string(&path).unwrap());

    let mut story = Story::new();
    assert_eq!(story.team.restore(Snapshot::load(&path).unwrap(), secs(0)), 3);
    assert!(!story.can_restart("crashed"));
    assert!(story.beat("late", Beat::new().incarnation(6)).ignored);
    story.wait(89);
    assert!(story.log.is_empty() && story.can_restart("crashed"));
    assert_eq!(story.team.get_health("crashed", secs(89)).unwrap().restart_count, 1);
    story.wait(241);
    assert_eq!(
        story.log,
        ["90 fine stale", "300 fine unresponsive", "330 late dead", "330 fine dead"]
    );
}

#[test]
fn limits_are_refused_by_name() {
    let mut team = Liveness::new(HealthConfig::builder().max_members(1).build().unwrap());
    assert_eq!(team.register(&"x".repeat(129), secs(0)), Err(MonitorError::IdTooLong(129)));
    for id in ["", " a", "a\nb", "\x1b[31m"] {
        assert_eq!(team.register(id, secs(0)), Err(MonitorError::InvalidId));
    }
    assert_eq!(team.register("a", secs(0)), Ok(()));
    assert_eq!(team.register("b", secs(0)), Err(MonitorError::TooManyMembers(1)));
    assert_eq!(team.record_exit("b", secs(0)), Err(MonitorError::UnknownMember("b".into())));
}

#[test]
fn impossible_settings_are_refused_with_the_reason() {
    let config = HealthConfig::builder;
    let refusals = [
        config().stale_threshold(secs(30)),
        config().unresponsive_threshold(secs(60)),
        config().stuck_threshold(secs(10)),
        config().check_interval(secs(0)),
        config().backoff_base(0.5),
        config().backoff_base(f64::NAN),
        config().loop_repeats(1),
        config().mass_death_threshold(1),
        config().max_teams(0),
    ];
    insta::assert_snapshot!(refusals.map(|bad| bad.build().unwrap_err().to_string()).join("\n"));
}
