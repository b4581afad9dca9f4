//! The rules that hold after any sequence of calls.

#![allow(clippy::unwrap_used)]

use std::{collections::BTreeMap, time::Duration};

use health_monitor::{
    Activity, Beat, Event, HealthConfig, Liveness,
    MemberState::{Dead, Healthy, Stale, Stuck, Unresponsive},
    Reason, Snapshot,
};
use proptest::{option, prelude::*, sample::select};

const IDS: [&str; 4] = ["a", "b", "c", "d"];

#[derive(Clone, Debug)]
enum Op {
    Beat(&'static str, Beat),
    Exit(&'static str),
    Restart(&'static str),
    Leave(&'static str),
    /// This many checks, 15 s apart.
    Checks(u32),
    /// The clock is set to this second.
    Jump(u64),
}

prop_compose! {
    fn beat()(
        progress: bool,
        activity in option::weighted(0.3, select(&[Activity::Working, Activity::Idle][..])),
        life in option::weighted(0.2, 0..3u64),
        busy in option::weighted(0.1, 0..9_000u64),
        step in option::of(select(&["x", "x", "y"][..])),
        only in option::weighted(0.2, any::<bool>()),
    ) -> Beat {
        let mut beat = if progress { Beat::new().progress() } else { Beat::new() };
        beat = activity.map_or(beat, |activity| beat.activity(activity));
        beat = life.map_or(beat, |life| beat.incarnation(life));
        beat = busy.map_or(beat, |busy| beat.busy_for(Duration::from_secs(busy)));
        beat = step.map_or(beat, |step| beat.action(step, ""));
        only.map_or(beat, |only| beat.only_while_working(only))
    }
}

fn op() -> impl Strategy<Value = Op> {
    let id = || select(&IDS[..]);
    prop_oneof![
        12 => (id(), beat()).prop_map(|(id, beat)| Op::Beat(id, beat)),
        1 => id().prop_map(Op::Exit),
        2 => id().prop_map(Op::Restart),
        1 => id().prop_map(Op::Leave),
        4 => (1..15u32).prop_map(Op::Checks),
        1 => (0..100_000u64).prop_map(Op::Jump),
    ]
}

proptest! {
    #![proptest_config(health_testkit::seeded(200))]

    #[test]
    fn transitions_follow_the_rules(ops in prop::collection::vec(op(), 1..120)) {
        let config = HealthConfig::builder().loop_repeats(2).stuck_threshold(Duration::from_secs(60));
        let mut team = Liveness::new(config.build().unwrap());
        let mut now = Duration::ZERO;
        team.tick(now);
        let mut told = BTreeMap::new();
        for op in ops {
            let mut is_pause = false;
            match op {
                Op::Beat(id, beat) => {
                    let reply = team.beat(id, beat, now).unwrap();
                    prop_assert!(reply.ignored || matches!(reply.state, Healthy | Stuck));
                }
                Op::Exit(id) => _ = team.record_exit(id, now),
                Op::Restart(id) => _ = team.record_restart(id, now),
                Op::Leave(id) => _ = team.unregister(id),
                Op::Checks(count) => for _ in 0..count {
                    now += Duration::from_secs(15);
                    team.tick(now);
                },
                Op::Jump(to) => {
                    is_pause = !(now.as_secs()..=now.as_secs() + 30).contains(&to);
                    now = Duration::from_secs(to);
                    team.tick(now);
                }
            }
            for event in team.take_events() {
                match event {
                    Event::Joined { member_id, .. } => {
                        prop_assert_eq!(told.insert(member_id, Healthy), None);
                    }
                    Event::Left { member_id, .. } => prop_assert!(told.remove(&member_id).is_some()),
                    Event::Changed(change) => {
                        prop_assert_eq!(told.insert(change.member_id, change.to), Some(change.from));
                        prop_assert!(!is_pause && change.from != change.to);
                        let allowed = match op {
                            Op::Beat(..) => change.to == Healthy || change.to == Stuck,
                            Op::Exit(_) => change.reason == Some(Reason::Exited),
                            _ => matches!(
                                (change.from, change.to),
                                (Healthy, Stuck)
                                    | (Healthy | Stuck, Stale)
                                    | (Stale, Unresponsive)
                                    | (Unresponsive, Dead)
                            ),
                        };
                        prop_assert!(allowed, "{op:?}: {} to {}", change.from, change.to);
                    }
                    _ => {}
                }
            }
            // The events tell the whole truth.
            let states = team.members(now).map(|member| (member.member_id, member.state));
            prop_assert_eq!(&states.collect::<BTreeMap<_, _>>(), &told);
            for member in team.members(now) {
                prop_assert_eq!(member.reason.is_none(), member.state == Healthy);
                prop_assert!(member.state != Stuck || member.activity == Activity::Working);
            }
        }

        let saved = serde_json::to_string(&team.snapshot(now)).unwrap();
        let mut restored = Liveness::new(team.config().clone());
        restored.restore(serde_json::from_str::<Snapshot>(&saved).unwrap(), now);
        prop_assert!(restored.members(now).eq(team.members(now)));

        // Whatever went before, silence ends in death and death in being forgotten.
        for _ in 0..3_000 {
            now += Duration::from_secs(30);
            team.tick(now);
        }
        prop_assert!(team.is_empty());
    }

    #[test]
    fn the_delay_is_a_capped_power_that_never_shrinks(
        base in 1.0..1e3f64,
        cap in 1..100_000u64,
        count in prop_oneof![0..20u32, any::<u32>()],
    ) {
        let cap = Duration::from_secs(cap);
        let config = HealthConfig::builder().backoff_base(base).max_backoff(cap).build().unwrap();
        let (delay, next) = (config.restart_delay(count), config.restart_delay(count.saturating_add(1)));
        prop_assert_eq!(config.restart_delay(0), Duration::from_secs(1));
        prop_assert!(delay <= next && next <= cap);
        prop_assert!(next == cap || (next.div_duration_f64(delay) / base - 1.0).abs() < 1e-6);
    }

    #[test]
    fn restarts_are_allowed_exactly_when_the_delay_is_over_and_the_budget_lasts(
        base in 1..5u64,
        attempts in 0..6u32,
        waits in prop::collection::vec(0..40u64, 1..60),
    ) {
        let config = HealthConfig::builder().backoff_base(base as f64).max_restart_attempts(attempts);
        let mut team = Liveness::new(config.build().unwrap());
        team.register("a", Duration::ZERO).unwrap();
        let (mut second, mut count, mut allowed_at) = (0, 0, 0);
        for wait in waits {
            second += wait;
            let now = Duration::from_secs(second);
            team.record_exit("a", now).unwrap();
            let allowed = count < attempts && second >= allowed_at;
            prop_assert_eq!(team.can_restart("a", now), allowed);
            if allowed {
                count = team.record_restart("a", now).unwrap();
                allowed_at = second + base.pow(count).min(300);
                team.beat("a", Beat::new(), now).unwrap();
            }
        }
        team.record_exit("a", Duration::from_secs(second)).unwrap();
        let gave_up = team.take_events().into_iter().filter(|e| matches!(e, Event::GaveUp { .. }));
        prop_assert_eq!(gave_up.count(), usize::from(count == attempts));
    }
}
