//! Computes a job's state from its runs, its plan and the time. No I/O and no clock.

use chrono::{DateTime, TimeDelta, Utc};
use health_core::support::time;

use super::{
    Job, JobState, Plan,
    folder::Content,
    job::{Excuse, overrun_message},
    plan::delta,
    sleep::{Sleep, awake_since},
};
use crate::TraceSummary;

/// Extra time for a run that has timed out to be stopped and to record that itself.
const TIME_TO_END: TimeDelta = TimeDelta::seconds(15);

pub(super) fn judge(name: &str, content: &Content, sleeps: &[Sleep], now: DateTime<Utc>) -> Job {
    let Content { record, running, traces, markers } = content;
    let plan = record.plan();
    let mut job = Job {
        name: name.into(),
        schedule: plan.schedule.as_ref().map(|schedule| schedule.describe()),
        running_since: running.or(record.announced),
        last_run: record.runs.last().cloned(),
        markers: markers.clone(),
        is_declared: record.declared.is_some(),
        severity: plan.severity.unwrap_or_default(),
        ..Job::default()
    };
    job.follow_runs();
    if let Some((problem, fix)) = traces.as_ref().and_then(TraceSummary::problem_and_fix) {
        job.message += &format!(". This run is {problem}");
        job.trace_problem = Some((problem, fix));
    }
    match job.running_since {
        Some(started) => {
            // As in Healthchecks, the grace is also the time that an announced run may take.
            let limit = match running {
                Some(_) => plan.timeout.map(|timeout| delta(timeout) + TIME_TO_END),
                None => plan.timeout.or(plan.grace).map(delta),
            };
            expect_end(&mut job, &plan, started, awake_since(started, sleeps), limit);
        }
        None => {
            let last = job.last_run.iter().fold(record.since, |last, run| last.max(run.time));
            expect_run(&mut job, &plan, last, sleeps);
        }
    }
    if let Some((_, state, message)) = job.deadline.take_if(|(time, ..)| *time <= now) {
        (job.state, job.message, job.excuse) = (state, message, None);
    }
    job
}

/// Without a timeout, a run must end before the next one would be late.
fn expect_end(
    job: &mut Job,
    plan: &Plan,
    started: DateTime<Utc>,
    counted_from: DateTime<Utc>,
    limit: Option<TimeDelta>,
) {
    let due = plan.schedule.as_ref().and_then(|schedule| schedule.after(counted_from));
    job.next_due = due.map(|due| due.next);
    let end = match limit {
        Some(limit) => counted_from.checked_add_signed(limit),
        None => due.and_then(|due| due.certain.checked_add_signed(plan.grace_period())),
    };
    job.deadline = end.map(|end| (end, JobState::Overrunning, overrun_message(started)));
}

