//! What a simulated fleet sends through failures, outages and changes of leader.

use std::time::Duration;

use health_core::{
    Outcome, Redactor,
    alert::{Message, Reason, Route},
};
use proptest::prelude::*;

use super::{
    ledger::Ledger,
    simulation::{HOUR, Sim},
    testing::{Sender, failure},
};
use crate::HostStatus;

const NOTHING: [&str; 0] = [];

#[test]
fn fifty_hosts_over_four_intervals_are_one_alert_and_latecomers_are_one_more() {
    let mut sim = Sim::new(60);
    for n in 0..50 {
        sim.fail(n);
        sim.run(u64::from(n % 5 != 0));
    }
    sim.run(40);
    assert_eq!(sim.sent.len(), 1);
    insta::assert_snapshot!(Message::new("fleet prod", sim.sent[0].1.clone(), sim.time()).text());
    sim.news();

    for n in 50..60 {
        sim.fail(n);
        sim.run(25);
    }
    sim.run(300);
    assert_eq!(sim.news(), ["leader Recurred LLM on 60 hosts"]);
    (0..59).for_each(|n| sim.recover(n));
    sim.run(60);
    assert_eq!(sim.news(), NOTHING);
    sim.recover(59);
    sim.run(60);
    assert_eq!(sim.news(), ["leader Recovered LLM on 60 hosts"]);
}

#[test]
fn a_new_leader_neither_repeats_nor_forgets() {
    let mut sim = Sim::new(4);
    sim.channel_works = false;
    sim.fail(1);
    sim.hosts[2].is_dead = true;
    sim.run(120);
    sim.replace_leader();
    sim.channel_works = true;
    sim.run(120);
    assert_eq!(sim.news(), ["leader Failing LLM on h1", "leader Failing Silence on h2"]);

    sim.replace_leader();
    sim.run(HOUR - 300);
    assert_eq!(sim.news(), NOTHING);
    sim.run(300);
    assert_eq!(sim.news(), ["leader Reminder LLM on h1", "leader Reminder Silence on h2"]);
}

#[test]
fn the_first_releases_ledger_keeps_its_open_incidents_and_what_it_had_not_sent() {
    let mut sim = Sim::new(1);
    let saved = std::fs::read(health_testkit::stored_sample("v1/bus/ledger.json")).unwrap();
    sim.ledger = Ledger::decode(&saved, &Redactor::new()).unwrap();
    sim.ledger.take_over(&[("chat", &Route::default())], sim.time());
    sim.run(1);
    assert_eq!(sim.news().iter().filter(|line| line.starts_with("leader Failing")).count(), 3);
    // Their host is not in this fleet.
    sim.run(60);
    assert_eq!(sim.news().iter().filter(|line| line.starts_with("leader Gone")).count(), 3);
}

#[test]
fn a_leader_with_other_channels_sends_what_the_last_could_not_and_repeats_nothing() {
    let mut sim = Sim::new(3);
    sim.fail(1);
    sim.run(60);
    sim.news();
    sim.channel_works = false;
    sim.hosts[2].is_dead = true;
    sim.run(120);
    let (time, routes) = (sim.time(), [("mail", &Route::default())]);
    sim.ledger.take_over(&routes, time);
    let firing = sim.ledger.firing();
    sim.ledger.outboxes().route(&routes, &[], &firing, time);
    let sent = Sender::new("mail").send(sim.ledger.outboxes(), true, Duration::ZERO, time).unwrap();
    assert_eq!(sent.iter().map(|it| &*it.name).collect::<Vec<_>>(), ["Silence on h2"]);
}

#[test]
fn any_host_can_mute_the_silence_of_one_that_is_down() {
    let mut sim = Sim::new(3);
    sim.hosts[2].is_dead = true;
    sim.run(120);
    sim.hosts[1].mutes_all_silence = true;
    sim.run(2 * HOUR);
    assert_eq!(sim.news(), ["leader Failing Silence on h2"]);
    sim.hosts[1].mutes_all_silence = false;
    sim.run(20);
    assert_eq!(sim.news(), ["leader Reminder Silence on h2"]);
}

