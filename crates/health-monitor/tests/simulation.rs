//! A thousand members over a virtual day: every planted fault is found in time, and no other.

#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

use std::{collections::BTreeMap, ops::Range, time::Duration};

use fastrand::Rng;
use health_monitor::{
    Activity, Beat, Event, HealthConfig, Liveness, MemberState, Reason, StateChange,
};

const MEMBERS: usize = 1_000;
const DAY: u64 = 86_400;
const BEAT: u64 = 30;
const CHECK: u64 = 15;
/// The time to beat that members get after a pause.
const GRACE: u64 = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Crash,
    Hang,
    Repeat,
    Alternate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Working,
    Resting(Activity, u64),
    Busy(u64),
    Faulty(Fault),
    /// Its fault was found, and it comes back as a new life.
    Found,
}

#[derive(Debug)]
struct Agent {
    id: String,
    mode: Mode,
    life: u64,
    only_while_working: bool,
    /// The last beat with true progress that reached the monitor.
    last_good: u64,
    /// The beats of its loop that reached the monitor.
    laps: u64,
}

impl Agent {
    /// What it sends at its turn. It changes its ways only while the monitor can hear of it.
    fn turn(&mut self, now: u64, heard: bool, rng: &mut Rng) -> Option<Beat> {
        match self.mode {
            Mode::Resting(_, until) | Mode::Busy(until) if now >= until => {
                self.mode = Mode::Working;
            }
            Mode::Found if heard => (self.mode, self.life) = (Mode::Working, self.life + 1),
            _ => {}
        }
        let beat = Beat::new().incarnation(self.life).only_while_working(self.only_while_working);
        let working = beat.activity(Activity::Working);
        match self.mode {
            Mode::Working if heard => Some(self.work(working, now, rng)),
            Mode::Resting(activity, _) if !self.only_while_working => Some(beat.activity(activity)),
            Mode::Faulty(Fault::Hang) => Some(working),
            Mode::Faulty(fault @ (Fault::Repeat | Fault::Alternate)) if heard => {
                self.laps += 1;
                let other = fault == Fault::Alternate && self.laps.is_multiple_of(2);
                Some(working.progress().action(if other { "revert" } else { "edit" }, "fails"))
            }
            _ => None,
        }
    }

    fn work(&mut self, beat: Beat, now: u64, rng: &mut Rng) -> Beat {
        (self.last_good, self.laps) = (now, 0);
        let span = rng.u64(60..3_000);
        match rng.usize(..2_000) {
            // Late faults would outlast the day.
            n @ 0..4 if now < DAY - 1_000 => {
                let faults = [Fault::Crash, Fault::Hang, Fault::Repeat, Fault::Alternate];
                self.mode = Mode::Faulty(faults[n]);
                beat.action("last good step", &now.to_string())
            }
            n @ 4..24 => {
                let activity = if n < 14 { Activity::Idle } else { Activity::Waiting };
                self.mode = Mode::Resting(activity, now + span * 2);
                beat.activity(activity)
            }
            24..34 => {
                self.mode = Mode::Busy(now + span);
                beat.progress().busy_for(Duration::from_secs(span))
            }
            34..200 => beat.action("poll", &now.to_string()),
            _ => beat.progress(),
        }
    }

