//! Runs the host's handler, with one task per reaction so that a hang or panic affects no other.

use std::{pin::Pin, sync::Arc, time::Duration};

use health_core::BoxError;
use tokio::{runtime::Handle, task::JoinSet};

use super::{Reaction, Rule};

const HANDLER_TIMEOUT: Duration = Duration::from_secs(300);

type Handling = Pin<Box<dyn Future<Output = Result<(), BoxError>> + Send>>;
pub(crate) type Handler = Arc<dyn Fn(Reaction) -> Handling + Send + Sync>;

pub(crate) struct Reactor {
    pub(crate) rules: Vec<Rule>,
    pub(crate) handler: Handler,
    /// For reactions to calls from threads that are outside any runtime.
    pub(crate) runtime: std::sync::OnceLock<Handle>,
}

impl Reactor {
    /// Remembers the runtime of the caller, if it is the first to have one.
    pub(crate) fn runtime(&self) -> Option<&Handle> {
        let current = Handle::try_current().ok();
        current.map(|current| self.runtime.get_or_init(|| current)).or(self.runtime.get())
    }

    pub(crate) fn carry_out(&self, reactions: Vec<Reaction>, tasks: &mut JoinSet<()>) {
        while let Some(ended) = tasks.try_join_next() {
            if let Err(error) = ended {
                tracing::error!(%error, "a reaction's handler panicked");
            }
        }
        let runtime = self.runtime();
        for reaction in reactions {
            let (team, action) = (Arc::clone(&reaction.team), reaction.action.clone());
            let Some(runtime) = runtime else {
                tracing::error!(%team, ?action, "there is no tokio runtime to run a reaction on");
                continue;
            };
            let handler = Arc::clone(&self.handler);
            let task = async move {
                let ended = tokio::time::timeout(HANDLER_TIMEOUT, handler(reaction)).await;
                if let Err(error) = ended.unwrap_or_else(|late| Err(late.into())) {
                    tracing::warn!(%team, ?action, %error, "a reaction failed");
                }
            };
            tasks.spawn_on(task, runtime);
        }
    }
}
