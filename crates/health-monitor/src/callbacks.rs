//! A monitor's callbacks. Each runs on a thread of its own, outside the monitor's lock, so it may
//! call the monitor, block or panic.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use health_core::support::panic_message;

use crate::{Event, HealthMonitor, MemberState, StateChange};

macro_rules! on_change {
    ($($(#[$doc:meta])* $name:ident => $state:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name(&self, mut callback: impl FnMut(&Self, &StateChange) + Send + 'static) {
            self.listen(
                |event| matches!(event, Event::Changed(change) if change.to == MemberState::$state),
                move |monitor, event| {
                    if let Event::Changed(change) = event {
                        callback(monitor, change);
                    }
                },
            );
        }
    )*};
}

/// Each callback is passed the monitor. Use that argument: a clone moved into the callback would
/// keep the monitor alive forever.
impl HealthMonitor {
    on_change! {
        /// Calls back each time a member becomes stale.
        on_stale => Stale,
        /// Calls back each time a member becomes unresponsive.
        on_unresponsive => Unresponsive,
        /// Calls back each time a member becomes stuck.
        on_stuck => Stuck,
        /// Calls back each time a member dies.
        on_dead => Dead,
        /// Calls back each time a member becomes healthy again.
        on_recovered => Healthy,
    }

    /// Calls back once for each mass death, with the ids of the members.
    pub fn on_mass_death(&self, mut callback: impl FnMut(&Self, &[Arc<str>]) + Send + 'static) {
        self.listen(
            |event| matches!(event, Event::MassDeath { .. }),
            move |monitor, event| {
                if let Event::MassDeath { member_ids } = event {
                    callback(monitor, member_ids);
                }
            },
        );
    }

    fn listen(
        &self,
        wants: fn(&Event) -> bool,
        mut callback: impl FnMut(&Self, &Event) + Send + 'static,
    ) {
        let (mut events, monitor) = (self.subscribe_to(wants), self.downgrade());
        let spawned = std::thread::Builder::new().name("health-callback".into()).spawn(move || {
            while let (Some(event), Some(monitor)) = (events.blocking_recv(), monitor()) {
                if let Err(panic) = catch_unwind(AssertUnwindSafe(|| callback(&monitor, &event))) {
                    let (team, panic) = (monitor.name(), panic_message(&*panic));
                    tracing::error!(team, panic, "a team's callback panicked");
                }
            }
        });
        if let Err(error) = spawned {
            tracing::error!(%error, "cannot start a thread, so a callback will not be called");
        }
    }
}
