//! This host's connection to the fleet.

use std::sync::{Arc, Mutex};

use health_fleet::{Fleet, FleetConfig, Member};

/// The fleet of this host, and its member while the daemon runs.
#[derive(Clone, Debug)]
pub(crate) struct FleetHost {
    pub(crate) fleet: Fleet,
    pub(crate) member: Arc<Mutex<Option<Member>>>,
}

impl FleetHost {
    pub(crate) fn new(config: FleetConfig) -> Self {
        Self { fleet: Fleet::new(config), member: Arc::default() }
    }
}
