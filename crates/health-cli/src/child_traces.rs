//! `--traces`, which `run` and `job` share: receives the OpenTelemetry traces of their child.

use std::time::Duration;

use agent_health::{
    Diagnosis, Environment, NewError, SystemClock,
    api::TraceReceiver,
    playbooks::{LoggedError, Playbooks},
    traces::{MemberName, TrackerConfig, exporter_variables},
};

use crate::output;

const TICK_PERIOD: Duration = Duration::from_millis(500);

pub(crate) struct ChildTraces {
    pub(crate) receiver: TraceReceiver,
    /// What the child needs in its environment.
    pub(crate) variables: Vec<(&'static str, String)>,
    member: MemberName,
}

impl ChildTraces {
    /// `None`, with a note that says why, if the child has to run without.
    pub(crate) fn offer(
        member: MemberName,
        config: TrackerConfig,
        env: &Environment,
    ) -> Option<Self> {
        let id = &member.id;
        let receiver = TraceReceiver::bind(member.clone(), config, SystemClock)
            .inspect_err(|error| {
                output::note(format_args!("agent-health: cannot receive {id}'s traces: {error}"));
            })
            .ok()?;
        let variables = exporter_variables(env, receiver.url(), &member)
            .inspect_err(|conflict| {
                output::note(format_args!(
                    "agent-health: {conflict}, so {id} keeps its own exporter and --traces has no \
                     effect. See \"Sending traces to two places\" in docs/traces.md"
                ));
            })
            .ok()?;
        Some(Self { receiver, variables, member })
    }

    /// Receives traces while `child` runs, and passes each tick's errors to `on_tick`.
    pub(crate) async fn during<T>(
        &self,
        child: impl Future<Output = T>,
        mut on_tick: impl FnMut(Vec<NewError>),
    ) -> T {
        let serve = async {
            let Err(error) = self.receiver.serve().await;
            output::note(format_args!("agent-health: cannot receive traces: {error}"));
            std::future::pending().await
        };
        let tick = async {
            loop {
                tokio::time::sleep(TICK_PERIOD).await;
                on_tick(self.receiver.tick());
            }
        };
        tokio::select! {
            ending = child => ending,
            never = serve => never,
            never = tick => never,
        }
    }

    /// An agent whose SDK was never started looks just like one that did nothing wrong.
    pub(crate) fn note_if_silent(&self) {
        if self.receiver.summary().is_none() {
            output::note(format_args!(
                "agent-health: {} sent no traces. docs/traces.md shows how to switch them on in \
                 each SDK",
                self.member.id
            ));
        }
    }
}

pub(crate) fn diagnose(error: &NewError, playbooks: &Playbooks) -> Option<Diagnosis> {
    let NewError { message, source, traceback, context, .. } = error;
    playbooks
        .explain(LoggedError::new(message).source(source).traceback(traceback).context(context))
}
