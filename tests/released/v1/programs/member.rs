//! Joins the fleet at the address given, prints its hosts and leaves.

#![allow(clippy::print_stdout)]

use std::time::Duration;

use health_core::{
    Engine, Environment, Scope,
    alert::{Alerter, Round},
};
use health_fleet::{Fleet, FleetConfig};
use health_store::ErrorStore;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let Some(url) = std::env::args().nth(1) else {
        println!("Give the address of a server, such as nats://127.0.0.1:4222");
        return Ok(());
    };
    let (env, dir) = (Environment::from_process(), tempfile::tempdir()?);
    let config = FleetConfig::builder(url).name("example").report_interval(Duration::from_secs(1));
    let fleet = Fleet::new(config.build()?);
    let engine = Engine::builder(env.clone()).source(fleet.checks()).build();
    let errors = ErrorStore::builder(dir.path().join("errors.jsonl")).build();
    let member = fleet.join(&engine, &errors, &Alerter::builder(env, &dir).build(), &dir);

    member.observe(Round::whole("example", engine.run(Scope::all()).await)).await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    engine.report().checks().iter().for_each(|result| println!("{}", result.message));
    member.view().hosts.iter().for_each(|host| println!("{}: {}", host.host, host.status));
    member.leave().await;
    Ok(())
}
