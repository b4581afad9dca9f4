//! Stage 6: tries the channels, all at once, so that a slow one delays no other.

use std::{sync::Arc, time::Duration};

use serde::Serialize;
use tokio::task::JoinSet;

use super::{Channel, ChannelError, Message, Route};
use crate::{Redactor, support::time};

/// Two requests, the wait that a service may ask for between them, and a margin.
const SEND_TIMEOUT: Duration = Duration::from_secs(40);

/// A channel as it was set up.
#[derive(Clone)]
pub(super) struct Named {
    pub(super) name: String,
    pub(super) channel: Arc<dyn Channel>,
    pub(super) route: Route,
}

/// One try of one channel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Delivery {
    /// The channel's name.
    pub channel: String,
    /// Why it failed; `None` if it delivered.
    pub error: Option<ChannelError>,
}

impl Named {
    /// One try, which may neither hang nor panic its caller.
    pub(super) async fn attempt(&self, message: Message, redactor: &Redactor) -> Delivery {
        // A task of its own contains a panic, and the set ends it when dropped.
        let (mut task, channel) = (JoinSet::new(), Arc::clone(&self.channel));
        task.spawn(async move {
            channel.ready()?;
            channel.send(&message).await
        });
        let sent = match tokio::time::timeout(SEND_TIMEOUT, task.join_next()).await {
            Ok(Some(Ok(sent))) => sent,
            Ok(_) => Err(ChannelError::new("the channel panicked")),
            Err(_) => Err(ChannelError::new(format!("no answer in {}", time::span(SEND_TIMEOUT)))),
        };
        Delivery { channel: self.name.clone(), error: sent.err().map(|it| it.cleaned(redactor)) }
    }
}

/// Awaits all tries at once, and keeps their order.
pub(super) async fn all<F>(tries: impl IntoIterator<Item = F>) -> Vec<Delivery>
where
    F: Future<Output = Delivery> + Send + 'static,
{
    let numbered = |(index, attempt): (usize, F)| async move { (index, attempt.await) };
    let tasks: JoinSet<_> = tries.into_iter().enumerate().map(numbered).collect();
    let mut deliveries = tasks.join_all().await;
    deliveries.sort_by_key(|(index, _)| *index);
    deliveries.into_iter().map(|(_, delivery)| delivery).collect()
}