#[test]
fn a_failure_that_ends_while_nobody_leads_is_still_sent() {
    let mut sim = Sim::new(2);
    sim.has_leader = false;
    sim.fail(1);
    sim.run(15);
    sim.recover(1);
    sim.run(15);
    sim.has_leader = true;
    sim.run(100);
    assert_eq!(sim.news(), ["leader Failing LLM on h1", "leader Recovered LLM on h1"]);
}

#[test]
fn what_a_host_sent_by_itself_the_leader_does_not_send() {
    let mut sim = Sim::new(2);
    sim.hosts[1].is_cut_off = true;
    sim.fail(1);
    sim.run(15);
    sim.hosts[1].is_cut_off = false;
    sim.run(200);
    sim.recover(1);
    sim.run(200);
    assert_eq!(sim.news(), ["host Failing LLM", "host Recovered LLM"]);

    sim.fail(1);
    sim.run(100);
    sim.hosts[1].is_cut_off = true;
    sim.recover(1);
    sim.run(15);
    sim.hosts[1].is_cut_off = false;
    sim.run(200);
    assert_eq!(sim.news(), ["leader Failing LLM on h1", "host Recovered LLM"]);
}

#[test]
fn with_no_leader_a_host_alerts_after_eight_intervals() {
    let mut sim = Sim::new(2);
    sim.has_leader = false;
    sim.fail(1);
    sim.run(79);
    assert_eq!(sim.news(), NOTHING);
    sim.run(11);
    sim.has_leader = true;
    sim.run(100);
    assert_eq!(sim.news(), ["host Failing LLM"]);
}

#[test]
fn what_the_ledger_has_no_room_for_is_left_to_its_host() {
    let mut sim = Sim::new(2);
    sim.room = 1_000;
    sim.fail(1);
    sim.run(120);
    assert!(matches!(&sim.sent[..], [(false, _)]), "{:?}", sim.sent);
}

#[test]
fn a_host_that_came_and_went_between_alerts_is_not_counted_as_failing() {
    let mut sim = Sim::new(3);
    sim.fail(1);
    sim.run(60);
    sim.fail(2);
    sim.run(60);
    sim.recover(2);
    sim.run(300);
    let (_, last) = sim.sent.last().unwrap();
    assert!(last[0].name.ends_with(" on h1"), "{last:?}");
    assert!(last[0].message.ends_with("(over by now on h2)"), "{last:?}");
}

#[test]
fn a_warning_that_turns_critical_is_sent_at_once() {
    let mut sim = Sim::new(3);
    sim.set(1, Outcome::warning("Slow"));
    sim.run(40);
    sim.fail(2);
    sim.run(40);
    assert_eq!(sim.news(), ["leader Failing LLM on h1", "leader Escalated LLM on 2 hosts"]);
}

#[test]
fn one_hosts_cause_is_not_given_as_anothers() {
    for (second, is_noted) in [("The provider is down", false), ("The disk is full", true)] {
        let mut sim = Sim::new(3);
        sim.fail(1);
        sim.set(2, Outcome::critical(second));
        sim.run(40);
        let message = &sim.sent[0].1[0].message;
        let host = if message.starts_with("The disk") { "h2" } else { "h1" };
        assert_eq!(message.contains(&format!("that message is {host}'s")), is_noted, "{message}");
    }
}

#[test]
fn a_lost_ledger_repeats_what_is_open() {
    let mut sim = Sim::new(3);
    (1..3).for_each(|n| sim.fail(n));
    sim.run(60);
    sim.ledger = Ledger::default();
    sim.run(60);
    assert_eq!(sim.news(), ["leader Failing LLM on 2 hosts"; 2]);
}

#[test]
fn our_own_outage_is_nobodys_silence() {
    for is_noticed in [true, false] {
        let mut sim = Sim::new(12);
        (0..12).for_each(|n| sim.recover(n));
        sim.run(10);
        sim.hosts.iter_mut().for_each(|host| host.is_dead = true);
        if is_noticed {
            sim.roster.lost(sim.now());
        }
        sim.run(600);
        assert!((0..12).all(|n| sim.status(n) == HostStatus::Healthy));
        sim.hosts.iter_mut().take(11).for_each(|host| host.is_dead = false);
        sim.reconnect();
        sim.run(100);
        assert_eq!(sim.news(), ["leader Failing Silence on h11"]);
    }
}

