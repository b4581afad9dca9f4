//! Runs work with a timeout, and describes a panic or a timeout in words.

use std::time::Duration;

use tokio::{
    task::{JoinError, JoinHandle},
    time::{Instant, timeout_at},
};

use crate::{
    CheckInfo, Outcome,
    support::{panic_message, time},
};

/// The cap on timeouts, so that adding one to the current time cannot overflow.
const FOREVER: Duration = Duration::from_secs(365 * 86_400);

pub(super) fn crash_outcome(info: &CheckInfo, what: &str) -> Outcome {
    Outcome::new(info.severity, format!("The check {what}"))
        .fix("Run the checks again; if this persists, look at what the check depends on")
}

/// A task with a deadline, which ends when this is dropped.
pub(super) struct Task<T> {
    handle: JoinHandle<Option<T>>,
    limit: Duration,
    deadline: Instant,
}

impl<T: Send + 'static> Task<T> {
    pub(super) fn spawn(limit: Duration, work: impl Future<Output = T> + Send + 'static) -> Self {
        let deadline = Instant::now() + limit.min(FOREVER);
        let handle = tokio::spawn(async move { timeout_at(deadline, work).await.ok() });
        Self { handle, limit, deadline }
    }

    /// Returns the work's value, or a description of why there is none.
    pub(super) async fn finish(mut self) -> Result<T, String> {
        // The task enforces its own deadline, but cannot do so if it blocks its thread.
        let backstop = self.deadline + Duration::from_secs(1);
        match timeout_at(backstop, &mut self.handle).await {
            Ok(Ok(Some(value))) => Ok(value),
            Ok(Ok(None)) | Err(_) => Err(format!("timed out after {}", time::span(self.limit))),
            Ok(Err(error)) => Err(describe(error)),
        }
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.handle.abort();
    }
}

fn describe(error: JoinError) -> String {
    match error.try_into_panic() {
        Ok(payload) => format!("panicked: {}", panic_message(&*payload)),
        Err(_) => "was cancelled".into(),
    }
}
