//! The library against a real `nats-server`.

#![allow(clippy::unwrap_used, clippy::panic)]

mod host;
#[path = "faults.rs"]
mod needs_nats_faults;
#[path = "logins.rs"]
mod needs_nats_logins;
#[path = "shipping.rs"]
mod needs_nats_shipping;
