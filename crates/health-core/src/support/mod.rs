//! Plumbing that the agent-health crates share.
//!
//! This is not public API: it may change in any release, which is why the crates pin each other's
//! exact version.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub mod digest;
pub mod dotenv;
pub mod envelope;
pub mod files;
mod host;
#[cfg(feature = "__http")]
pub mod http;
pub mod process;
pub mod state;
pub mod stderr;
pub mod text;
pub mod time;

pub use host::host_name;

/// Locks a mutex even if a holder panicked: one broken check must not take the rest with it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The text of a caught panic.
pub fn panic_message(payload: &(dyn std::any::Any + Send)) -> &str {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    owned.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
