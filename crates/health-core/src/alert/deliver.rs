//! Stage 6: sends to all channels concurrently, so that a slow one does not delay the others.

use std::{sync::Arc, time::Duration};

use serde::Serialize;
use tokio::task::JoinSet;

use super::{Channel, ChannelError, Message, Route};
use crate::{Redactor, support::time};

/// Long enough for two requests with a `Retry-After` wait between them, plus a margin.
const SEND_TIMEOUT: Duration = Duration::from_secs(40);

/// A channel with its configured name and route.
#[derive(Clone)]
pub(super) struct Named {
    pub(super) name: String,
    pub(super) channel: Arc<dyn Channel>,
    pub(super) route: Route,
}

/// The outcome of one attempt to send to one channel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Delivery {
    /// The channel's name.
    pub channel: String,
    /// Why it failed; `None` if it delivered.
    pub error: Option<ChannelError>,
}

impl Named {
    /// Makes one attempt to send. A hang or a panic in the channel becomes an error.
    pub(super) async fn attempt(&self, mut message: Message, redactor: &Redactor) -> Delivery {
        message.hide_known(redactor);
        // A separate task catches panics, and dropping the `JoinSet` aborts it.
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

/// Awaits all attempts concurrently, and returns their outcomes in the original order.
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