#[test]
fn a_host_is_silent_after_three_of_its_own_intervals() {
    let mut sim = Sim::new(2);
    sim.hosts[1].interval = 60;
    sim.recover(1);
    sim.publish(1);
    sim.hosts[1].is_dead = true;
    sim.run(179);
    assert_eq!(sim.status(1), HostStatus::Healthy);
    sim.run(1);
    assert_eq!(sim.status(1), HostStatus::Silent);
    sim.run(30);
    sim.hosts[1].is_dead = false;
    sim.run(100);
    assert_eq!(sim.news(), ["leader Failing Silence on h1", "leader Recovered Silence on h1"]);
}

#[test]
fn a_stopped_host_is_no_alert_and_retiring_it_closes_its_incident() {
    let mut sim = Sim::new(2);
    sim.fail(1);
    sim.run(60);
    (sim.hosts[1].is_stopped, sim.hosts[1].is_dead) = (true, true);
    sim.publish(1);
    sim.run(2 * HOUR);
    assert_eq!(sim.status(1), HostStatus::Stopped);
    sim.store(1, Vec::new());
    sim.run(60);
    assert_eq!(sim.news(), ["leader Failing LLM on h1", "leader Gone LLM on h1"]);
}

#[test]
fn an_event_on_many_hosts_is_one_alert_with_no_end() {
    let mut sim = Sim::new(5);
    let mut event = failure("gave_up", "No more restarts");
    event.reason = Reason::OneOff;
    let now = sim.now();
    sim.hosts.iter_mut().for_each(|host| host.handover.offer(event.clone(), now));
    sim.run(2 * HOUR);
    assert_eq!(sim.news(), ["leader OneOff GAVE_UP on 5 hosts"]);
}

#[test]
fn unreadable_reports_are_counted_and_a_later_version_is_alive() {
    let mut sim = Sim::new(2);
    sim.hosts[1].is_dead = true;
    for _ in 0..10 {
        sim.store(1, br#"{"version": 2, "data": []}"#.into());
        sim.store(7, b"\xff{".into());
        sim.run(10);
    }
    let view = sim.roster.view(true, None, sim.now());
    assert_eq!((view.passed_over, view.hosts.len(), sim.status(1)), (20, 2, HostStatus::Unknown));
    assert_eq!(sim.news(), NOTHING);
}

proptest! {
    #![proptest_config(health_testkit::seeded(40))]

    #[test]
    fn every_failure_is_sent(
        steps in prop::collection::vec((0..7u8, 1..4usize, 1..50u64), 1..25),
    ) {
        let mut sim = Sim::new(4);
        let mut failed = Vec::new();
        for (operation, n, wait) in steps {
            match operation {
                0 | 1 => {
                    // Each host's message names it, so that its own alerts can be told apart.
                    sim.set(n, Outcome::critical(format!("Down, says h{n}")));
                    failed.push(format!("h{n}"));
                }
                2 => sim.recover(n),
                3 => sim.hosts[n].is_cut_off ^= true,
                4 => sim.has_leader ^= true,
                5 => sim.channel_works ^= true,
                _ => sim.replace_leader(),
            }
            sim.run(wait);
        }
        (sim.has_leader, sim.channel_works) = (true, true);
        sim.hosts.iter_mut().for_each(|host| host.is_cut_off = false);
        sim.run(450);
        let alerts = sim.sent.iter().flat_map(|(_, alerts)| alerts);
        let told: Vec<_> = alerts.filter(|it| it.check_id == "llm" && !it.reason.is_closing()).collect();
        prop_assert!(told.len() <= 2 * failed.len());
        for host in failed {
            prop_assert!(told.iter().any(|it| it.name.contains(&host) || it.message.contains(&host)));
        }
    }
}