    /// Fails unless the verdict is true and on time. Returns whether a pause delayed it.
    fn verify(&mut self, change: &StateChange, now: u64, pauses: &[Range<u64>]) -> bool {
        let Mode::Faulty(fault) = self.mode else { panic!("false at {now}: {change:?} {self:?}") };
        let (threshold, checks) = match (fault, change.to, change.reason.unwrap()) {
            (Fault::Crash, MemberState::Stale, Reason::Silent) => (90, 1),
            (Fault::Crash, MemberState::Unresponsive, Reason::Silent) => (300, 1),
            (Fault::Crash, MemberState::Dead, Reason::Silent) => (300, 3),
            (Fault::Hang, MemberState::Stuck, Reason::NoProgress) => (600, 1),
            (Fault::Repeat, MemberState::Stuck, Reason::Looping) if self.laps == 5 => (5 * BEAT, 0),
            (Fault::Alternate, MemberState::Stuck, Reason::Looping) if self.laps == 8 => {
                (8 * BEAT, 0)
            }
            _ => panic!("wrong verdict at {now}: {change:?} {self:?}"),
        };
        let overlapping = pauses.iter().filter(|p| p.start < now && p.end + GRACE > self.last_good);
        let excused: u64 = overlapping.map(|pause| pause.end - pause.start + GRACE + CHECK).sum();
        let allowed = threshold..=threshold + checks * CHECK + excused;
        assert!(allowed.contains(&(now - self.last_good)), "at {now}: {change:?} {self:?}");
        if matches!(change.to, MemberState::Dead | MemberState::Stuck) {
            self.mode = Mode::Found;
        }
        excused > 0
    }
}

#[test]
fn a_day_of_a_thousand_members() {
    let mut rng = Rng::with_seed(4);
    let agent = |n: usize| Agent {
        id: n.to_string(),
        mode: Mode::Working,
        life: 1,
        only_while_working: n.is_multiple_of(3),
        last_good: 0,
        laps: 0,
    };
    let mut agents: Vec<_> = (0..MEMBERS).map(agent).collect();
    // The short ones are hiccups, which are no pause and must do no harm either.
    let lengths = [20, 45, 3_600, 100, 12, 400, 4_000, 700];
    let pauses: Vec<_> = (1..)
        .zip(lengths)
        .map(|(n, length)| (n * 9_000 + rng.u64(..2_000), length))
        .map(|(start, length)| start..start + length)
        .collect();

    let mut team = Liveness::new(HealthConfig::default());
    let (mut found, mut delayed, mut reported_pauses) = (BTreeMap::new(), 0, 0);
    let mut next_check = 0;
    for now in 0..DAY {
        let heard = !pauses.iter().any(|pause| pause.contains(&now));
        // During one pause, the monitor's clock is also set back.
        let reading = Duration::from_secs(if now < pauses[3].end { now + 5_000 } else { now });
        if heard && now >= next_check {
            team.tick(reading);
            next_check = now + CHECK;
        }
        // The check's verdicts are verified before the members move on, and those of beats after.
        for beats_follow in [true, false] {
            for event in team.take_events() {
                match event {
                    Event::Changed(change) if change.to != MemberState::Healthy => {
                        let agent = &mut agents[change.member_id.parse::<usize>().unwrap()];
                        let mode = agent.mode;
                        let was_delayed = agent.verify(&change, now, &pauses);
                        if let (Mode::Faulty(fault), Mode::Found) = (mode, agent.mode) {
                            *found.entry(fault).or_insert(0) += 1;
                            delayed += usize::from(was_delayed);
                        }
                    }
                    Event::Paused { .. } => reported_pauses += 1,
                    Event::Left { member_id, .. } => panic!("{member_id} was forgotten at {now}"),
                    _ => {}
                }
            }
            let turns = agents.iter_mut().skip((now % BEAT) as usize).step_by(BEAT as usize);
            for agent in turns.take_while(|_| beats_follow) {
                if let Some(beat) = agent.turn(now, heard, &mut rng).filter(|_| heard) {
                    team.beat(&agent.id, beat, reading).unwrap();
                }
            }
        }
    }

    println!("found {found:?}, of which {delayed} overlapped a pause");
    let missed: Vec<_> = agents.iter().filter(|a| matches!(a.mode, Mode::Faulty(_))).collect();
    assert!(missed.is_empty(), "{missed:?}");
    assert!(found.len() == 4 && found.values().all(|&count| count > 300) && delayed > 20);
    assert_eq!(reported_pauses, lengths.iter().filter(|&&length| length > 30).count());
}