fn expect_run(job: &mut Job, plan: &Plan, last: DateTime<Utc>, sleeps: &[Sleep]) -> Option<()> {
    let schedule = plan.schedule.as_ref()?;
    let late_from = |due: DateTime<Utc>| due.checked_add_signed(plan.grace_period());
    let mut due = schedule.after(last)?;
    for sleep in sleeps.iter().filter(|sleep| sleep.to > last) {
        if due.certain <= sleep.to && late_from(due.certain)? > sleep.from {
            if job.state != JobState::Failed {
                let missed = time::minute(due.certain);
                job.message = format!("It missed its run of {missed}, while the machine slept");
                job.state = JobState::Late;
            }
            job.excuse = Some(Excuse::Slept(*sleep));
            due = schedule.after(sleep.to)?;
        }
    }
    job.next_due = Some(due.next);
    job.deadline = Some((late_from(due.certain)?, JobState::Late, job.late_message(due.certain)));
    Some(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;

    use super::*;
    use crate::jobs::{Run, record::Record};

    /// Berlin's rule, which needs no tzdata.
    const BERLIN: &str = "CET-1CEST,M3.5.0,M10.5.0/3";

    fn at(time: &str) -> DateTime<Utc> {
        format!("2026-{time}:00Z").parse().unwrap()
    }

    fn ran(given: Plan, time: DateTime<Utc>, failure: Option<&str>) -> Content {
        let record = Record { given, runs: vec![Run::new(time, failure)], ..Record::default() };
        Content { record, running: None, traces: None, markers: Vec::new() }
    }

    fn cron(expression: &str) -> Plan {
        Plan::new().cron(expression, Some(BERLIN)).unwrap()
    }

    fn state(content: &Content, sleeps: &[Sleep], now: &str) -> JobState {
        judge("a", content, sleeps, at(now)).state
    }

    #[test]
    fn a_job_is_late_once_its_grace_has_passed_whatever_its_last_result() {
        for (failure, before) in [(None, JobState::Ok), (Some("failed"), JobState::Failed)] {
            let job = ran(cron("0 3 * * *"), at("01-10T02:01"), failure);
            assert_eq!(state(&job, &[], "01-11T02:04"), before);
            assert_eq!(state(&job, &[], "01-11T02:05"), JobState::Late);
        }
        assert_eq!(
            state(&ran(Plan::new(), at("01-10T02:01"), None), &[], "12-01T00:00"),
            JobState::Ok
        );
    }

    #[test]
    fn a_run_overruns_at_its_limit_or_else_when_the_next_is_late() {
        let hourly = Plan::new().every(Duration::from_secs(3_600));
        let limited = hourly.clone().timeout(Duration::from_secs(600));
        for (plan, well, over) in [(hourly, "01:04", "01:05"), (limited, "00:10", "00:11")] {
            let job =
                Content { running: Some(at("01-10T00:00")), ..ran(plan, at("01-09T23:00"), None) };
            assert_eq!(state(&job, &[], &format!("01-10T{well}")), JobState::Running);
            assert_eq!(state(&job, &[], &format!("01-10T{over}")), JobState::Overrunning);
            let nap = Sleep { from: at("01-10T00:01"), to: at("01-10T08:00") };
            assert_eq!(state(&job, &[nap], "01-10T08:09"), JobState::Running);
        }
    }

    #[test]
    fn a_run_in_the_hour_that_the_clocks_skip_or_repeat_may_come_or_not() {
        let spring = ran(cron("30 2 * * *"), at("03-28T01:30"), None);
        assert_eq!(state(&spring, &[], "03-30T00:34"), JobState::Ok);
        assert_eq!(state(&spring, &[], "03-30T00:35"), JobState::Late);
        for last in ["10-24T00:30", "10-25T00:30", "10-25T01:30"] {
            let autumn = ran(cron("30 2 * * *"), at(last), None);
            assert_eq!(state(&autumn, &[], "10-26T01:34"), JobState::Ok);
            assert_eq!(state(&autumn, &[], "10-26T01:35"), JobState::Late);
        }
        // The day of 25 hours, and an hour that is far from the change.
        let noon = ran(cron("0 12 * * *"), at("10-24T10:00"), None);
        assert_eq!(state(&noon, &[], "10-25T11:04"), JobState::Ok);
        assert_eq!(state(&noon, &[], "10-25T11:05"), JobState::Late);
    }

    #[test]
    fn sleep_excuses_the_runs_in_it_and_no_others() {
        let job = ran(cron("0 3 * * *"), at("01-10T02:00"), None);
        let excuse = |sleep, now| judge("a", &job, &[sleep], at(now)).excuse;
        let night = Sleep { from: at("01-10T22:00"), to: at("01-11T07:00") };
        assert_eq!(excuse(night, "01-11T07:00"), Some(Excuse::Slept(night)));
        assert_eq!(excuse(night, "01-12T02:05"), None);
        assert_eq!(excuse(Sleep { from: at("01-11T03:00"), ..night }, "01-11T07:00"), None);
    }

    proptest! {
        #![proptest_config(health_testkit::seeded(64))]

        #[test]
        fn a_job_that_runs_when_it_is_due_is_never_late(
            minute in r"0|30|\*/20", hour in r"[0-3]|\*|1-3", start in "03-2[78]|10-2[34]",
        ) {
            let plan = cron(&format!("{minute} {hour} * * *"));
            let mut last = at(&format!("{start}T23:00"));
            for _ in 0..20 {
                let job = ran(plan.clone(), last, None);
                let due = judge("a", &job, &[], last).next_due.unwrap();
                prop_assert!(due > last);
                prop_assert_eq!(judge("a", &job, &[], due).state, JobState::Ok);
                prop_assert_eq!(judge("a", &job, &[], due + TimeDelta::days(2)).state, JobState::Late);
                last = due;
            }
        }

        #[test]
        fn no_expression_panics(text in r"([-*/,#LW?@ é]|[0-9]{1,3}|MON|daily){0,14}") {
            let _ = Plan::new().cron(&text, None);
        }
    }
}
