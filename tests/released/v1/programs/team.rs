//! A team of two, in which one member falls silent and is restarted.

#![allow(clippy::print_stdout, reason = "an example shows what happens")]

use std::time::Duration;

use health_monitor::{Action, Event, HealthConfig, MemberState, TeamManager};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let ms = Duration::from_millis;
    let config = HealthConfig::builder()
        .heartbeat_interval(ms(100))
        .stale_threshold(ms(500))
        .unresponsive_threshold(ms(1000))
        .check_interval(ms(100))
        .build()?;
    let (restart, mut restarts) = tokio::sync::mpsc::unbounded_channel();
    let manager = TeamManager::builder(config)
        .handler(move |reaction| {
            let restart = restart.clone();
            async move {
                println!("{:?} {}", reaction.action, reaction.member_ids.join(", "));
                if reaction.action == Action::Restart {
                    restart.send(reaction.member_ids)?;
                }
                Ok(())
            }
        })
        .build();

    let team = manager.start_team("research", ["reader", "writer"])?;
    let mut events = team.subscribe();
    loop {
        tokio::select! {
            () = tokio::time::sleep(ms(100)) => { team.record_progress("reader")?; }
            Some(ids) = restarts.recv() => { team.record_heartbeat(&ids[0])?; }
            Some(Event::Changed(change)) = events.recv() => {
                println!("{} is {}", change.member_id, change.to);
                if change.to == MemberState::Healthy {
                    return Ok(manager.stop_team("research").await?);
                }
            }
        }
    }
}
