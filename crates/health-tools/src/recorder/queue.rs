//! A bounded queue of errors, and the thread that empties it.

use std::{
    collections::VecDeque,
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Condvar, Mutex, OnceLock, PoisonError},
    thread::{self, ThreadId},
    time::Duration,
};

use health_core::{
    ErrorSeverity, ErrorSink, NewError,
    support::{lock, text::count},
};

const MAX_BYTES: usize = 4 << 20;
/// The minimum size charged for an error, which limits the queue to 1,024 entries.
const MIN_BYTES: usize = 4 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Urgency {
    Usual,
    /// A panic, which is accepted even when the queue is full.
    Panic,
}

/// Its lock is never held during a write.
#[derive(Debug, Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    filled: Condvar,
    written: Condvar,
    writer: OnceLock<ThreadId>,
}

#[derive(Debug, Default)]
struct State {
    waiting: VecDeque<(NewError, usize)>,
    bytes: usize,
    /// How many errors were ever queued, and how many of them the writer is done with.
    queued: u64,
    done: u64,
    dropped: u64,
    /// How many dropped errors are not yet noted in the log.
    unlogged_drops: usize,
    closed: bool,
}

impl State {
    fn enqueue(&mut self, error: NewError, bytes: usize) {
        self.waiting.push_back((error, bytes));
        self.bytes += bytes;
        self.queued += 1;
    }

    fn log_drops(&mut self) {
        if self.unlogged_drops > 0 {
            let lost = count(std::mem::take(&mut self.unlogged_drops), "error");
            let note = NewError::new(format!("Dropped {lost}: the queue was full"));
            self.enqueue(note.source("agent-health.recorder").severity(ErrorSeverity::Warning), 0);
        }
    }
}

impl Queue {
    pub(super) fn start(sink: impl ErrorSink + 'static) -> io::Result<Arc<Self>> {
        let queue = Arc::new(Self::default());
        let shared = Arc::clone(&queue);
        thread::Builder::new().name("health-recorder".into()).spawn(move || shared.write(&sink))?;
        Ok(queue)
    }

    pub(super) fn push(&self, error: NewError, urgency: Urgency) {
        let facts = error.context.values().map(|value| value.as_str().map_or(0, str::len));
        let bytes =
            (error.message.len() + error.traceback.len() + facts.sum::<usize>()).max(MIN_BYTES);
        let room = if urgency == Urgency::Panic { 2 * MAX_BYTES } else { MAX_BYTES };
        let mut state = lock(&self.state);
        if state.closed {
            return;
        }
        // Accept an error of any size while there is room. Truncating it here would precede
        // redaction.
        if state.bytes < room {
            state.enqueue(error, bytes);
            self.filled.notify_one();
        } else {
            state.dropped += 1;
            state.unlogged_drops += 1;
        }
    }

    pub(super) fn flush(&self, timeout: Duration) -> bool {
        let state = lock(&self.state);
        let target = state.queued;
        let waited = self.written.wait_timeout_while(state, timeout, |state| state.done < target);
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    pub(super) fn close(&self) {
        let mut state = lock(&self.state);
        state.log_drops();
        state.closed = true;
        self.filled.notify_one();
    }

    pub(super) fn dropped(&self) -> u64 {
        lock(&self.state).dropped
    }

    /// Whether the caller is the writer thread. Recording its own events would loop forever.
    pub(super) fn is_writer(&self) -> bool {
        self.writer.get() == Some(&thread::current().id())
    }

    fn write(&self, sink: &dyn ErrorSink) {
        self.writer.get_or_init(|| thread::current().id());
        while let Some((error, bytes)) = self.next() {
            let kept = matches!(catch_unwind(AssertUnwindSafe(|| sink.record(error))), Ok(Ok(_)));
            let mut state = lock(&self.state);
            state.bytes -= bytes;
            state.done += 1;
            state.dropped += u64::from(!kept);
            if state.waiting.is_empty() {
                state.log_drops();
            }
            self.written.notify_all();
        }
    }

    fn next(&self) -> Option<(NewError, usize)> {
        let idle = |state: &mut State| state.waiting.is_empty() && !state.closed;
        let state = self.filled.wait_while(lock(&self.state), idle);
        state.unwrap_or_else(PoisonError::into_inner).waiting.pop_front()
    }
}
