//! The driver of `cargo xtask bench monitor`: `monitor JOB MEMBERS` prints one figure.

#![allow(clippy::print_stdout, reason = "the figure is its output")]

use std::{
    error::Error,
    hint::black_box,
    time::{Duration, Instant},
};

use health_monitor::{Beat, HealthConfig, TeamManager};

const ROUNDS: u32 = 10;

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    // A plain `cargo bench` passes no job.
    let [job, count] = &args[..] else { return Ok(()) };
    let count: usize = count.parse()?;

    let mut config = HealthConfig::builder().max_members(count.max(1));
    if job == "check-all-stale" {
        config = config.heartbeat_interval(Duration::from_millis(1));
        config = config.stale_threshold(Duration::from_millis(2));
    }
    let manager = TeamManager::builder(config.check_interval(Duration::from_secs(600)).build()?);
    let manager = manager.host_driven().build();
    let id = |n| format!("member-{n}");
    let team = manager.start_team("bench", [""; 0])?;
    (0..count).try_for_each(|n| team.register(&id(n)))?;

    let ids: Vec<_> = (0..count).filter(|_| job == "beat").map(id).collect();
    std::thread::sleep(Duration::from_millis(5));
    let start = Instant::now();
    let figure = match job.as_str() {
        "hold" => 0.0,
        "check" => {
            (0..ROUNDS).for_each(|_| drop(black_box(team.check_once())));
            start.elapsed().as_secs_f64() * 1e3 / f64::from(ROUNDS)
        }
        "check-all-stale" => {
            let events = team.check_once();
            let elapsed = start.elapsed();
            assert_eq!(events.len(), count);
            elapsed.as_secs_f64() * 1e3
        }
        "beat" => {
            for id in &ids {
                manager.beat("bench", id, Beat::new().progress())?;
            }
            count as f64 / start.elapsed().as_secs_f64()
        }
        _ => return Err(format!("no job is called {job}").into()),
    };
    println!("{figure}");
    Ok(())
}
