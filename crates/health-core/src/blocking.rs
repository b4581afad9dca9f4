//! Checks that are plain functions.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::Arc,
};

use async_trait::async_trait;
use tokio::sync::{Mutex, oneshot};

use crate::{BoxError, Check, CheckInfo, Context, Outcome};

/// Makes a check of a function that may block.
///
/// It runs on a thread of its own, so a hang neither stalls the runtime nor keeps the process from
/// ending. It never runs twice at a time, so a hang costs one thread and not one for each run.
pub fn sync_check<F>(info: CheckInfo, run: F) -> impl Check
where
    F: Fn(&Context) -> Outcome + Send + Sync + 'static,
{
    SyncCheck { info, run: Arc::new(Mutex::new(run)) }
}

struct SyncCheck<F> {
    info: CheckInfo,
    run: Arc<Mutex<F>>,
}

#[async_trait]
impl<F: Fn(&Context) -> Outcome + Send + Sync + 'static> Check for SyncCheck<F> {
    fn info(&self) -> CheckInfo {
        self.info.clone()
    }

    async fn run(&self, cx: &Context) -> Result<Outcome, BoxError> {
        let run = Arc::clone(&self.run).lock_owned().await;
        let (sender, receiver) = oneshot::channel();
        let cx = cx.clone();
        std::thread::Builder::new().name("health-check".into()).spawn(move || {
            // After a timeout the receiver is gone, which is fine.
            let _ = sender.send(catch_unwind(AssertUnwindSafe(|| run(&cx))));
        })?;
        Ok(receiver.await?.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}
