//! Logs a Rust host's errors and panics from a thread of its own.

mod layer;
mod queue;

use std::{
    backtrace::{Backtrace, BacktraceStatus},
    io, panic,
    sync::Arc,
    thread,
    time::Duration,
};

use health_core::{ErrorSink, NewError};

pub use layer::ErrorLayer;
use queue::{Queue, Urgency};

const PANIC_WAIT: Duration = Duration::from_secs(1);
const DROP_WAIT: Duration = Duration::from_secs(5);

/// Takes errors without waiting for the disk. Keep it for as long as the program runs: dropping it
/// writes what is queued, waiting five seconds at most, and ends the recording.
///
/// When errors come faster than they are written the newest are dropped, and the log says how many.
#[derive(Debug)]
#[must_use = "dropping it ends the recording"]
pub struct Recorder(Arc<Queue>);

impl Recorder {
    /// Starts the thread that writes to `sink`.
    pub fn start(sink: impl ErrorSink + 'static) -> io::Result<Self> {
        Queue::start(sink).map(Self)
    }

    /// Queues an error.
    pub fn record(&self, error: NewError) {
        self.0.push(error, Urgency::Usual);
    }

    /// A `tracing` layer that queues each `error!` event.
    pub fn layer(&self) -> ErrorLayer {
        ErrorLayer::new(Arc::clone(&self.0))
    }

    /// Records each panic of this process, and then calls the hook that was set before.
    ///
    /// The process may be about to end, so the panicking thread waits up to a second for the write.
    /// The entry has a backtrace if `RUST_BACKTRACE` asks for one.
    pub fn record_panics(&self) {
        let (queue, previous) = (Arc::clone(&self.0), panic::take_hook());
        panic::set_hook(Box::new(move |panic| {
            if !queue.is_writer() {
                queue.push(describe(panic), Urgency::Panic);
                queue.flush(PANIC_WAIT);
            }
            previous(panic);
        }));
    }

    /// Waits until all that was queued has been written, and says whether it was in time. Call it
    /// before `std::process::exit`, which drops nothing.
    pub fn flush(&self, timeout: Duration) -> bool {
        self.0.flush(timeout)
    }

    /// How many errors were lost, to a full queue or a failed write.
    pub fn dropped(&self) -> u64 {
        self.0.dropped()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.0.close();
        self.0.flush(DROP_WAIT);
    }
}

fn describe(panic: &panic::PanicHookInfo<'_>) -> NewError {
    let backtrace = Backtrace::capture();
    let mut traceback = match backtrace.status() {
        BacktraceStatus::Captured => backtrace.to_string(),
        _ => String::new(),
    };
    // Put the location last, since only the end of a traceback is displayed.
    traceback.extend(panic.location().map(|place| format!("panicked at {place}")));
    NewError::new(panic.payload_as_str().unwrap_or("A panic with no message"))
        .source("panic")
        .traceback(traceback)
        .context("thread", thread::current().name())
}
