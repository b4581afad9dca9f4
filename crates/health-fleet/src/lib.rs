//! Many hosts on NATS JetStream: one view, one error search, and one alert for a shared fault.
//!
//! | Type | Use it for |
//! |---|---|
//! | [`FleetConfig`] | Where the server is, and who this host is |
//! | [`Fleet`] | The checks of the fleet itself, and the way in |
//! | [`Member`] | A host that reports, ships its errors and shares in alerting |
//! | [`Reader`] | A look at the hosts and their errors, from anywhere |
//!
//! ```no_run
//! use health_core::{Engine, Environment, Scope, alert::{Alerter, Round}};
//! use health_fleet::{Fleet, FleetConfig};
//! use health_store::ErrorStore;
//!
//! # #[tokio::main] async fn main() -> Result<(), health_fleet::FleetError> {
//! let env = Environment::from_process();
//! let fleet = Fleet::new(FleetConfig::builder("nats://127.0.0.1:4222").name("prod").build()?);
//! let engine = Engine::builder(env.clone()).source(fleet.checks()).build();
//! let errors = ErrorStore::builder("errors.jsonl").build();
//! let alerter = Alerter::builder(env, "state").build();
//!
//! let member = fleet.join(&engine, &errors, &alerter, "state");
//! member.observe(Round::whole("my-agent", engine.run(Scope::all()).await)).await;
//! println!("{} hosts", member.view().hosts.len());
//! member.leave().await;
//! # Ok(()) }
//! ```

mod bus;
mod config;
mod error;
mod findings;
mod member;
mod names;
mod reader;
mod report;
mod rules;
mod search;
mod shipment;
mod timings;
mod view;
mod wire;

pub use config::{FleetConfig, FleetConfigBuilder};
pub use error::FleetError;
pub use member::{Fleet, Member};
pub use reader::Reader;
pub use search::{ErrorFeed, Found};
pub use view::{FleetView, HostStatus, HostView};
